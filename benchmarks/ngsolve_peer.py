"""Four steady problems in NGSolve, by curved elements of high order. Meshing is on the clock.

A setting is (order, largest element, levels of grading towards the singular corners).
This runs in an environment of its own, without `helpers`, so the caller measures the errors.
"""

from itertools import islice, product

import ngsolve as ng
import numpy as np
from netgen.geom2d import SplineGeometry
from ngsolve import InnerProduct, div, dx, grad

from benchmarks.timing import timed

ng.ngsglobals.msg_level = 0
ng.SetNumThreads(1)


def rectangle(low, high, graded=False):
    geometry = SplineGeometry()
    corners = [low, (high[0], low[1]), high, (low[0], high[1])]
    points = [geometry.AppendPoint(*p, hpref=int(graded and p[1] == high[1])) for p in corners]
    for i, name in enumerate(["bottom", "right", "top", "left"]):
        geometry.Append(["line", points[i], points[(i + 1) % 4]], bc=name)
    return geometry


def meshed(geometry, order, size, levels):
    mesh = ng.Mesh(geometry.GenerateMesh(maxh=size))
    if levels:
        mesh.RefineHP(levels, 0.4)
    mesh.Curve(order)
    return mesh


def harmonic(mesh, order, values):
    space = ng.H1(mesh, order=order, dirichlet=".*")
    (trial, test), field = space.TnT(), ng.GridFunction(space)
    matrix = ng.BilinearForm(grad(trial) * grad(test) * dx).Assemble().mat
    field.Set(mesh.BoundaryCF(values, default=0), ng.BND)
    field.vec.data -= matrix.Inverse(space.FreeDofs(), "sparsecholesky") * (matrix * field.vec)
    return mesh, field


def hot_plate(order, size, levels):
    return harmonic(meshed(rectangle((0, 0), (1, 1), True), order, size, levels), order, {"top": 1})


def four_holes(order, size, levels):
    geometry = rectangle((-0.5, -0.5), (0.5, 0.5))
    for centre in product((-0.3, 0.3), repeat=2):
        geometry.AddCircle(centre, 0.1, leftdomain=0, rightdomain=1, bc="hole")
    return harmonic(meshed(geometry, order, size, levels), order, {"bottom|right|top|left": 1})


def flow(mesh, order, viscosity, walls, inlet, speed):
    """Solve for Taylor-Hood elements by Newton's method. Returns the state and its residual."""
    space = ng.VectorH1(mesh, order=order, dirichlet=walls) * ng.H1(mesh, order=order - 1)
    ((u, p), (v, q)), state = space.TnT(), ng.GridFunction(space)
    velocity = state.components[0]
    velocity.Set(ng.CF((speed, 0)), definedon=mesh.Boundaries(inlet))
    # The small last term fixes the constant in the pressure of a closed box.
    stokes = viscosity * InnerProduct(grad(u), grad(v)) - div(u) * q - div(v) * p - 1e-9 * p * q
    carried = (grad(u) * velocity + grad(velocity) * u) * v
    jacobian = ng.BilinearForm((stokes + carried).Compile() * dx)
    load = ng.LinearForm((grad(velocity) * velocity * v).Compile() * dx)
    residual, step = state.vec.CreateVector(), state.vec.CreateVector()
    for _ in range(20):
        residual.data = jacobian.Assemble().mat * state.vec - load.Assemble().vec
        step.data = jacobian.mat.Inverse(space.FreeDofs(), "umfpack") * residual
        state.vec.data -= step
        if ng.Norm(step) < 1e-3 * ng.Norm(state.vec):  # what is left is about the square of this
            break
    residual.data -= jacobian.mat * step
    return state, residual


def cavity(order, size, levels):
    mesh = meshed(rectangle((0, 0), (1, 1), True), order, size, levels)
    return mesh, flow(mesh, order, 0.01, ".*", "top", 4 * ng.x * (1 - ng.x))[0].components[0]


def cylinder(order, size, levels):
    geometry = rectangle((0, 0), (2.2, 0.41))
    geometry.AddCircle((0.2, 0.2), 0.05, leftdomain=0, rightdomain=1, bc="hole", maxh=size / 12)
    mesh, inflow = meshed(geometry, order, size, levels), 1.2 * ng.y * (0.41 - ng.y) / 0.41**2
    state, residual = flow(mesh, order, 0.001, "left|top|bottom|hole", "left", inflow)
    pressure, shift = state.components[1], ng.GridFunction(state.space)
    shift.components[0].Set(ng.CF((1, 0)), definedon=mesh.Boundaries("hole"))
    drop = pressure(mesh(0.15, 0.2)) - pressure(mesh(0.25, 0.2))
    return drop, -500 * InnerProduct(residual, shift.vec)


# For each case: its solver, then the orders, sizes and levels to try.
PROBLEMS = {
    "textbook/hot plate": (hot_plate, [5, 6, 7], [0.5, 0.3], [8, 10]),
    "shapes/four holes": (four_holes, [4, 5, 6, 7], [0.5, 0.1], [0]),
    "shapes/driven cavity": (cavity, [6, 7, 8], [0.35, 0.25, 0.18], [2, 4]),
    "shapes/cylinder": (cylinder, [3, 4, 5], [0.4, 0.3, 0.2], [0]),
}


def sampled(found, points):
    """Return a field at points, with NaN where the mesh has none, or else the numbers found."""
    if points is None:
        return np.array(found)
    mesh, field = found
    places, values = mesh(*points), np.full((field.dim, points.shape[1]), np.nan)
    values[:, places["nr"] >= 0] = field(places[places["nr"] >= 0]).T
    return values


def survey(name: str, points, quick: bool) -> dict:
    """Time every setting."""
    (method, *choices), runs = PROBLEMS[name], []
    for setting in islice(product(*choices), 1 if quick else None):
        found, times = timed(method, *setting)
        runs.append(times | {"values": sampled(found, points), "setting": setting})
    return {"seconds": 0.0, "runs": runs, "version": ng.__version__}


def run(name: str, setting: tuple) -> dict:
    """Time a first call and a second."""
    (_, times), (_, again) = (timed(PROBLEMS[name][0], *setting) for _ in range(2))
    return times | {"repeated": again["seconds"]}
