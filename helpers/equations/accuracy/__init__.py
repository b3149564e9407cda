"""How `solve` keeps its promise. Read in this order:

- ``refine``: the loop of fit, estimate and split
- ``estimate``: how wrong a fit is, and which patches are to blame
- ``weakest``: how much errors can grow
- ``members``: the worst member of a family
- ``unseen``: what the estimate could miss
- ``split``: wider networks, or more patches
- ``importance``: which products matter, in many variables
- ``window``: a stretch of time, and how much its error counts
- ``pacing``: how long a window should be
- ``march``: windows in time, and the error that they hand on
- ``history``: when further rounds will not help
- ``progress``: time, memory, and the causes for giving up
"""
