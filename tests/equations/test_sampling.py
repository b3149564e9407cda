import numpy as np
from sympy import Eq, Function, exp, symbols

from helpers.equations.field import blank
from helpers.equations.problems import pose
from helpers.equations.read import Reader
from helpers.equations.sampling import Walkers


def test_walkers_find_a_thin_ridge_and_stay_in_the_box():
    x, y = symbols("x y")
    u = symbols("u", cls=Function)
    equations = [Eq(u(x, y).diff(x), exp(-(((x - 3.1) / 0.01) ** 2)) + 1e-4)]
    reader = Reader({x: (2, 6), y: (-1, 0)}, equations, [], None)
    system = pose(reader, equations, [Eq(u(2, y), 0)], {}, None, None, False)
    rng = np.random.default_rng(0)
    field = blank(system.edges, np.ones(1), system.constants).grown((3,), rng, 1.0)
    walkers, law = Walkers(rng), next(r for r in system.residuals if r.interior)
    for _ in range(100):
        points = walkers.gather(law, field, 400)
    assert points.shape == (400, 2)
    assert np.all((points >= [2, -1]) & (points <= [6, 0]))
    # The ridge is 1% of the box, and holds 98% of the residual.
    assert 0.1 < np.mean(abs(points[:, 0] - 3.1) < 0.02) < 0.55
