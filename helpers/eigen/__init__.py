"""Extreme eigenpairs of a symmetric matrix. Read in this order:

- ``flow``: the differential equation whose rest points are eigenvectors, followed by networks
- ``pairs``: `eigenpairs`, which runs one flow for each pair
"""

from helpers.migration import moved_from

__getattr__ = moved_from(__name__)
