"""Heads: all that depends on the loss, from valid targets to the validation score."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from sknn._formulas.losses import ELEMENTWISE_LOSSES
from sknn._model import robust
from sknn._model.scaling import Scaling

Mean = Callable[[np.ndarray], np.ndarray]
"""Takes the weighted mean over rows, which are the last axis but one."""
Pair = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Head:
    """Its methods take outputs before the link, in standardized units."""

    n_outputs: int

    loss: ClassVar[str]
    """The name of its formula, which the backends run."""
    link: ClassVar[str] = "identity"
    has_target_units: ClassVar[bool] = False
    needs_target_spread: ClassVar[bool] = False
    averages_outputs: ClassVar[bool] = False
    """Whether the reported loss is a mean over outputs. Gradients always sum."""
    has_usual_loss: ClassVar[bool] = True
    """Whether a huge loss proves that training has diverged."""

    @property
    def quantiles(self) -> tuple[float, ...]:
        """The level that each output predicts, if the outputs are a row of levels."""
        return ()

    @property
    def n_losses(self) -> int:
        """How many terms each row's loss adds up."""
        return self.n_outputs

    def check(self, y: np.ndarray, name: str) -> None:
        """Refuse finite targets that the loss is not defined for."""

    def strata(self, y: np.ndarray) -> np.ndarray | None:
        """Return labels whose shares a validation split must keep."""
        return None

    def centre_and_spread(self, y: np.ndarray, weights: Any, moments: Pair) -> Pair:
        """Say where raw targets lie, given their means and standard deviations."""
        return moments

    def output_scaling(self, centre: np.ndarray, spread: np.ndarray) -> Pair:
        """Return `y_offset` and `y_scale` for targets that lie there."""
        return centre, spread

    def targets(self, y: np.ndarray, scaling: Scaling) -> np.ndarray:
        """Return raw targets as the loss reads them."""
        if scaling.y_offset is None:
            return y
        return (y - scaling.y_offset) / scaling.y_scale

    def setting(self, scaling: Scaling, spread: Any) -> np.ndarray | None:
        """Return the loss's own numbers. `spread` is raw y's, if the head needs it."""
        return None

    def _setting(self, first: Any, second: float = 0.0) -> np.ndarray:
        setting = np.empty((2, self.n_outputs))
        setting[0], setting[1] = first, second
        return setting

    def mean_loss(self, outputs: Any, targets: Any, setting: Any, mean: Mean) -> Any:
        """Return each epoch's loss as training reports it, without the penalty.

        Here and in scorers, `outputs` is (epochs, rows, outputs).
        """
        formula = ELEMENTWISE_LOSSES[self.loss]
        numbers = (None, None) if setting is None else setting
        losses = mean(formula(outputs, targets, *numbers)[0])
        return losses.sum(axis=-1) / (self.n_outputs if self.averages_outputs else 1)

    def scorer(self, targets: np.ndarray, setting: Any, mean: Mean) -> "Scorer":
        raise NotImplementedError


@dataclass(frozen=True)
class Scorer:
    """The validation score of some targets. Higher is better."""

    score: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """Takes the outputs and their mean losses."""
    has_ties: bool
    """Whether the score can stay flat while the model improves."""


class SquaredError(Head):
    loss = "squared_error"
    has_target_units = averages_outputs = True

    def _expected(self, outputs: np.ndarray, setting: Any) -> np.ndarray:
        return outputs

    def scorer(self, targets: np.ndarray, setting: Any, mean: Mean) -> Scorer:
        variance = mean((targets - mean(targets)) ** 2)

        def r2(outputs: np.ndarray, losses: np.ndarray) -> np.ndarray:
            errors = mean((self._expected(outputs, setting) - targets) ** 2)
            scores = np.where(variance > 0, 1 - errors / variance, errors == 0)
            return scores.sum(axis=-1) / self.n_outputs

        return Scorer(r2, has_ties=not variance.any())


@dataclass(frozen=True)
class Poisson(SquaredError):
    """With a log link, targets are divided by their mean, and are not centred."""

    power: float = 1.0

    loss = "poisson"
    link = "exp"
    # One outlying row can give a healthy model any loss.
    averages_outputs = has_usual_loss = False
    # Below this, float32 loses the loss of targets that vary so little in its rounding.
    _SMALLEST_SCALE = 0.005

    def check(self, y: np.ndarray, name: str) -> None:
        if y.min() < 0:
            raise ValueError(
                f"loss={self.loss!r} needs {name} to have no negative values."
            )

    def output_scaling(self, centre: np.ndarray, spread: np.ndarray) -> Pair:
        # The logarithms of targets that vary little vary by their relative spread.
        centre = np.where(centre > 0, centre, 1)
        return np.log(centre), (spread / centre).clip(self._SMALLEST_SCALE, 1)

    def targets(self, y: np.ndarray, scaling: Scaling) -> np.ndarray:
        return y if scaling.y_offset is None else y / np.exp(scaling.y_offset)

    def setting(self, scaling: Scaling, spread: Any) -> np.ndarray:
        scale = 1.0 if scaling.y_scale is None else scaling.y_scale
        return self._setting(scale, self.power)

    def _expected(self, outputs: np.ndarray, setting: Any) -> np.ndarray:
        return np.exp(setting[0] * outputs)


class Tweedie(Poisson):
    loss = "tweedie"


class Gamma(Poisson):
    loss = "gamma"

    def check(self, y: np.ndarray, name: str) -> None:
        if y.min() <= 0:
            raise ValueError(f"loss='gamma' needs every value of {name} to be above 0.")


class AbsoluteError(Head):
    loss = "absolute_error"
    has_target_units = averages_outputs = True

    def _levels(self) -> tuple[float, ...]:
        return (0.5,)

    def centre_and_spread(self, y: np.ndarray, weights: Any, moments: Pair) -> Pair:
        """Go by the bulk, where outliers would otherwise shrink it to nothing."""
        (mean, deviation), (median, width) = (
            moments,
            robust.bulk(y, weights, self._levels()),
        )
        is_swamped = (width > 0) & (width < deviation)
        return np.where(is_swamped, median, mean), np.where(
            is_swamped, width, deviation
        )

    def scorer(self, targets: np.ndarray, setting: Any, mean: Mean) -> Scorer:
        # R² would pick the epoch that is nearest the mean, not the median.
        return Scorer(lambda outputs, losses: -losses, has_ties=False)


@dataclass(frozen=True)
class Huber(AbsoluteError):
    delta: float

    loss = "huber"
    needs_target_spread = True

    def setting(self, scaling: Scaling, spread: Any) -> np.ndarray:
        unit = 1.0 if scaling.y_scale is None else scaling.y_scale
        return self._setting(self.delta * (1.0 if spread is None else spread) / unit)


@dataclass(frozen=True)
class Quantile(AbsoluteError):
    levels: float | tuple[float, ...]
    """One for every target, or several of one target."""

    loss = "quantile"

    @property
    def quantiles(self) -> tuple[float, ...]:
        return self.levels if isinstance(self.levels, tuple) else ()

    def _levels(self) -> Any:
        return self.quantiles or (self.levels,)

    def targets(self, y: np.ndarray, scaling: Scaling) -> np.ndarray:
        targets = super().targets(y, scaling)
        return targets.repeat(self.n_outputs, axis=1) if self.quantiles else targets

    def setting(self, scaling: Scaling, spread: Any) -> np.ndarray:
        return self._setting(self.levels)


def _accuracy(is_right: Callable[[np.ndarray], np.ndarray], mean: Mean) -> Scorer:
    return Scorer(lambda outputs, _: mean(is_right(outputs))[:, 0], has_ties=True)


class Logistic(Head):
    """One yes or no for each output: two classes, or several labels."""

    loss, link = "binary_log_loss", "logistic"

    def strata(self, y: np.ndarray) -> np.ndarray | None:
        # scikit-learn stratifies for two classes only, and by these strings.
        return np.where(y[:, 0], "True", "False") if self.n_outputs == 1 else None

    def scorer(self, targets: np.ndarray, setting: Any, mean: Mean) -> Scorer:
        return _accuracy(lambda u: ((u > 0) == targets).all(-1, keepdims=True), mean)


class Softmax(Head):
    """Its targets are one column of class numbers."""

    loss, link = "log_loss", "softmax"

    @property
    def n_losses(self) -> int:
        return 1

    def mean_loss(self, outputs: Any, targets: Any, setting: Any, mean: Mean) -> Any:
        shifted = outputs - outputs.max(axis=-1, keepdims=True)
        true = np.take_along_axis(shifted, targets.astype(np.intp)[np.newaxis], -1)
        return mean(np.log(np.exp(shifted).sum(axis=-1, keepdims=True)) - true)[:, 0]

    def scorer(self, targets: np.ndarray, setting: Any, mean: Mean) -> Scorer:
        return _accuracy(lambda u: u.argmax(-1, keepdims=True) == targets, mean)


def _quantile_head(n_targets: int, quantile: Any, **_: Any) -> Head:
    if not isinstance(quantile, tuple):
        return Quantile(n_targets, quantile)
    if n_targets > 1:
        raise ValueError(
            f"Several quantiles need a single target, but y has {n_targets} columns."
        )
    return Quantile(len(quantile), quantile)


REGRESSION_HEADS: dict[str, Callable[..., Head]] = {
    "squared_error": lambda n, **_: SquaredError(n),
    "poisson": lambda n, **_: Poisson(n),
    "gamma": lambda n, **_: Gamma(n, 2.0),
    "tweedie": lambda n, tweedie_power, **_: Tweedie(n, tweedie_power),
    "absolute_error": lambda n, **_: AbsoluteError(n),
    "huber": lambda n, huber_delta, **_: Huber(n, huber_delta),
    "quantile": _quantile_head,
}


@lru_cache
def regression_head(
    loss: str,
    n_targets: int,
    quantile: float | tuple[float, ...] = 0.5,
    huber_delta: float = 1.0,
    tweedie_power: float = 1.5,
) -> Head:
    return REGRESSION_HEADS[loss](
        n_targets,
        quantile=quantile,
        huber_delta=huber_delta,
        tweedie_power=tweedie_power,
    )


@lru_cache
def classification_head(n_classes: int, is_multilabel: bool = False) -> Head:
    if is_multilabel:
        return Logistic(n_classes)
    return Softmax(n_classes) if n_classes > 2 else Logistic(1)
