"""Solutions by classical methods, which share no code with `solve`."""

from functools import cache


def on_demand(method, *arguments):
    """Return the function that a method finds, but run the method only when it is first called."""
    found = cache(lambda: method(*arguments))
    return lambda *points: found()(*points)
