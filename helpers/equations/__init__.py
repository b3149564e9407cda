"""`solve`. Start at ``solving``, and then follow a problem on its way:

1. ``reading``: from SymPy to formulas of arrays, with ``guesses`` for where to start
2. ``layout``: patches, their networks, and points
3. ``weights``: the least-squares fit on given patches
4. ``accuracy``: the error estimate, and the loop that splits patches until it is met
5. ``data``: unknowns that are fitted to measurements
6. ``field``, ``trained`` and ``examiner``: one network that trains all its weights, on request
7. ``solution``, ``integrate`` and ``plot``: the result
"""

from helpers.migration import moved_from

__getattr__ = moved_from(__name__)
