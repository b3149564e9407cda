"""The measure of error, and the references that `solve` is measured against."""

from dataclasses import replace
from functools import cache, partial
from math import factorial
from types import SimpleNamespace

import numpy as np
import pytest
import sympy as sp
from scipy.integrate import solve_ivp
from sympy.core.function import AppliedUndef

from benchmarks import audit
from benchmarks.audit.drawing import opened
from benchmarks.cases import CASES
from benchmarks.outcomes import attempt
from benchmarks.problems import MAY_REFUSE, MUST_REFUSE, SQUARE, UNIT, Case, Check, D, X, t, u, x, y
from benchmarks.references import planar, series, stepping, two_point

LINE = Case(X.diff(x, 2), [sp.Eq(u(0), 0), sp.Eq(u(1), 1)], {x: UNIT}, x)
SAMPLES = 15
XS, TS = np.random.default_rng(0).random((2, 50))


@pytest.mark.parametrize("spoiled", [np.nan, np.inf])
@pytest.mark.parametrize("where", [slice(None), 7])
def test_an_answer_that_is_not_finite_has_an_infinite_error(spoiled, where):
    values = LINE.points[0].copy()
    values[where] = spoiled
    assert LINE.error(values) == np.inf


@pytest.mark.parametrize("offset", [0, 300])
@pytest.mark.parametrize("miss", [0.01, 0.01j])
def test_error_is_relative_to_the_variation(offset, miss):
    case = replace(LINE, exact=x + offset)
    assert case.error(case.points[0] + offset + miss) == pytest.approx(0.01 * 12**0.5, rel=1e-3)


def test_a_flat_function_needs_its_scale():
    case = replace(LINE, exact=sp.S(300))
    with pytest.raises(ValueError, match="flat"):
        case.error(case.points[0])
    assert replace(case, scale={u: 2}).error(0 * case.points[0] + 301) == pytest.approx(0.5)


@pytest.mark.parametrize(("centre", "share"), [(0, 1 / 4), (0.37, 1 / 2)])
def test_error_counts_a_tiny_spot_at_a_corner_or_a_focus(centre, share):
    case = Case(u(x, t), [], SQUARE, x, focus={x: [0.37]})
    xs, ts = case.points
    spot = np.exp(-((xs - centre) ** 2 + ts**2) / 1e-5**2)
    assert case.error(xs + spot) == pytest.approx(1e-5 * (12 * share * np.pi / 2) ** 0.5, rel=0.1)


@pytest.mark.parametrize(
    ("region", "mean_square"),
    [
        (x**2 + y**2 < 1, 1 / 4),
        (sp.Circle((0, 0), 1), 1 / 4),
        (sp.Polygon((1, 0), (0, 1), (-1, 0), (0, -1)), 1 / 6),
        ((abs(y) < 0.01) & ~(abs(x) < 0.5), 7 / 12),
    ],
)
def test_error_is_measured_in_the_region(region, mean_square):
    case = Case(u(x, y), [], {x: (-1, 1), y: (-1, 1)}, x, options={"region": region})
    assert case.error(case.points[0] + 1) == pytest.approx(mean_square**-0.5, rel=0.01)


def test_a_solution_is_not_called_where_the_truth_has_no_value():
    case = replace(LINE, exact=lambda xs: np.where(xs < 0.5, xs, np.nan))
    assert case.error_of({u: lambda x: np.where(x < 0.5, x, np.nan)}) == 0


def test_constants_count_in_the_error():
    case = replace(LINE, exact=None, constants={D: 0}, scale={D: 2})
    assert case.error_of(SimpleNamespace(unknowns={D: 0.1})) == pytest.approx(0.05)
    assert case.error_of(SimpleNamespace(unknowns={D: np.nan})) == np.inf


@pytest.mark.parametrize(
    ("changes", "kind", "passed"),
    [
        ({}, "solved", True),
        ({"exact": x + 1e-5}, "wrong", False),
        ({"checks": [Check("the middle", lambda s: s(x=0.5), 0.6, 0.01)]}, "wrong", False),
        ({"expect": MUST_REFUSE}, "wrong", False),
        ({"conditions": []}, "refused", False),
        ({"conditions": [], "expect": MAY_REFUSE, "cause": "condition"}, "refused", True),
        ({"conditions": [], "expect": MAY_REFUSE, "cause": "blows up"}, "refused", False),
        ({"options": {"colour": 1}}, "crashed", False),
    ],
)
def test_outcomes(changes, kind, passed):
    outcome = attempt(partial(replace, LINE, **changes))
    assert (outcome.kind, outcome.passed) == (kind, passed)


@cache
def compiled(symbols, formula):
    return sp.lambdify(symbols, formula, ["scipy", "numpy"])


def evaluate(e, case, at, step, nudge):
    """Evaluate part of a problem on its reference, with one-sided differences for derivatives.

    `nudge` adds that share of a smooth function to the reference.
    """

    def inner(part, moved=None):
        return evaluate(part, case, at | (moved or {}), step, nudge) + np.zeros(SAMPLES)

    if e in at:
        return at[e]
    if isinstance(e, AppliedUndef):
        places = [inner(argument) for argument in e.args]
        if e.func in case.options.get("known", {}):
            return case.options["known"][e.func](*places)
        row = [getattr(f, "name", None) for f in case.compared].index(e.name)
        shares, inside = [], []
        for place, ends in zip(places, case.domain.values(), strict=True):
            low, high = map(float, ends)
            shares.append((place - low) / (high - low))
            inside.append(place.clip(low + 1e-14 * (high - low), high - 1e-14 * (high - low)))
        size = max(case.reference[2][row].std(), case.scale.get(case.compared[row], 0))
        return case.truth_at(*inside)[row] + nudge * size * np.sin(1 + row + 10 * sum(shares))
    if isinstance(e, sp.Subs):
        part, places = opened(e, case.domain)
        return inner(part, {s: inner(place) for s, place in places.items()})
    if isinstance(e, sp.Derivative):
        (s, order), *others = e.variable_count
        rest, (low, high) = e.expr, map(float, case.domain[s])
        if others:
            rest = sp.Derivative(rest, *others)
        k, inwards = np.arange(8.0), np.where(at[s] < (low + high) / 2, 1, -1)
        h = step * (high - low) * inwards
        weights = np.linalg.inv(np.vander(k, increasing=True))[order] * factorial(order)
        samples = [inner(rest, {s: at[s] + i * h}) for i in k]
        return np.tensordot(weights, samples, 1) / h ** int(order)
    if e.is_number:
        return float(e)
    parts = [*e.atoms(sp.Subs), *e.atoms(sp.Derivative), *e.atoms(AppliedUndef)]
    names = {part: sp.Symbol(f"part{i}") for i, part in enumerate(parts)}
    formula = e.xreplace(names)
    given = at | {name: inner(part) for part, name in names.items() if formula.has(name)}
    return compiled(tuple(given), formula)(*given.values())


def misfits(case):
    """Yield each equation and condition, with how far the reference is from meeting it.

    That is its residual, as a share of the residual of a function that is wrong throughout.
    """
    points, weights, _ = case.reference
    chosen = np.random.default_rng(0).choice(len(weights), SAMPLES, p=weights)
    at = dict(zip(case.domain, points[:, chosen], strict=True)) | case.constants
    on_faces = [condition for condition in case.conditions if type(condition) is sp.Eq]
    for stated in case.equation_list + on_faces:
        difference = stated.lhs - stated.rhs if isinstance(stated, sp.Eq) else stated
        for part in difference if difference.is_Matrix else [difference]:
            best = np.inf
            for step in (1e-3, 1e-4, 1e-2, 1e-5, 3e-6):
                right, wrong = (abs(evaluate(part, case, at, step, nudge)) for nudge in (0, 1))
                best = min(best, np.median(right / np.max(wrong)))
                if best < 1e-6:
                    break
            yield part, best


def assert_meets_its_statement(case):
    for part, misfit in misfits(case):
        assert misfit < 1e-4, part


NO_FIELD = ["assumption", "resonance", "determined", "cylinder"]
# Differences need a smooth reference for every function.
NOT_DIFFERENCED = ["cavity", "exchanger", "breather", "kuramoto", "unknown"]


@pytest.mark.parametrize(
    "name",
    [
        name
        for name in CASES
        if not any(word in name for word in ["gallery", *NO_FIELD, *NOT_DIFFERENCED])
    ],
)
def test_a_named_reference_meets_its_statement(name):
    assert_meets_its_statement(CASES[name]())


@pytest.mark.parametrize("seed", range(len(audit.FAMILIES)), ids=audit.family_of)
def test_an_audit_problem_depends_on_its_seed_alone_and_its_reference_meets_it(seed):
    case, again = audit.problem(seed), audit.problem(seed)
    assert (case.equations, case.domain, case.tol) == (again.equations, again.domain, again.tol)
    if case.expect != MUST_REFUSE:
        assert_meets_its_statement(case)


def test_a_wrong_reference_does_not_meet_its_statement():
    assert max(misfit for _, misfit in misfits(replace(LINE, exact=x + x * (1 - x) / 10))) > 1e-3


@pytest.mark.parametrize(
    ("name", "points", "right", "within"),
    [
        ("textbook/hot plate", [[0.5], [0.5]], [[0.25]], 1e-14),
        ("shapes/four holes", [[0, 0.3], [0, 0]], [[0.233585, 0.379871]], 1e-6),
        ("shapes/uneven holes", [[0, -0.5], [0, -0.2]], [[0.290311, 0.485839]], 1e-6),
        ("shapes/driven cavity", [[0.5], [0.5]], [[-0.17875], [0.05436]], 1e-5),
    ],
)
def test_values_from_other_methods(name, points, right, within):
    found = CASES[name]().truth_at(*np.array(points))
    assert found == pytest.approx(np.array(right), abs=within)


def test_the_cavity_meets_its_lid_and_agrees_with_fewer_polynomials():
    flow = planar.driven_cavity(0.01)
    assert flow(XS, np.ones(50)) == pytest.approx(np.array([4 * XS * (1 - XS), 0 * XS]), abs=1e-12)
    assert flow(XS, TS) == pytest.approx(planar.driven_cavity(0.01, 24)(XS, TS), abs=2e-5)


def test_images_agree_with_series():
    quenched = series.cold_rod(lambda k: 2 * (1 - np.cos(k)) / k, XS, TS / 100)
    assert series.quenched_rod(XS, TS / 100) == pytest.approx(quenched, abs=1e-12)
    stepped = series.cold_rod(lambda k: 2 * (1 - np.cos(0.3 * k)) / k, XS, TS)
    assert series.stepped_rod(XS, TS, 0, 0, 1, 0.3) == pytest.approx(stepped, abs=1e-12)


def test_three_methods_agree_on_burgers_equation():
    def start(xs):
        return -np.sin(np.pi * xs)

    def rate(x, t, u, slope, curvature):
        return 0.02 * curvature - u * slope

    right = series.cole_hopf(XS, TS, 0.02)
    lines = stepping.method_of_lines(rate, start, (-1, 1), 1)
    parts = (lambda k: -0.02 * k**2, lambda u, slope: -u * slope)
    waves = stepping.fourier(*parts, start, (-1, 1), 1, 512, 1000)
    assert lines(XS, TS)[0] == pytest.approx(right, abs=1e-7)
    assert waves(XS, TS) == pytest.approx(right, abs=1e-7)


def test_the_breather_is_close_to_that_on_an_endless_line():
    xs, ts = 4 * XS - 2, TS * np.pi / 2
    above = 4 * np.exp(0.5j * ts) * (np.cosh(3 * xs) + 3 * np.exp(4j * ts) * np.cosh(xs))
    endless = above / (np.cosh(4 * xs) + 4 * np.cosh(2 * xs) + 3 * np.cos(4 * ts))
    assert CASES["shapes/breather"]().truth_at(xs, ts)[0] == pytest.approx(endless, abs=0.03)


def test_levels_agree_with_shooting():
    values, mode = two_point.levels(lambda s: 100 * s)

    def slopes(s, f):
        return [f[1], (100 * s - values[9]) * f[0]]

    shot = solve_ivp(slopes, UNIT, [0, 1], "DOP853", np.sort(XS), rtol=1e-12, atol=1e-14)
    assert mode(9)(shot.t) == pytest.approx(shot.y[0], abs=1e-11)


def test_the_lightning_method_gives_the_published_value_on_an_l_shape():
    field = planar.polygon([0, 2, 2 + 1j, 1 + 1j, 1 + 2j, 2j], lambda xs, ys: xs**2)
    assert field(np.array([0.99]), np.array([0.99])) == pytest.approx(1.02679192610, abs=1e-7)
