"""The tabular classifier."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from sknn._estimators.classifier import MLPClassifierXW
from sknn._estimators.inputs import check_targets
from sknn._tabular import base
from sknn._tabular.ensemble.interface import Task


class TabularClassifierXW(ClassifierMixin, base.BaseTabular):
    __doc__ = f"""An ensemble of networks that classifies a raw table, without tuning.

    Its probabilities are calibrated on held-out rows.

    Parameters
    ----------
    {base.PARAMETERS.format(network="MLPClassifierXW")}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    oof_score_ : float
        The accuracy of each fold's networks on its held-out rows.
    {base.ATTRIBUTES}
    """

    _parameter_constraints: ClassVar[dict[str, list]] = base.constraints(
        MLPClassifierXW
    )

    def _make_task(self, y: Any, weights: np.ndarray) -> tuple[np.ndarray, Task]:
        y = check_targets(self, y, len(weights), None, "y")
        if y.ndim != 1:
            raise ValueError(f"y must hold one label a row, but has shape {y.shape}.")
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        if np.ptp(numbers[weights > 0]) == 0:
            raise ValueError(
                "y needs two classes or more with weight, but has 1 class."
            )
        return y, Task(numbers, weights, len(self.classes_), {})

    def _assess(self, found: base.Assessment) -> None:
        is_right = self.classes_[found.expected.argmax(axis=1)] == found.y[found.rows]
        self.oof_score_ = float(np.average(is_right, weights=found.weights[found.rows]))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each class.

        Parameters
        ----------
        X : {dataframe, array-like} of shape (n_samples, n_features)
            The columns of `fit`. New categories and new gaps are fine.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        # The folds' shares add up to 1 only within rounding.
        return self._expected(X).clip(max=1)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the most probable class.

        Parameters
        ----------
        X : {dataframe, array-like} of shape (n_samples, n_features)
            The columns of `fit`.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            Labels.
        """
        chosen = self._expected(X).argmax(axis=1)
        return self.classes_[chosen]
