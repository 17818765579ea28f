"""Class labels as the numbers that the losses read, and the weights of classes."""

from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight, compute_sample_weight
from sklearn.utils.multiclass import is_multilabel, unique_labels

from sknn._estimators.inputs import check_weights
from sknn._estimators.problem import Problem, Rows


def classes_of(y: np.ndarray) -> np.ndarray:
    """Return the sorted labels, or the column numbers of an indicator matrix."""
    return np.arange(y.shape[1]) if y.ndim == 2 else unique_labels(y)


def encode(y: np.ndarray, classes: np.ndarray, name: str) -> np.ndarray:
    """Return (rows, 1) of class numbers, or (rows, labels) of booleans."""
    if y.ndim == 2:
        if not is_multilabel(y) or 0 < y.min() < y.max():
            raise ValueError(
                f"Multioutput target data is not supported: a 2D {name} must be a "
                "multilabel indicator matrix of 0 and 1."
            )
        if y.shape[1] != len(classes):
            raise ValueError(f"{name} has {y.shape[1]} labels, not {len(classes)}.")
        return y > 0
    try:
        numbers = classes.searchsorted(y)
        is_known = (classes.take(numbers, mode="clip") == y).all()
    except TypeError:
        is_known = False
    if not is_known:
        raise ValueError(
            f"`{name}` has classes not in `self.classes_`. `self.classes_` has "
            f"{classes}, and `{name}` has {unique_labels(y)}."
        )
    return numbers[:, np.newaxis]


def weigh_classes(problem: Problem, class_weight: Any, classes: np.ndarray) -> Problem:
    """Multiply each row's weight by its class's. Training rows define "balanced"."""
    _, y, weights = problem.rows
    if y.shape[1] > 1:
        by_class = None
    elif isinstance(class_weight, str):
        totals = np.bincount(y[:, 0], weights, len(classes))
        by_class = totals.mean() / np.where(totals > 0, totals, np.inf)
    else:
        by_class = compute_class_weight(class_weight, classes=classes, y=classes)

    def weigh(rows: Rows) -> Rows:
        if by_class is None:
            factors = compute_sample_weight(class_weight, rows.y.astype(np.uint8))
        else:
            factors = by_class[rows.y[:, 0]]
        if rows.weights is not None:
            factors = factors * rows.weights
        return rows._replace(
            weights=check_weights(factors, len(factors), "class_weight")
        )

    held_out = problem.held_out and weigh(problem.held_out)
    return problem._replace(rows=weigh(problem.rows), held_out=held_out)
