"""From estimators to a stack and back: check the settings and the data, train, store the result."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.utils.validation import validate_data

from helpers import levenberg
from helpers.activations import ACTIVATIONS
from helpers.checks import (
    Array,
    check_array,
    check_choice,
    check_count,
    check_layers,
    check_number,
    check_optimizer,
    check_seed,
)
from helpers.network import Network
from helpers.rules import Rule, State
from helpers.runtime import numerics
from helpers.training.loop import SCHEDULES, Data, Member, Stack
from helpers.training.scaling import Scaling

FLOATS = [np.float64, np.float32]
MAX_WEIGHTS = 20_000_000
MAX_EPOCHS = 10_000_000
MAX_SIGNALS = 200_000_000  # rows times units, held at once


def optimizer_of(model: Any) -> Any:
    """Return the estimator's optimizer, or its default."""
    if model.optimizer is None:
        return model._default_optimizer(linear=not check_layers(model.hidden))
    check_optimizer(model.optimizer, Rule | levenberg.LevenbergMarquardt)
    return model.optimizer


def stack_key(model: Any) -> tuple[Any, ...]:
    """Check an estimator's settings, and return a key shared by those it can train with.

    Members may differ in `l2`, `init_scale`, `random_state` and their rule's numbers.
    """
    check_choice("activation", model.activation, ACTIVATIONS)
    check_number("l2", model.l2, strict=False)
    check_count("epochs", model.epochs, high=MAX_EPOCHS)
    check_count("patience", model.patience)
    for name in ("standardize", "early_stopping", "warm_start"):
        check_choice(name, getattr(model, name), (False, True))
    if model.batch_size is not None:
        check_count("batch_size", model.batch_size)
    if model.init_scale is not None:
        check_number("init_scale", model.init_scale)
    if not callable(model.schedule):
        check_choice("schedule", model.schedule, SCHEDULES)
    optimizer = optimizer_of(model)
    return (
        check_layers(model.hidden),
        (type(optimizer), optimizer.get_params().get("nesterov")),
        None if isinstance(optimizer, Rule) else id(model),  # LM is all BLAS: stacks gain nothing
        (model.activation, model.epochs, model.batch_size, model.standardize, model.schedule),
        (model.patience, model.random_state) if model.early_stopping else None,
        repr(getattr(model, "class_weight", None)),
    )


def fit_together(
    models: Sequence[Any], X: Any, y: Any, sample_weight: Any = None, watch: Any = None
) -> None:
    """Fit estimators with one `stack_key`. `watch` is an (X, y) whose loss is only recorded."""
    lead, seeds = models[0], [check_seed(model.random_state) for model in models]
    stack_key(lead)
    warm = hasattr(lead, "member_")
    with numerics():
        np.setbufsize(1024)  # with more, NumPy copies a stack's rows to scale each by its own rate
        data, held_out = _prepare(lead, X, y, sample_weight, watch, warm, seeds[0])
        sizes = (data.inputs.shape[1] - 1, *check_layers(lead.hidden), data.targets.shape[1])
        network = Network(sizes, lead.activation)
        optimizers = [optimizer_of(model) for model in models]
        _check_size(lead, network, data)
        if warm:
            if network != lead.network_:
                raise ValueError("warm_start needs the same hidden, activation and targets.")
            if type(optimizers[0]) is not type(lead.optimizer_):
                lead.member_.state = State()
            members = [lead.member_]
        else:
            shuffles = {seed: np.random.default_rng([seed, 1]) for seed in seeds}
            members = [
                Member(network.initial(np.random.default_rng(seed), m.init_scale), shuffles[seed])
                for m, seed in zip(models, seeds, strict=True)
            ]
        for member in members:
            member.params = member.params.astype(data.inputs.dtype)
            if not isinstance(optimizers[0], Rule) and member.state.damping is None:
                member.state.damping = optimizers[0].damping / lead.copies_  # weights count as rows
        l2 = np.array([model.l2 for model in models])
        stack = Stack(network, lead._loss, members, optimizers, l2, lead._loss_units())
        patience = lead.patience if lead.early_stopping else None
        slowdowns = _slowdowns(lead.schedule, len(members[0].costs), lead.epochs)
        try:
            stack.train(data, slowdowns, lead.batch_size, held_out, patience)
        finally:  # after an interrupt too
            _store(stack, models)


def _store(stack: Stack, models: Sequence[Any]) -> None:
    """Give each estimator its member's results, and what the first learned of the data."""
    learned = {name: value for name, value in vars(models[0]).items() if name.endswith("_")}
    for model, member, optimizer in zip(models, stack.members, stack.optimizers, strict=True):
        vars(model).update(learned, network_=stack.network, member_=member, optimizer_=optimizer)
        model.loss_curve_ = np.array(member.loss_curve)
        model.validation_curve_ = np.array(member.validation_curve)
        model.loss_ = member.final_loss
        model.n_iter_, model.diverged_ = len(member.costs), member.diverged


def _check_size(model: Any, network: Network, data: Data) -> None:
    rows = len(data.inputs)
    check_count("The number of weights that hidden gives", network.size, high=MAX_WEIGHTS)
    if isinstance(optimizer_of(model), Rule):
        signals = min(model.batch_size or rows, rows) * sum(network.sizes[1:])
        check_count("batch_size times the number of units", signals, high=MAX_SIGNALS)
    else:
        levenberg.check_size(rows * data.residuals_per_row(model._loss), network.size)


def _slowdowns(schedule: Any, done: int, epochs: int) -> list[float]:
    span = range(done, done + epochs)
    if callable(schedule):
        return [check_number("The schedule's factor", schedule(i), strict=False) for i in span]
    return [float(SCHEDULES[schedule](i, span.stop)) for i in span]


def _prepare(
    model: Any, X: Any, y: Any, sample_weight: Any, watch: Any, warm: bool, seed: int
) -> tuple[Data, Data | None]:
    """Return the scaled training rows, and the held-out ones if there are any."""

    def validated(X: Any, y: Any, reset: bool) -> tuple[Array, Array]:
        numeric = is_regressor(model)
        labels = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
        if not numeric and y is not None and np.any(pd.isna(labels)):
            raise ValueError("y contains NaN or None: leave out the rows that have no label.")
        X, y = validate_data(model, X, y, reset=reset, dtype=FLOATS, multi_output=numeric)
        if not numeric:
            return X, y
        return X, check_array("y", y).astype(np.float32 if y.dtype == np.float32 else float)

    def scaled(X: Array, y: Array, weights: Array) -> Data:
        inputs = model.scaling_.inputs(X, dtype)
        return Data(
            inputs, model._targets(y).astype(dtype), (weights / weights.mean()).astype(dtype)
        )

    X, y = validated(X, y, reset=not warm)
    dtype = X.dtype
    weights = (
        np.ones(len(X)) if sample_weight is None else check_array("sample_weight", sample_weight)
    )
    if weights.shape != (len(X),):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {len(X)} rows.")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must not be negative, or all zero.")
    used = weights > 0
    weights[used] *= model._class_weights(y[used], weights[used])
    if not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise ValueError("class_weight must be finite, and not negative or all zero.")
    if not weights.all():
        X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    if not warm:
        model.scaling_ = Scaling.of(X, weights, model.standardize)
        model._learn_targets(y, weights)
        model.split_seed_, model.copies_ = seed, max(1.0, weights.mean())
    if model.early_stopping:
        if len(X) < 10:
            raise ValueError(f"early_stopping needs 10 rows, but X has n_samples={len(X)}.")
        order = np.random.default_rng([model.split_seed_, 2]).permutation(len(X))
        if not is_regressor(model):  # every tenth row of each class
            order = order[np.argsort(y[order], kind="stable")]
        held = np.isin(np.arange(len(X)), order[9::10])
        return scaled(X[~held], y[~held], weights[~held]), scaled(X[held], y[held], weights[held])
    if watch is None:
        return scaled(X, y, weights), None
    X_watch, y_watch = validated(watch[0], watch[1], reset=False)
    return scaled(X, y, weights), scaled(X_watch, y_watch, np.ones(len(y_watch)))
