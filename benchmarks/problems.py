"""A problem with its known solution, and a gallery of them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import sympy as sp
from sympy import Derivative, Eq, Piecewise, cos, exp, pi, sin
from sympy.core.function import AppliedUndef

from benchmarks import quadrature
from benchmarks.references import on_demand
from benchmarks.references.series import cole_hopf, cooling_slab, quenched_rod, travelling
from benchmarks.references.stepping import trajectory

x, y, z, t, D = sp.symbols("x y z t D")
u, v = sp.symbols("u v", cls=sp.Function)
UNIT = (0, 1)
SOLVED, MAY_REFUSE, MUST_REFUSE = "solved", "may be refused", "must be refused"


@dataclass
class Check:
    """A number that `read` takes from a solution, which must be `within` a distance of `right`."""

    name: str
    read: Callable
    right: float
    within: float


@dataclass
class Case:
    """The arguments of `solve`, and what its answer should be.

    Attributes
    ----------
    exact : expression, list of them, function of the coordinates, or None
        The truth for each of `outputs`. Points where it is NaN are left out.
    options : dict
        Further keywords of `solve`.
    outputs : list
        What is compared. By default it is the functions that are solved for, in order of name.
    constants : dict
        The right value of each unknown constant.
    scale : dict
        For an output that is flat or a constant that is zero, the size at which it would matter.
    focus : dict
        For each variable, the places of narrow features. The ends always get extra points.
    limit : float
        The largest true error of a right answer, where that is not twice `tol`.
    expect, cause : str
        Whether `solve` may refuse, and a regular expression that its message must then contain.
    """

    equations: object
    conditions: list
    domain: dict
    exact: object
    tol: float = 1e-6
    options: dict = field(default_factory=dict)
    outputs: list = field(default_factory=list)
    constants: dict = field(default_factory=dict)
    scale: dict = field(default_factory=dict)
    focus: dict = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    limit: float | None = None
    expect: str = SOLVED
    cause: str = ""

    @property
    def equation_list(self):
        return self.equations if isinstance(self.equations, list) else [self.equations]

    @cached_property
    def compared(self):
        """The `outputs`, or their default."""
        functions = {f.func for e in self.equation_list for f in e.atoms(AppliedUndef)}
        return self.outputs or sorted(functions - set(self.options.get("known", {})), key=str)

    def truth_at(self, *points):
        """Return the truth at flat arrays of coordinates, with a row for each output."""
        rows = self._exact(*points)
        if isinstance(rows, list):
            rows = [np.broadcast_to(row, points[0].shape) for row in rows]
        return np.atleast_2d(rows)

    @cached_property
    def _exact(self):
        if isinstance(self.exact, sp.Expr | list):
            formulas = self.exact if isinstance(self.exact, list) else [self.exact]
            return sp.lambdify(list(self.domain), formulas, ["scipy", "numpy"])
        return self.exact

    @cached_property
    def reference(self):
        """The points where the truth has a value, weights that add up to 1, and that truth."""
        points, weights = quadrature.sample(self.domain, self.focus, self.options.get("region"))
        truth = self.truth_at(*points)
        kept = ~np.isnan(truth).any(axis=0)
        return points[:, kept], weights[kept] / weights[kept].sum(), truth[:, kept]

    @property
    def points(self):
        """Where the error is measured, with a row for each variable."""
        return self.reference[0]

    def error(self, values):
        """Return the largest L2 error of values at `points`, against each output's variation."""
        _, weights, truth = self.reference
        values = np.reshape(values, truth.shape)
        variation = np.sqrt(abs(truth - (truth @ weights)[:, None]) ** 2 @ weights)
        sizes = np.maximum(variation, [self.scale.get(output, 0) for output in self.compared])
        if np.any(sizes <= 1e-13 * abs(truth).max(axis=1)):
            raise ValueError(f"One of {self.compared} is flat, so the case needs its scale.")
        if not np.isfinite(values).all():
            return np.inf
        return float(np.max(np.sqrt(abs(values - truth) ** 2 @ weights) / sizes))

    def error_of(self, solution):
        """Return the true error of one of our solutions: the largest of outputs and constants."""
        errors = [
            abs(solution.unknowns[name] - right) / max(abs(right), self.scale.get(name, 0))
            for name, right in self.constants.items()
        ]
        if self.exact is not None:
            points = dict(zip(map(str, self.domain), self.points, strict=True))
            errors.append(self.error([solution[output](**points) for output in self.compared]))
        if not errors:
            return np.nan
        return float(max(errors)) if np.isfinite(errors).all() else np.inf

    def misses(self, solution):
        """Describe each of `checks` that a solution fails."""
        found = [(check, np.asarray(check.read(solution)).item()) for check in self.checks]
        return [
            f"{check.name} is {value:.8g}, not {check.right:.8g}"
            for check, value in found
            if not abs(value - check.right) <= check.within
        ]


def made(operator, exact, domain, faces=None, tol=1e-6):
    """Manufacture a problem. `faces` lists (variable, value, derivative), by default all sides."""
    f = u(*domain)
    faces = faces or [(s, end, 0) for s, ends in domain.items() for end in ends]
    conditions = [Eq(f.diff(s, n).subs(s, a), exact.diff(s, n).subs(s, a)) for s, a, n in faces]
    return Case(Eq(operator(f), operator(exact)), conditions, domain, exact, tol)


def integrated(slopes, start, end, tol, method="DOP853", breaks=()):
    """Return a first-order system in t. Its truth is integrated afresh from each of `breaks`."""
    breaks = sorted({time for time in breaks if 0 < time < end})
    f = [g(t) for g in sp.symbols(f"f:{len(start)}", cls=sp.Function)]
    times = [0, *breaks, end]
    exact = on_demand(lambda: trajectory(sp.lambdify([t, f], slopes(*f)), start, times, method))
    equations = [Eq(g.diff(t), slope) for g, slope in zip(f, slopes(*f), strict=True)]
    conditions = [Eq(g.subs(t, 0), value) for g, value in zip(f, start, strict=True)]
    return Case(equations, conditions, {t: (0, end)}, exact, tol, focus={t: breaks})


def laplacian(f):
    return sum(f.diff(s, 2) for s in (x, y, z))


U, X, T = u(x, t), u(x), u(t)
SQUARE, ENDS = {x: UNIT, t: UNIT}, [Eq(u(0, t), 0), Eq(u(1, t), 0)]
HEAT, AT_REST = Eq(U.diff(t), U.diff(x, 2)), Eq(U.diff(t).subs(t, 0), 0)
DECAY = exp(-(pi**2) * t) * sin(pi * x)
EVOLVING = [(x, 0, 0), (x, 1, 0), (t, 0, 0)]
SAMPLES = dict(zip("xt", np.random.default_rng(0).random((2, 30)), strict=True))
SAMPLES["u"] = np.exp(-(np.pi**2) * SAMPLES["t"]) * np.sin(np.pi * SAMPLES["x"])
LAYERS = Piecewise((1, x < 0.3), (10, True))

GALLERY = {
    "heat": Case(HEAT, [Eq(u(x, 0), sin(pi * x)), *ENDS], SQUARE, DECAY, 1e-8),
    "poisson": made(laplacian, sin(pi * x) * sin(pi * y), {x: UNIT, y: UNIT}, tol=1e-8),
    "heat in a plate": made(
        lambda f: f.diff(t) - laplacian(f) / 10,
        exp(-(pi**2) * t / 5) * sin(pi * x) * sin(pi * y),
        {x: UNIT, y: UNIT, t: UNIT},
        [*EVOLVING, (y, 0, 0), (y, 1, 0)],
        1e-4,
    ),
    "heat in a cube": made(
        lambda f: f.diff(t) - laplacian(f) / 10,
        exp(-0.3 * t) * sin(x + 1) * cos(y) * sin(z + 2),
        {x: UNIT, y: UNIT, z: UNIT, t: UNIT},
        [*EVOLVING, (y, 0, 0), (y, 1, 0), (z, 0, 0), (z, 1, 0)],
        1e-4,
    ),
    "periodic": Case(
        Eq(U.diff(t), U.diff(x, 2) / 10),
        [
            Eq(u(x, 0), sin(2 * pi * x)),
            Eq(u(0, t), u(1, t)),
            Eq(U.diff(x).subs(x, 0), U.diff(x).subs(x, 1)),
        ],
        SQUARE,
        exp(-0.4 * pi**2 * t) * sin(2 * pi * x),
    ),
    "robin": Case(
        HEAT,
        [Eq(u(x, 0), 1), Eq(U.diff(x).subs(x, 0), 0), Eq(U.diff(x).subs(x, 1), -2 * u(1, t))],
        SQUARE,
        cooling_slab,
        1e-3,
    ),
    "quenched rod": Case(HEAT, [Eq(u(x, 0), 1), *ENDS], SQUARE, quenched_rod, 1e-2),
    "long decay": Case(HEAT, [Eq(u(x, 0), sin(pi * x)), *ENDS], {x: UNIT, t: (0, 30)}, DECAY, 1e-4),
    "wave": Case(
        Eq(U.diff(t, 2), 4 * U.diff(x, 2)),
        [Eq(u(x, 0), sin(pi * x)), AT_REST, *ENDS],
        SQUARE,
        sin(pi * x) * cos(2 * pi * t),
    ),
    "long wave": Case(
        Eq(U.diff(t, 2), U.diff(x, 2)),
        [Eq(u(x, 0), sin(pi * x)), AT_REST, *ENDS],
        {x: UNIT, t: (0, 21)},
        sin(pi * x) * cos(pi * t),
        1e-4,
    ),
    "kinked wave": Case(
        Eq(U.diff(t, 2), U.diff(x, 2)),
        [Eq(u(x, 0), x * (1 - x)), AT_REST, *ENDS],
        SQUARE,
        travelling(lambda s: s * (1 - s)),
        1e-2,
    ),
    "burgers": Case(
        Eq(U.diff(t) + U * U.diff(x), 0.01 / pi * U.diff(x, 2)),
        [Eq(u(x, 0), -sin(pi * x)), Eq(u(-1, t), 0), Eq(u(1, t), 0)],
        {x: (-1, 1), t: UNIT},
        cole_hopf,
        1e-5,
    ),
    "units": Case(X.diff(x, 2), [Eq(u(0), 0), Eq(u(100), 100)], {x: (0, 100)}, x, 1e-8),
    "tiny units": made(
        lambda f: f.diff(t) - 1e-9 * f.diff(x, 2) + 1e15 * f**2,
        1e-12 * exp(-1e3 * t) * cos(2e6 * x),
        {x: (0, 1e-6), t: (0, 1e-3)},
        [(x, 0, 1), (x, 1e-6, 0), (t, 0, 0)],
    ),
    "long interval": Case(
        T.diff(t, 2) + 2 * T,
        [Eq(u(0), 1), Eq(T.diff(t).subs(t, 0), 0)],
        {t: (0, 300)},
        cos(sp.sqrt(2) * t),
        1e-4,
    ),
    "growth": Case(T.diff(t) - T, [Eq(u(0), 1)], {t: (0, 30)}, exp(t)),
    "predator and prey": integrated(
        lambda r, p: [
            r - r**2 / 26 - 0.1211 * r * p,
            0.278 * p * (1 - 0.0862 * p) - 0.0105 * r * p,
        ],
        [1, 1],
        200,
        1e-4,
    ),
    "van der pol": integrated(lambda a, b: [b, 10 * (1 - a**2) * b - a], [2, 0], 30, 1e-4),
    "lorenz": integrated(
        lambda a, b, c: [10 * (b - a), a * (28 - c) - b, a * b - 8 * c / 3], [1, 1, 1], 8, 1e-4
    ),
    "stiff kinetics": integrated(
        lambda a, b, c: [1e4 * b * c - a / 25, a / 25 - 1e4 * b * c - 3e7 * b**2, 3e7 * b**2],
        [1, 0, 0],
        40,
        1e-4,
        "LSODA",
    ),
    "inverse": Case(
        Eq(U.diff(t), D * U.diff(x, 2)),
        [Eq(u(x, 0), sin(pi * x)), *ENDS],
        SQUARE,
        DECAY,
        options={"unknowns": {D: 0.1}, "data": SAMPLES},
        constants={D: 1},
    ),
    "eigenfunction": Case(
        Eq(-X.diff(x, 2) / 2, D * X),
        [Eq(u(0), 0), Eq(u(1), 0), Eq(X.diff(x).subs(x, 0), 1)],
        {x: UNIT},
        sin(pi * x) / pi,
        1e-7,
        {"unknowns": {D: 4}},
        constants={D: np.pi**2 / 2},
    ),
    "beam": made(
        lambda f: f.diff(x, 4) + x * f,
        exp(x) * sin(3 * x),
        {x: (0, 2)},
        [(x, 0, 0), (x, 0, 1), (x, 2, 2), (x, 2, 3)],
    ),
    "boundary layer": made(lambda f: f.diff(x, 2) / 500 + f.diff(x), x + exp(-500 * x), {x: UNIT}),
    "singular end": made(
        lambda f: f.diff(x, 2) + 2 / x * f.diff(x) + f**5,
        1 / sp.sqrt(1 + x**2 / 3),
        {x: (0, 10)},
        [(x, 0, 0), (x, 0, 1)],
    ),
    "two layers": Case(
        Derivative(LAYERS * X.diff(x), x),
        [Eq(u(0), 0), Eq(u(1), 0.37)],
        {x: UNIT},
        Piecewise((x, x < 0.3), (0.27 + x / 10, True)),
    ),
    "switched source": made(
        laplacian,
        cos(y) * Piecewise((x, x < 0.4), (x + 5 * (x - 0.4) ** 2, True)),
        {x: UNIT, y: UNIT},
    ),
    "mixed derivative": made(
        lambda f: (1 + x**2) * f.diff(x, 2) + f.diff(x, y) + exp(y) * f.diff(y, 2),
        sin(3 * x * y) + x,
        {x: (-1, 1), y: UNIT},
    ),
    "helmholtz": made(
        lambda f: laplacian(f) + 400 * f, sin(13 * x) * cos(11 * y), {x: UNIT, y: UNIT}, tol=1e-4
    ),
    "peak": made(laplacian, exp(-300 * (x**2 + y**2)), {x: (-1, 1), y: (-1, 1)}, tol=1e-3),
    "bratu": made(lambda f: laplacian(f) + exp(f), sin(2 * x) * y**2, {x: UNIT, y: UNIT}),
    "fisher": made(
        lambda f: f.diff(t) - f.diff(x, 2) - 6 * f * (1 - f),
        (1 + exp(x - 5 * t)) ** -2,
        {x: (-5, 15), t: (0, 2)},
        [(x, -5, 0), (x, 15, 0), (t, 0, 0)],
        1e-4,
    ),
    "soliton": made(
        lambda f: f.diff(t) + 6 * f * f.diff(x) + f.diff(x, 3),
        2 / sp.cosh(x - 4 * t) ** 2,
        {x: (-6, 8), t: (0, 0.5)},
        [(x, -6, 0), (x, 8, 0), (x, 8, 1), (t, 0, 0)],
        1e-4,
    ),
    "advection": made(
        lambda f: f.diff(t) + 5 * f.diff(x), sin(6 * (x - 5 * t)), SQUARE, EVOLVING[::2], 1e-4
    ),
    "coupled diffusion": Case(
        [
            U.diff(t) - U.diff(x, 2) / 4 + 1e-6 * v(x, t),
            v(x, t).diff(t) - v(x, t).diff(x, 2) / 4 - 1e6 * U,
        ],
        [Eq(u(x, 0), sin(pi * x)), Eq(v(x, 0), 0), *ENDS, Eq(v(0, t), 0), Eq(v(1, t), 0)],
        SQUARE,
        [DECAY.subs(t, t / 4) * cos(t), 1e6 * DECAY.subs(t, t / 4) * sin(t)],
    ),
}
