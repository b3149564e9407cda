"""Wrote ``format1/``. It runs against commit 106609b only, and shows what each pickle holds.

Beside each object lie the numbers that it gave then.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sympy import Derivative, Eq, Function, Max, Piecewise, pi, sin, symbols

import helpers

x, t, D = symbols("x t D")
u, v, N = symbols("u v N", cls=Function)
U, GRID = u(x, t), np.linspace(0, 1, 11)
ROD, SQUARE = [Eq(u(x, 0), sin(pi * x)), u(0, t), u(1, t)], {x: (0, 1), t: (0, 1)}


def store(name, stored, **numbers):
    path = Path(__file__).parent / "format1" / f"{name}.pickle"
    path.write_bytes(pickle.dumps({"stored": stored} | numbers))


def solution(name, *problem, **options):
    found = helpers.solve(*problem, random_state=0, **options)
    points = {str(s): a + (b - a) * GRID for s, (a, b) in found.domain.items()}
    whole = found[tuple(found.functions)]
    slopes, residual = whole.diff(next(iter(found.domain)))(**points), found.residual(**points)
    facts = {"estimate": found.error_estimate, "unknowns": found.unknowns, "domain": found.domain}
    numbers = {"values": whole(**points), "slopes": slopes, "residual": residual}
    store(name, found, points=points, misfit=found.data_misfit, **numbers, **facts)


heat = Eq(U.diff(t), U.diff(x, 2))
solution("plain", heat, ROD, SQUARE)
swing = [u(t).diff(t) - v(t), v(t).diff(t) + Max(u(t), -5)]
solution("windowed", swing, [u(0) - 1, v(0)], {t: (0, 60)})
k = Piecewise((1, x < 0.45), (4, True))
solution("cut", Derivative(k * u(x).diff(x), x), [u(0), u(1) - 1], {x: (0, 1)})
solution("trial", heat, [], SQUARE, trial=(1 - t) * sin(pi * x) + x * (1 - x) * t * N(x, t))
data = {"t": GRID, "u": np.exp(-2 * GRID) + 0.01 * np.cos(40 * GRID)}
solution("inverse", u(t).diff(t) + D * u(t), [u(0) - 1], {t: (0, 1)}, unknowns={D: 1}, data=data)

X, z = helpers.franke_data(60, random_state=0)
estimators = {
    "regressor": (helpers.NetworkRegressor, helpers.Adam(0.01), z),
    "regressor_lm": (helpers.NetworkRegressor, helpers.LevenbergMarquardt(), z),
    "regressor_momentum": (helpers.NetworkRegressor, helpers.SGD(0.01, 0.9), z),
    "classifier": (helpers.NetworkClassifier, helpers.RMSprop(0.01), np.where(z > 0.4, "a", "b")),
}
for name, (kind, optimizer, y) in estimators.items():
    model = kind(hidden=(4,), optimizer=optimizer, epochs=5, warm_start=True, random_state=0)
    model.fit(X, y)
    resumed = pickle.loads(pickle.dumps(model)).fit(X, y)
    predict = "predict_proba" if name == "classifier" else "predict"
    numbers = {"before": getattr(model, predict)(X), "after": getattr(resumed, predict)(X)}
    store(name, model, X=X, y=y, curve=list(model.loss_curve_), **numbers)

columns = {
    "size": [f"{a:.3f}" if a > 0.1 else "?" for a in X[:, 0]],
    "kind": ["Low " if b < 0.5 else "high" for b in X[:, 1]],
    "day": [f"2020-01-{1 + i % 9:02}" for i in range(60)],
    "z": z.tolist(),
}
table = helpers.prepare(pd.DataFrame(columns), "z")
model = helpers.NetworkRegressor(hidden=(4,), epochs=5, random_state=0)
pipeline = make_pipeline(table.transformer, model).fit(table.X, table.y)
store("pipeline", pipeline, columns=columns, predictions=pipeline.predict(pd.DataFrame(columns)))

pairs = helpers.eigenpairs([[2, 1, 0], [1, 2, 1], [0, 1, 2]], k=2, random_state=0)
numbers = {"values": pairs.values, "vectors": pairs.vectors, "end_time": pairs.end_time}
store("eigenpairs", pairs, times=5 * GRID, flow=pairs.flow(5 * GRID), **numbers)

fit = helpers.least_squares(lambda p: p[0] * np.exp(-p[1] * GRID) - data["u"], [1, 1])
store("fit", fit, **fit._asdict())
