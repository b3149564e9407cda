"""The least-squares fit of the output weights, on given patches. Read in this order:

- ``residuals``: what must vanish, and where
- ``tables``: the networks' products at groups of points
- ``collocation``: those residuals, as functions of the weights
- ``scaling`` and ``emphasis``: how much each one counts
- ``rows`` and ``blocks``: their Jacobian, and the least-squares step
- ``ordering`` and ``cholesky``: the sparse factor behind that step
- ``start``: where a nonlinear fit begins
- ``newton``: the steps of Levenberg-Marquardt
"""
