"""The public methods that explain a model, the same for all four estimators."""

from typing import Any

import numpy as np


class ExplainingMixin:
    """An estimator gives the two private methods, with an axis for the outputs."""

    def _jacobians(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def _contributions(self, X: Any, baseline: Any) -> np.ndarray:
        raise NotImplementedError

    def input_gradients(self, X: Any) -> np.ndarray:
        """Return the slope of `predict`, or of `predict_proba`, along each column.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            As for `predict`.

        Returns
        -------
        gradients : ndarray of shape (n_samples, [n_outputs,] n_features)
            In the units of the predictions for each unit of a column. A classifier has
            an output for each class. A cell that is not a number gives NaN.
        """
        return _without_lone_output(self._jacobians(X))

    def predict_contributions(self, X: Any, baseline: Any = None) -> np.ndarray:
        """Split each prediction among the columns, by integrated gradients.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            As for `predict`.
        baseline : array-like of shape (n_features,) or (1, n_features), default=None
            The row to compare with. None is the training mean, if the model knows it.

        Returns
        -------
        contributions : ndarray of shape (n_samples, [n_outputs,] n_features + 1)
            Each column's part, and last the prediction at the baseline. They add up to
            the prediction, or for a classifier to each class's probability.
        """
        return _without_lone_output(self._contributions(X, baseline))


def _without_lone_output(by_output: np.ndarray) -> np.ndarray:
    return by_output[:, 0] if by_output.shape[1] == 1 else by_output


def as_row(baseline: Any) -> Any:
    """Give a baseline of one dimension a second. A pandas Series keeps its names."""
    if hasattr(baseline, "iloc") and baseline.ndim == 1:
        return baseline.to_frame().T.infer_objects()
    shape = getattr(baseline, "shape", None)
    if shape is None and isinstance(baseline, list | tuple):
        is_nested = baseline and isinstance(
            baseline[0], list | tuple | dict | np.ndarray
        )
        return baseline if is_nested else [baseline]
    if shape is not None and len(shape) == 1:
        return baseline.reshape(1, -1) if hasattr(baseline, "T") else [list(baseline)]
    return baseline


def check_one_row(n_rows: int) -> None:
    if n_rows != 1:
        raise ValueError(f"baseline must be one row, but it has {n_rows}.")
