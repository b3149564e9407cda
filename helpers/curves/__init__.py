"""Levenberg-Marquardt for any residuals, such as a formula's misfit to data. Read in this order:

- ``fit``: the result, with its standard errors
- ``residuals``: the caller's function, kept inside its bounds, and its derivatives
- ``descent``: LM from one start, and the tests of where it ended
- ``starts``: whether to look beyond that end, and where else to start
- ``search``: `least_squares`, which tries further starts until it trusts a minimum
"""
