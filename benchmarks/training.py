"""The cases for training: a grid of networks, and single fits."""

from benchmarks.timing import in_turns, middle, versus

SIDES = {"ours": "fits.ours", "scikit-learn": "fits.scikit_learn", "JAX": "jax_peer.train"}
RATES = {
    "adam": [1e-4, 2e-4, 5e-4, 1e-3, 2e-3, 5e-3, 1e-2],
    "sgd": [2e-3, 5e-3, 1e-2, 2e-2, 5e-2, 0.1, 0.2],
}
PENALTIES = [1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2]
SCORE_GAP = 0.03  # a target is missed if our held-out score is further than this below the peer's


def _rows(title: str, job: dict, options, targets: list, per_step: bool = False) -> list[dict]:
    """Compare with scikit-learn, JAX with compilation, JAX without and, fourth, bare products."""
    job = job | ({"epochs": 3} if options.quick else {})
    sides = SIDES | ({"products": "fits.products"} if targets[3:] else {})
    runs = in_turns({side: (name, job) for side, name in sides.items()}, options.seeds)
    steps = runs["ours"][0]["steps"] if per_step else 1
    ours, score, rows = middle(runs["ours"]) / steps, middle(runs["ours"], "score"), []
    peers = [
        ("scikit-learn", "scikit-learn", "seconds"),
        ("JAX with compilation", "JAX", "seconds"),
        ("JAX once compiled", "JAX", "compiled"),
    ]
    for (label, side, key), target in zip(peers, targets, strict=False):
        theirs = middle(runs[side], "score")
        note = f"Held-out score {score:.3f} against {theirs:.3f}."
        valid = all(run["score"] >= 0 or options.quick for run in runs["ours"])  # NaN: diverged
        valid = valid and score >= theirs - SCORE_GAP
        seconds = middle(runs[side], key) / steps
        rows.append(versus(title, ours, label, seconds, target, valid, note))
    for target in targets[3:]:
        bare = middle(runs["products"]) / steps
        note = f"We run at {bare / ours:.0%} of their rate."
        rows.append(versus(title, ours, "Bare matrix products", bare, target, note=note))
    return rows


def grid(options) -> dict:
    """Compare `sweep` over 7 rates and 7 penalties, on the breast cancer data."""
    rows = []
    for rule, name in [("adam", "Adam"), ("sgd", "SGD")]:
        job = {"data": "30-50-1", "activation": "relu", "rule": rule, "epochs": 100}
        job |= {"rates": RATES[rule], "penalties": PENALTIES}
        rows += _rows(f"7 x 7 grid, 30-50-1 relu, {name}", job, options, [20, 2, None])
    return {"rows": rows}


def fit(options) -> dict:
    """Compare the time of a whole `fit` by Adam, divided by its steps."""
    small = [
        (data, activation, 200, [5, None, None])
        for data in ("30-50-1", "2-50-1")
        for activation in ("relu", "tanh")
    ]
    rows = []
    for data, activation, epochs, targets in [
        *small,
        ("784-128-10", "relu", 50, [None, None, 1, 0.7]),
    ]:
        job = {"data": data, "activation": activation, "rule": "adam", "epochs": epochs}
        job |= {"rates": [1e-3], "penalties": [0.0]}
        rows += _rows(f"One fit, {data} {activation}, a step", job, options, targets, True)
    return {"rows": rows}
