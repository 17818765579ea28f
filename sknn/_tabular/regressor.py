"""The tabular regressor."""

import warnings
from functools import partial
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from sknn._data.arrays import check_targets
from sknn._estimators.parameters import LOSS_CONSTRAINTS, to_config
from sknn._estimators.regressor import MLPRegressorXW, regression_score
from sknn._model.heads import regression_head
from sknn._tabular import base
from sknn._tabular.fitting import Fitted, Regression, fit_intervals
from sknn._tabular.model import TabularModel, in_blocks
from sknn._tabular.outputs.intervals import Intervals
from sknn._tabular.outputs.targets import Targets, find_wild
from sknn._tabular.reading import Table
from sknn._tabular.rows import Rows
from sknn._tabular.splits import USUAL_FOLDS, Plan


class TabularRegressorXW(MultiOutputMixin, RegressorMixin, base.BaseTabular):
    __doc__ = f"""An ensemble of networks for regression on a raw table, without tuning.

    Parameters
    ----------
    loss : str, default="squared_error"
        Any loss of `MLPRegressorXW`.
    huber_delta : float, default=1.0
        Where Huber's loss turns linear, in units of the target's robust spread.
    quantile : float or tuple of float, default=0.5
        What ``loss="quantile"`` predicts. Several give a column each, for one target.
    tweedie_power : float, default=1.5
        For ``loss="tweedie"``, the power of the mean that the variance grows with.
    {base.PARAMETERS.format(network="MLPRegressorXW")}

    Attributes
    ----------
    oof_predictions_ : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        Each training row's prediction by the networks that held it out, or NaN if none
        did.
    oof_score_ : float
        The `score` of `oof_predictions_`.
    {base.ATTRIBUTES}
    """

    _parameter_constraints: ClassVar[dict[str, list]] = {
        **base.constraints(MLPRegressorXW),
        **LOSS_CONSTRAINTS,
    }

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        huber_delta: float = 1.0,
        quantile: Any = 0.5,
        tweedie_power: float = 1.5,
        cv: Any = USUAL_FOLDS,
        n_repeats: int = 1,
        budget: float = 1.0,
        estimator: Any = None,
        random_state: Any = None,
        n_threads: int | None = None,
        device: str = "cpu",
        verbose: bool | int = False,
    ) -> None:
        self._keep(locals())

    def _response(self, y: Any, weights: np.ndarray, times: list[int]) -> base.Response:
        is_column = np.shape(y)[1:] == (1,) if hasattr(y, "shape") else False
        y = check_targets(
            self, np.ravel(y) if is_column else y, len(weights), np.float64, "y"
        ).astype(np.float64)
        values, rows = y.reshape(len(y), -1), np.flatnonzero(weights)
        config = to_config(
            {name: self._own_or_networks(name) for name in LOSS_CONSTRAINTS}
        )
        loss = {name: getattr(config, name) for name in LOSS_CONSTRAINTS}
        head = regression_head(n_targets=values.shape[1], **loss)
        head.check(values[rows], "y")
        is_used = np.ones(len(y), bool)
        is_used[rows] = ~np.any(
            [find_wild(target) for target in values[rows].T], axis=0
        )
        if not is_used.all():
            wild = np.flatnonzero(~is_used)
            warnings.warn(
                f"y has {len(wild)} value(s) too far from all others to learn from, "
                f"such as {y[wild[0]]} in row {wild[0]}. Their rows are left out.",
                stacklevel=3,
            )
        return base.Response(y, values, is_used, Regression(loss, head, times))

    def _assess(
        self, fitted: Fitted, data: Rows, plan: Plan, left_out: np.ndarray
    ) -> tuple[Intervals, dict[str, Any]]:
        targets = fitted.predictor.outputs
        assert isinstance(targets, Targets)
        predicted, rows = fitted.out_of_fold(data.table, left_out)
        # Squares of the raw targets could overflow.
        y, scaled = data.y[rows] / targets.unit, predicted[rows] / targets.unit
        score = regression_score(y, scaled, targets.quantiles, data.weights[rows])
        attributes = {
            "oof_predictions_": predicted if targets.quantiles else _squeeze(predicted),
            "oof_score_": score,
        }
        return fit_intervals(fitted, data, plan), attributes

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict the targets, within the range of those in `fit` but for a trend.

        Parameters
        ----------
        X : {dataframe, array-like} of shape (n_samples, n_features)
            The columns of `fit`. New categories and new gaps are fine.
        return_std : bool, default=False
            Whether to return the standard deviations too.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The predictions. With a sequence of quantiles, one column for each.
        std : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            If asked for, how far each target is expected to lie from its prediction,
            through noise and through the model's own error.
        """
        model, table = self._read(X)
        predicted = self._predict(model, table)
        if not return_std:
            return predicted
        return predicted, _squeeze(in_blocks(model.std, table, self.n_threads))

    def _predict(self, model: TabularModel, table: Table) -> np.ndarray:
        predicted = in_blocks(model.predictor.predict, table, self.n_threads)
        return predicted if model.targets.quantiles else _squeeze(predicted)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², or for a sequence of quantiles the mean of their pinball D².

        Parameters
        ----------
        X : {dataframe, array-like} of shape (n_samples, n_features)
            The columns of `fit`.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The true targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        score : float
            1 is perfect, and 0 is as good as the best constant.
        """
        model, table = self._read(X)
        predicted = self._predict(model, table)
        return regression_score(y, predicted, model.targets.quantiles, sample_weight)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Predict bounds that hold the target for a given share of new rows.

        They are calibrated on held-out errors, so the share holds on average over rows
        like those in `fit`, and for each target alone. They are wider where the noise
        is larger and for rows unlike those in `fit`, and need not be symmetric.

        Parameters
        ----------
        X : {dataframe, array-like} of shape (n_samples, n_features)
            The columns of `fit`.
        coverage : float, default=0.9
            The share, between 0 and 1. n rows give at most (n - 1) / (n + 1).

        Returns
        -------
        bounds : ndarray of shape (n_samples, 2) or (n_samples, n_outputs, 2)
            The lower and the upper bound.
        """
        if not (isinstance(coverage, Real) and 0 < coverage < 1):
            raise ValueError(f"coverage must be between 0 and 1, got {coverage!r}.")
        model, table = self._read(X)
        bounds = partial(model.bounds, coverage=float(coverage))
        return _squeeze(in_blocks(bounds, table, self.n_threads))


def _squeeze(values: np.ndarray) -> np.ndarray:
    """Drop the axis of the targets, if there is only one."""
    return values[:, 0] if values.shape[1] == 1 else values
