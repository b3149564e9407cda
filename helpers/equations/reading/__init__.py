"""From SymPy to a `Problem` that the numerics can take. Read in this order:

- ``notation``: `on`, `normal`, and the first checks of what the user wrote
- ``formulas``: the symbols that we compute with, and their compilation
- ``read``: the translation into those symbols
- ``known``: the user's own functions of arrays
- ``switches``: where formulas jump, and what must stay continuous there
- ``features``: pulses and small shapes, which points could miss
- ``measurements``: tables of data, and the unknowns
- ``problem``: all of it together, checked for slips
"""
