"""Extreme eigenpairs of a symmetric matrix. Read in this order:

- ``window``: the flow's differential equation, and a network fitted to it over a window of time
- ``flow``: windows that double in length until the flow rests, and the test of where it rests
- ``pairs``: `eigenpairs`, which runs one flow for each pair
"""

from helpers.migration import moved_from

__getattr__ = moved_from(__name__)
