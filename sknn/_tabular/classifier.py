"""The tabular classifier."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from sknn._data.arrays import check_targets, check_weights
from sknn._data.labels import class_weights, classes_of
from sknn._estimators.classifier import MLPClassifierXW
from sknn._sklearn_internals import StrOptions
from sknn._tabular import base
from sknn._tabular.fitting import Classification, Fitted
from sknn._tabular.model import in_blocks
from sknn._tabular.outputs.classes import Classes
from sknn._tabular.rows import Rows, normalize_weights
from sknn._tabular.splits import USUAL_FOLDS, Plan


class TabularClassifierXW(ClassifierMixin, base.BaseTabular):
    __doc__ = f"""An ensemble of networks that classifies a raw table, without tuning.

    Its probabilities are calibrated on held-out rows.

    Parameters
    ----------
    class_weight : dict, "balanced" or None, default=None
        A factor on the weight of each class's rows. The probabilities are then those
        of the weighted rows.
    {base.PARAMETERS.format(network="MLPClassifierXW")}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    oof_predictions_ : ndarray of shape (n_samples, n_classes)
        Each training row's probabilities from the networks that held it out, or NaN if
        none did.
    oof_score_ : float
        The accuracy of `oof_predictions_`.
    {base.ATTRIBUTES}
    """

    _parameter_constraints: ClassVar[dict[str, list]] = {
        **base.constraints(MLPClassifierXW),
        "class_weight": [None, dict, StrOptions({"balanced"})],
    }

    def __init__(
        self,
        *,
        class_weight: Any = None,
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
        y = check_targets(self, y, len(weights), None, "y")
        if y.ndim != 1:
            raise ValueError(f"y must hold one label a row, but has shape {y.shape}.")
        labels = classes_of(y)
        check_classification_targets(y)
        numbers = labels.searchsorted(y)
        rule = self._own_or_networks("class_weight")
        (rule,) = rule if isinstance(rule, list) else [rule]
        factors = class_weights(rule, numbers, weights, labels)
        check_weights(factors, len(labels), "class_weight")
        weighted = weights * factors[numbers]
        if len(np.unique(numbers[weighted > 0])) < 2:
            raise ValueError(
                "y needs two classes or more with weight, but has 1 class."
            )
        is_used = normalize_weights(weighted) > 0
        return base.Response(y, numbers, is_used, Classification(labels, factors))

    def _assess(
        self, fitted: Fitted, data: Rows, plan: Plan, left_out: np.ndarray
    ) -> tuple[None, dict[str, Any]]:
        classes = fitted.predictor.outputs
        assert isinstance(classes, Classes)
        probabilities, rows = fitted.out_of_fold(data.table, left_out)
        is_right = probabilities[rows].argmax(axis=1) == data.y[rows]
        return None, {
            "classes_": classes.labels,
            "oof_predictions_": probabilities,
            "oof_score_": float(np.average(is_right, weights=data.weights[rows])),
        }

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
        model, table = self._read(X)
        return in_blocks(model.predictor.predict, table, self.n_threads)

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
        model, table = self._read(X)
        classes = model.predictor.outputs
        assert isinstance(classes, Classes)
        probabilities = in_blocks(model.predictor.predict, table, self.n_threads)
        return classes.labels[probabilities.argmax(axis=1)]
