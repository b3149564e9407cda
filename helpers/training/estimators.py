"""The network as scikit-learn estimators."""

from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from helpers.checks import Array, Diverged, check_choice, check_count, check_optimizer, interrupted
from helpers.levenberg import LevenbergMarquardt
from helpers.losses import CROSS_ENTROPY, SQUARED_ERROR, probabilities
from helpers.migration import upgraded_estimator
from helpers.network import BLOCK, Network
from helpers.rules import Adam, Optimizer, Rule
from helpers.runtime import numerics
from helpers.training.loop import Member
from helpers.training.scaling import Scaling
from helpers.training.stacking import FLOATS, MAX_SIGNALS, fit_together


class NetworkEstimator(BaseEstimator):
    """What `NetworkRegressor` and `NetworkClassifier` share."""

    network_: Network
    scaling_: Scaling
    member_: Member

    def __init__(
        self,
        hidden: Sequence[int] = (50,),
        activation: str = "tanh",
        optimizer: Optimizer | None = None,
        l2: float = 0.0,
        epochs: int = 200,
        batch_size: int | None = 32,
        standardize: bool = True,
        random_state: Any = None,
        *,
        init_scale: float | None = None,
        schedule: str | Callable[[int], float] = "constant",
        early_stopping: bool = False,
        patience: int = 20,
        warm_start: bool = False,
    ) -> None:
        self.hidden = hidden
        self.activation = activation
        self.optimizer = optimizer
        self.l2 = l2
        self.epochs = epochs
        self.batch_size = batch_size
        self.standardize = standardize
        self.random_state = random_state
        self.init_scale = init_scale
        self.schedule = schedule
        self.early_stopping = early_stopping
        self.patience = patience
        self.warm_start = warm_start

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgraded_estimator(state))

    def set_params(self, **params: Any) -> Self:
        """Set parameters. ``optimizer__learning_rate`` with no optimizer means Adam's."""
        if any(name.startswith("optimizer__") for name in params):
            # A copy, since the caller's optimizer may serve other estimators too.
            optimizer = params.get("optimizer", self.optimizer)
            check_optimizer(optimizer, Rule | LevenbergMarquardt | None)
            params["optimizer"] = Adam(1e-3) if optimizer is None else copy(optimizer)
        return super().set_params(**params)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of `X`. A fit that fails leaves the estimator as it was.

        Raises
        ------
        Diverged
            If the loss overflows, ends far above where it began, or blows up and does not recover.
        KeyboardInterrupt
            After Ctrl-C. Its ``best`` is a copy trained so far, or None if training had not begun.
        """
        trial = copy(self)
        if self.warm_start and hasattr(self, "member_"):
            trial.member_ = deepcopy(self.member_)
        else:
            trial.__dict__.pop("member_", None)
        try:
            fit_together([trial], X, y, sample_weight)
        except KeyboardInterrupt:
            raise interrupted(trial if hasattr(trial, "member_") else None) from None
        if trial.diverged_:
            raise Diverged(trial._divergence())
        self.__dict__ = trial.__dict__
        return self

    def _divergence(self) -> str:
        return (
            f"Training diverged with {self.optimizer_}: the loss rose to "
            f"{np.max([*self.loss_curve_, self.loss_]):.3g}. Lower the learning rate"
            + ("." if self.standardize else ", or set standardize=True.")
        )

    def _outputs(self, X: Any) -> Array:
        """Return the last layer's outputs, (outputs, rows)."""
        check_is_fitted(self)
        params = self.member_.params
        if not np.isfinite(self.member_.loss):
            raise Diverged(self._divergence())
        X = validate_data(self, X, reset=False, dtype=FLOATS)
        step = max(256, 4 * BLOCK // X.shape[1])
        blocks = (
            self.scaling_.inputs(X[i : i + step], params.dtype) for i in range(0, len(X), step)
        )
        with numerics():
            z = np.hstack([self.network_.outputs(params[None], x)[0] for x in blocks])
        if not np.isfinite(z).all():
            raise ValueError("X holds values so far from the training rows that outputs overflow.")
        return z

    def _layers(self) -> list[Array]:
        """Return the layers as they act on unscaled features, with the biases last."""
        mean, deviation, varies = self.scaling_
        first, *rest = self.network_.layers(self.member_.params.astype(float))
        weights = np.zeros((len(first), len(mean)))
        weights[:, varies] = first[:, :-1] / deviation[varies]
        return [np.column_stack([weights, first[:, -1] - weights @ mean]), *rest]

    @property
    def coefs_(self) -> list[Array]:
        """Each layer's weights, (inputs, outputs), in the units of the data."""
        return [layer[:, :-1].T for layer in self._layers()]

    @property
    def intercepts_(self) -> list[Array]:
        """Each layer's biases, in the units of the data."""
        return [layer[:, -1] for layer in self._layers()]


class NetworkRegressor(RegressorMixin, NetworkEstimator):
    """A network that minimises the mean squared error, for one target or several.

    Parameters
    ----------
    hidden : tuple of int
        The widths of the hidden layers. ``()`` is linear regression.
    activation : {"tanh", "sigmoid", "relu", "leaky_relu"}
    optimizer : SGD, AdaGrad, RMSprop, Adam or LevenbergMarquardt, optional
        By default ``Adam(0.001)``, and `LevenbergMarquardt` for linear regression.
    l2 : float
        The cost is the mean loss plus `l2` times the sum of squared weights.
    epochs : int
        Passes over the rows, or the most iterations of Levenberg-Marquardt.
    batch_size : int or None
        Rows in each step. None is all of them, which Levenberg-Marquardt always takes.
    standardize : bool
        Whether to scale features and targets to mean 0 and variance 1 while training.
    random_state : int, optional
        Fixes the starting weights and the order of the rows.
    init_scale : float, optional
        The standard deviation of the starting weights. By default it suits each layer's size.
    schedule : {"constant", "inverse", "cosine"} or callable
        The factor on the learning rate. A callable gets the epoch, counted from 0.
    early_stopping : bool
        Whether to hold out a tenth of the rows, and keep the epoch that does best on them.
    patience : int
        How many epochs early stopping waits for a better one.
    warm_start : bool
        Whether `fit` goes on from where the last one ended.

    Attributes
    ----------
    loss_curve_, validation_curve_ : ndarray
        The training cost during each epoch, and the loss on held-out rows (if any) after it.
    loss_ : float
        The final mean loss on the training rows, without the penalty.
    """

    _loss = SQUARED_ERROR

    def _default_optimizer(self, linear: bool) -> Optimizer:
        return LevenbergMarquardt() if linear else Adam(1e-3)

    def _learn_targets(self, y: Array, weights: Array) -> None:
        self.target_scaling_ = Scaling.of(_columns(y).astype(float), weights, self.standardize)
        self.target_dtype_ = y.dtype

    def _loss_units(self) -> Array:
        """Return the factor on each target's loss. A constant target is predicted exactly."""
        _, deviation, varies = self.target_scaling_
        return (deviation * varies) ** 2

    def _targets(self, y: Array) -> Array:
        y, (mean, deviation, _) = _columns(y), self.target_scaling_
        if y.shape[1] != len(mean):
            raise ValueError(f"y has {y.shape[1]} columns, but the first fit had {len(mean)}.")
        return (y - mean) / deviation

    def _class_weights(self, y: Array, weights: Array) -> Array | float:
        return 1.0

    def _layers(self) -> list[Array]:
        layers, (mean, deviation, varies) = super()._layers(), self.target_scaling_
        layers[-1] *= (deviation * varies)[:, None]
        layers[-1][:, -1] += mean
        return layers

    def predict(self, X: Any) -> Array:
        """Return the predictions: (rows,) for one target, (rows, targets) for several."""
        z = self._outputs(X)
        mean, deviation, varies = self.target_scaling_
        dtype = np.result_type(z, self.target_dtype_)  # float32 would round a large mean
        y = (z.T * (deviation * varies) + mean).astype(dtype, copy=False)
        return y[:, 0] if len(z) == 1 else y

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class NetworkClassifier(ClassifierMixin, NetworkEstimator):
    """A network that minimises the cross-entropy, for two classes or more.

    The parameters are those of `NetworkRegressor`, and `class_weight`: "balanced", or a dict from
    label to weight. The default optimizer is ``Adam(0.003)``, and ``Adam(0.01)`` for
    ``hidden=()``, which is logistic regression.
    """

    _loss = CROSS_ENTROPY

    def __init__(
        self,
        hidden: Sequence[int] = (50,),
        activation: str = "tanh",
        optimizer: Optimizer | None = None,
        l2: float = 0.0,
        epochs: int = 200,
        batch_size: int | None = 32,
        standardize: bool = True,
        random_state: Any = None,
        *,
        init_scale: float | None = None,
        schedule: str | Callable[[int], float] = "constant",
        early_stopping: bool = False,
        patience: int = 20,
        warm_start: bool = False,
        class_weight: str | dict[Any, float] | None = None,
    ) -> None:
        # scikit-learn reads the parameters off this signature, so it has to list them again.
        self.__dict__.update({k: v for k, v in locals().items() if k != "self"})

    def _default_optimizer(self, linear: bool) -> Optimizer:
        return Adam(1e-2 if linear else 3e-3)

    def _learn_targets(self, y: Array, weights: Array) -> None:
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError(f"y holds only one class, {y[0]}, and a classifier needs two.")

    def _loss_units(self) -> Array:
        return np.ones(1)

    def _targets(self, y: Array) -> Array:
        check_count("Rows times classes in y", len(y) * len(self.classes_), high=MAX_SIGNALS)
        members = y[:, None] == self.classes_
        if not (known := members.any(axis=1)).all():
            raise ValueError(f"y holds the class {y[~known][0]}, which the training rows lack.")
        return members[:, 1:] if len(self.classes_) == 2 else members

    def _class_weights(self, y: Array, weights: Array) -> Array | float:
        if self.class_weight is None:
            return 1.0
        if not isinstance(self.class_weight, dict):
            check_choice("class_weight, unless a dict,", self.class_weight, ["balanced", None])
        classes, index = np.unique(y, return_inverse=True)
        shares = compute_class_weight(
            self.class_weight, classes=classes, y=y, sample_weight=weights
        )
        return shares[index]

    def predict_proba(self, X: Any) -> Array:
        """Return each row's probability of each of ``classes_``."""
        with np.errstate(over="ignore"):
            p = probabilities(self._outputs(X))
        return (np.vstack([1 - p, p]) if len(p) == 1 else p).T

    def predict(self, X: Any) -> Array:
        """Return each row's likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


def _columns(y: Array) -> Array:
    return y.reshape(len(y), -1)
