"""The tabular regressor."""

from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score

from sknn._estimators.inputs import check_targets
from sknn._estimators.regressor import MLPRegressorXW
from sknn._tabular import base, intervals
from sknn._tabular.ensemble.interface import Task

PROBED_ROWS = 500


class TabularRegressorXW(MultiOutputMixin, RegressorMixin, base.BaseTabular):
    __doc__ = f"""An ensemble of networks for regression on a raw table, without tuning.

    Parameters
    ----------
    {base.PARAMETERS.format(network="MLPRegressorXW")}

    Attributes
    ----------
    oof_score_ : float
        R² of each fold's networks on its held-out rows.
    {base.ATTRIBUTES}
    """

    _parameter_constraints: ClassVar[dict[str, list]] = base.constraints(MLPRegressorXW)

    def _make_task(self, y: Any, weights: np.ndarray) -> tuple[np.ndarray, Task]:
        is_column = np.shape(y)[1:] == (1,) if hasattr(y, "shape") else False
        y = check_targets(
            self, np.ravel(y) if is_column else y, len(weights), np.float64, "y"
        )
        y = y.astype(np.float64)
        all_weights = weights
        counted, weights = y.reshape(len(y), -1)[weights > 0], weights[weights > 0]
        low, high = counted.min(axis=0), counted.max(axis=0)
        # Working within the range keeps squares from overflowing or vanishing.
        span = np.where(high > low, high - low, 1)
        mean = np.average((counted - low) / span, axis=0, weights=weights)
        variance = np.average(
            ((counted - low) / span - mean) ** 2, axis=0, weights=weights
        )
        offset, unit = (
            low + span * mean,
            span * np.sqrt(np.where(variance, variance, 1)),
        )
        if getattr(self.estimator, "loss", None) == "poisson":
            offset, unit = np.zeros_like(offset), np.where(offset > 0, offset, 1)
        self._targets = {"offset": offset, "unit": unit, "low": low, "high": high}
        targets = (y.reshape(len(y), -1).clip(low, high) - offset) / unit
        return y, Task(targets, all_weights, 0, {})

    def _in_raw_units(self, expected: np.ndarray) -> np.ndarray:
        targets = self._targets
        raw = expected * targets["unit"] + targets["offset"]
        return raw.clip(targets["low"], targets["high"])

    def _assess(self, found: base.Assessment) -> None:
        predicted, unit = self._in_raw_units(found.expected), self._targets["unit"]
        y, weights = (
            found.y[found.rows].reshape(predicted.shape),
            found.weights[found.rows],
        )
        self.oof_score_ = float(
            r2_score(y / unit, predicted / unit, sample_weight=weights)
        )
        sizes = np.average(abs(y - predicted), axis=0, weights=weights)
        shares = self._ensemble.shares
        n_rows = intervals.effective_rows(found.weights[np.unique(found.rows)])
        factors = intervals.narrowing(self._scatter(found), sizes, shares, n_rows)
        self._calibrations = [
            intervals.calibrate(predicted[:, target], y[:, target], weights, factor)
            for target, factor in enumerate(factors)
        ]

    def _scatter(self, found: base.Assessment) -> np.ndarray:
        """Return how far a fold usually is from others, on rows that all trained on."""
        rows = np.flatnonzero(found.weights)
        rows = rows[:: len(rows) // PROBED_ROWS + 1]
        table = found.table.take(rows)
        predicted = self._in_raw_units(self._ensemble.predict_folds(table))
        is_seen = [np.isin(rows, fold.training) for fold in found.folds]
        return intervals.scatter(predicted, np.array(is_seen), found.weights[rows])

    def predict(self, X: Any) -> np.ndarray:
        """Predict the targets, within the range of those in `fit`.

        Parameters
        ----------
        X : {dataframe, array-like} of shape (n_samples, n_features)
            The columns of `fit`. New categories and new gaps are fine.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The predictions.
        """
        predicted = self._in_raw_units(self._expected(X))
        return predicted.ravel() if predicted.shape[1] == 1 else predicted

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Predict bounds that hold the target for a given share of new rows.

        They are calibrated on held-out residuals, so the share holds on average over
        rows like those in `fit`, and for each target alone.

        Parameters
        ----------
        X : {dataframe, array-like} of shape (n_samples, n_features)
            The columns of `fit`.
        coverage : float, default=0.9
            The share, between 0 and 1. From n rows, at most n / (n + 1) can be had.

        Returns
        -------
        bounds : ndarray of shape (n_samples, 2) or (n_samples, n_outputs, 2)
            The lower and the upper bound.
        """
        if not (isinstance(coverage, Real) and 0 < coverage < 1):
            raise ValueError(f"coverage must be between 0 and 1, got {coverage!r}.")
        predicted = self._in_raw_units(self._expected(X))
        widths = np.column_stack(
            [
                intervals.half_widths(calibration, column, coverage)
                for calibration, column in zip(
                    self._calibrations, predicted.T, strict=True
                )
            ]
        )
        bounds = np.stack([predicted - widths, predicted + widths], axis=2)
        return bounds[:, 0] if bounds.shape[1] == 1 else bounds
