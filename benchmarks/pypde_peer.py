"""Two equations in py-pde, on the coarsest round grids that reach an error of 1e-4.

The recipe is the NumPy backend with SciPy's LSODA and a banded Jacobian. The default, Euler steps
compiled by Numba, takes two to eight times as long. Both compile their difference operators.
This runs in an environment of its own, without `helpers`, so the caller measures the errors.
"""

import numpy as np
import pde
from scipy.interpolate import RectBivariateSpline

from benchmarks.timing import timed

COLD = {"value": 0}
STEPPING = {"backend": "numpy", "solver": "scipy", "method": "LSODA", "lband": 1, "uband": 1}


def quenched_rod():
    start = pde.ScalarField(pde.CartesianGrid([(0, 1)], 400), 1.0)
    return pde.DiffusionPDE(1, bc=COLD), start, np.linspace(0, 1, 61) ** 4


def burgers():
    grid = pde.CartesianGrid([(-1, 1)], 1900)
    equation = pde.PDE({"u": "0.01 / pi * laplace(u) - d_dx(u**2) / 2"}, bc=COLD)
    return (
        equation,
        pde.ScalarField(grid, -np.sin(np.pi * grid.axes_coords[0])),
        np.linspace(0, 1, 51),
    )


PROBLEMS = {"textbook/quenched rod": quenched_rod, "shapes/burgers": burgers}


def run(name: str, points) -> dict:
    """Time a first call, and a second of the same equation, whose operators are then compiled."""

    def march(equation, start, times):
        storage = pde.MemoryStorage()
        equation.solve(start, 1, tracker=storage.tracker(times), rtol=1e-6, atol=1e-6, **STEPPING)
        return storage

    def whole():
        problem = PROBLEMS[name]()
        return problem, march(*problem)

    (problem, storage), first = timed(whole)
    again = timed(march, *problem)[1]
    (low, high), centres = storage.grid.axes_bounds[0], storage.grid.axes_coords[0]
    values = np.pad(np.transpose(storage.data), [(1, 1), (0, 0)])  # with the ends
    field = RectBivariateSpline([low, *centres, high], storage.times, values)
    return first | {
        "repeated": again["seconds"],
        "values": field.ev(*points),
        "version": pde.__version__,
    }
