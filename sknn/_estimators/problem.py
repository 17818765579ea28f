"""Checked data in raw units, and the standardized problem that is made of it."""

from typing import Any, NamedTuple

import numpy as np

from sknn._backends.interface import Dataset
from sknn._estimators import robust
from sknn._estimators.scaling import Scaling
from sknn._estimators.standardizing import Statistics
from sknn._estimators.state import State
from sknn._formulas.losses import LOSSES, REGRESSION_LOSSES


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


class Standardizer:
    """Decides one call's scaling, given what earlier calls of a stream have seen."""

    def __init__(self, model: Any, problem: Problem, earlier: State | None) -> None:
        X, y, weights = problem.rows
        self.statistics, self.scaling = Statistics(), Scaling()
        self.is_scaled = bool(model.standardize)
        """Whether a huge loss can only mean divergence."""
        if model.standardize:
            targets = y if problem.loss in REGRESSION_LOSSES else None
            statistics = earlier.statistics if earlier else self.statistics
            self.statistics = statistics.including(X, targets, weights)
            self.scaling = self.statistics.scaling(
                X.shape[1],
                problem.n_outputs,
                always=model.standardize != "auto",
                is_count=problem.loss == "poisson",
            )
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
        self.is_scaled &= scaling is self.scaling
        self.scaling, self._loss_setting = scaling, np.full(y.shape[1], float(quantile))
        if model.loss == "huber":
            unit = 1 if scaling.y_scale is None else scaling.y_scale
            self._loss_setting = model.huber_delta * robust.spread(y, weights) / unit

    def dataset(self, rows: Rows, dtype: np.dtype) -> Dataset:
        X, y, weights = rows
        if weights is not None and self.statistics.weight_factor != 1:
            weights = weights * self.statistics.weight_factor
        inputs, targets = self.scaling.inputs(X, dtype), self.scaling.targets(y, dtype)
        return Dataset(inputs, targets, weights, self._loss_setting)
