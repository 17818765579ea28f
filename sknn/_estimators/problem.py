"""Checked data in raw units, and the standardized problem that is made of it."""

import math
from typing import Any, NamedTuple

import numpy as np

from sknn._backends.interface import Dataset
from sknn._estimators import robust
from sknn._estimators.scaling import Scaling
from sknn._estimators.standardizing import Statistics
from sknn._estimators.state import State
from sknn._formulas.losses import LOSSES, REGRESSION_LOSSES

# Heavier rows could overflow a float32 gradient.
HEAVIEST_WEIGHT = 1e15
# Rows this light beside the rest count as 0. A batch of them would be divided by their
# sum, and overflow likewise.
LIGHTEST_WEIGHT = 1e-15


class Rows(NamedTuple):
    X: Any
    y: np.ndarray
    """(rows, outputs), or (rows, 1) of class numbers."""
    weights: np.ndarray | None


class Problem(NamedTuple):
    rows: Rows
    loss: str
    n_outputs: int
    held_out: Rows | None = None

    def strata(self) -> np.ndarray | None:
        """scikit-learn stratifies a split for two classes only, by these strings."""
        is_binary = self.loss == "binary_log_loss" and self.n_outputs == 1
        return np.where(self.rows.y[:, 0], "True", "False") if is_binary else None


class Standardizer:
    """Decides one call's scaling, given what earlier calls of a stream have seen."""

    def __init__(self, model: Any, problem: Problem, earlier: State | None) -> None:
        X, y, weights = problem.rows
        self.statistics, self.scaling = Statistics(), Scaling()
        self._rows, self._is_scaled = problem.rows, bool(model.standardize)
        if model.standardize:
            targets = y if problem.loss in REGRESSION_LOSSES else None
            statistics = earlier.statistics if earlier else self.statistics
            self.statistics = statistics.including(X, targets, weights)
            if earlier and self.statistics is statistics:
                self.scaling = earlier.scaling
            else:
                self.scaling = self.statistics.scaling(
                    always=not isinstance(model.standardize, str),
                    is_count=problem.loss == "poisson",
                )
        self._weight_unit = self.statistics.weight_unit
        self.penalty_factor = 1.0
        """Shrinking the penalty along with huge weights leaves the problem the same."""
        if weights is not None and (heaviest := weights.max()) > HEAVIEST_WEIGHT:
            self._weight_unit = heaviest / HEAVIEST_WEIGHT
            self.penalty_factor = float(1 / self._weight_unit)
        self.recent_targets: np.ndarray | None = None
        self._loss_setting: np.ndarray | None = None
        if LOSSES[problem.loss].judged_by_loss:
            self._fit_robust_loss(model, y, weights, earlier)

    def _fit_robust_loss(
        self,
        model: Any,
        y: np.ndarray,
        weights: np.ndarray | None,
        earlier: State | None,
    ) -> None:
        recent = robust.remember(earlier and earlier.recent_targets, y, weights)
        self.recent_targets = recent
        if not len(recent):
            return
        if earlier and len(y) < robust.RECENT_ROWS:
            y, weights = recent[:, 1:], recent[:, 0]
        quantile = model.quantile if model.loss == "quantile" else 0.5
        scaling = robust.without_outliers(self.scaling, y, weights, quantile)
        self._is_scaled &= scaling is self.scaling
        self.scaling, self._loss_setting = scaling, np.full(y.shape[1], float(quantile))
        if model.loss == "huber":
            unit = 1 if scaling.y_scale is None else scaling.y_scale
            self._loss_setting = model.huber_delta * robust.spread(y, weights) / unit

    def silence_constants(self, layers: list[np.ndarray]) -> None:
        """Zero the new weights of columns that are all 0: they could only add noise."""
        if self.scaling.x_scale is not None:
            layers[0][1:][self.statistics.idle_features()] = 0
        if self.scaling.y_offset is not None:
            layers[-1][:, self.statistics.constant_targets()] = 0

    def keep_idle_scales(self, old: Scaling) -> None:
        """Let columns that no longer vary keep the scale that their weights are in."""
        if self.scaling.x_scale is not None:
            scale = 1.0 if old.x_scale is None else old.x_scale
            self.scaling = self.scaling._replace(
                x_scale=np.where(
                    self.statistics.idle_features(), scale, self.scaling.x_scale
                )
            )

    def usual_loss(self) -> float:
        """Return the order of magnitude of a sane model's loss, or inf if unknown."""
        return 1.0 if self._is_scaled else math.inf

    def untrained_loss(self) -> float:
        """Return the same for new weights, whose outputs are as large as the inputs."""
        if self._is_scaled:
            return 1.0
        X, y, _ = self._rows
        parts = X if isinstance(X, np.ndarray) else X.data, y
        size = 1 + sum(
            max(float(part.max(initial=0)), -float(part.min(initial=0)))
            for part in parts
        )
        unit = self.scaling.y_scale
        size /= 1 if unit is None else min(float(unit.min()), 1)
        return size * size

    def training_data(self, dtype: np.dtype) -> Dataset:
        data = self.dataset(self._rows, dtype)
        if (weights := data.weights) is None:
            return data
        # With statistics, the mean weight of all a stream's calls is not far below 1.
        usual = 1 if self.statistics.n_rows else min(weights.max(), 1)
        return data._replace(weights=weights * (weights >= LIGHTEST_WEIGHT * usual))

    def dataset(self, rows: Rows, dtype: np.dtype) -> Dataset:
        X, y, weights = rows
        if weights is not None and self._weight_unit != 1:
            weights = weights / self._weight_unit
        inputs, targets = self.scaling.inputs(X, dtype), self.scaling.targets(y, dtype)
        return Dataset(inputs, targets, weights, self._loss_setting)
