"""What the tables of cases share."""

from functools import partial

from sympy import Eq

from benchmarks.problems import Case, Check

DEFAULT_TOL = 1e-4
# What the message of a refusal must contain, for each true cause.
NOT_UNIQUE = r"(?i)unique|not determine|singular|resonan"
ERRORS_GROW = r"(?i)unstable|grow|amplif|sensitiv|singular|ill-conditioned"

stated = partial(Case, tol=DEFAULT_TOL)


class Table(dict):
    """Functions that build a case, by name."""

    def add(self, name, *arguments):
        """Return a decorator that enters a function under a name, with these arguments."""

        def enter(build):
            self[name] = partial(build, *arguments)
            return build

        return enter


def on_faces(function, value, domain):
    """Return conditions that give a function the values of an expression on each face of a box."""
    return [
        Eq(function.subs(variable, end), value.subs(variable, end))
        for variable, ends in domain.items()
        for end in ends
    ]


def value_at(output, right, within, **point):
    """Return a check of an expression at one point."""
    return Check(f"{output} at {point}", lambda solution: solution[output](**point), right, within)


def laplacian(function, *variables):
    return sum(function.diff(variable, 2) for variable in variables)


def navier_stokes(u, v, p, viscosity, density=1):
    """Return the equations of steady flow in the plane of the functions' two variables."""
    x, y = u.args
    momentum = [
        Eq(density * (u * f.diff(x) + v * f.diff(y)), viscosity * laplacian(f, x, y) - p.diff(s))
        for f, s in [(u, x), (v, y)]
    ]
    return [*momentum, Eq(u.diff(x) + v.diff(y), 0)]
