"""`solve`. Start at ``solving``, and then follow a problem on its way:

1. Reading it. ``notation`` has `on` and `normal`. ``read`` translates SymPy into the symbols of
   ``formulas``, which compiles them. ``known`` wraps the user's own functions, ``switches`` finds
   jumps, ``features`` finds pulses, ``measurements`` reads tables, and ``problem`` gathers it all.
2. Regions. ``shapes`` says what is inside, ``patches`` cuts the box up, ``basis`` is each patch's
   hidden layer, and ``regions`` lays out the points.
3. Least squares. ``residuals`` lists what must vanish, ``collocation`` evaluates it, ``scaling``
   weighs it, ``blocks`` factors its Jacobian, and ``newton`` takes the steps from a ``start``.
4. The loop. ``refine`` fits, asks ``estimate`` for the error, and lets ``split`` mend it.
   ``march`` does that window by window in time, and ``progress`` gives up with a cause.
5. Measurements. ``inverse`` fits constants and functions to data, with ``smoothing``.
6. One network that trains all its weights: ``field`` and ``trained``.
7. The result: ``solution``, with ``integrate`` and ``plot``.
"""

from helpers.migration import moved_from

__getattr__ = moved_from(__name__)
