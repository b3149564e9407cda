"""How `solve` keeps its promise. Read in this order:

- ``refine``: the loop of fit, estimate and split
- ``estimate``: how wrong a fit is, and which patches are to blame
- ``split``: wider networks, or more patches
- ``march``: windows in time, and the error that they hand on
- ``progress``: time, memory, and the causes for giving up
"""
