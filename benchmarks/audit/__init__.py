"""Seeded random problems with independent references. Run them with ``make audit``."""

import numpy as np

from benchmarks.audit import boxes, ill_posed, intervals, many_variables, regions, windows

FAMILIES = intervals.FAMILIES | boxes.FAMILIES | regions.FAMILIES
FAMILIES |= windows.FAMILIES | many_variables.FAMILIES | ill_posed.FAMILIES


def family_of(seed):
    """Return the name of a seed's family. The families take turns."""
    return list(FAMILIES)[seed % len(FAMILIES)]


def problem(seed):
    """Return the `Case` of a seed, which depends on nothing else."""
    return FAMILIES[family_of(seed)](np.random.default_rng(seed))
