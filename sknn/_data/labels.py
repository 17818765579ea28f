"""Class labels as the numbers that the losses read, and the weights of classes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import is_multilabel, unique_labels

from sknn._data.arrays import check_weights
from sknn._data.rows import Rows


def classes_of(y: np.ndarray) -> np.ndarray:
    """Return the sorted labels, or the column numbers of an indicator matrix."""
    if y.ndim == 2:
        return np.arange(y.shape[1])
    if y.dtype.kind in "iub":
        return np.unique(y)
    try:
        return unique_labels(y)
    except TypeError as error:
        raise ValueError(
            f"Labels must be text or numbers of one type, with none missing ({error})."
        ) from error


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
        is_known = np.count_nonzero(classes.take(numbers, mode="clip") == y) == len(y)
    except TypeError:
        is_known = False
    if not is_known:
        raise ValueError(
            f"`{name}` has classes not in `self.classes_`. `self.classes_` has "
            f"{classes}, and `{name}` has {np.unique(y.astype(str))}."
        )
    return numbers[:, np.newaxis]


def class_weights(
    rule: Any, numbers: np.ndarray, weights: np.ndarray | None, classes: np.ndarray
) -> np.ndarray:
    if rule != "balanced":
        return compute_class_weight(rule, classes=classes, y=classes)
    totals = np.bincount(numbers, weights, len(classes))
    is_present = totals > 0
    return totals.sum() / np.where(is_present, is_present.sum() * totals, np.inf)


def class_weigher(
    training: Rows, class_weight: Any, classes: np.ndarray
) -> Callable[[Rows], Rows]:
    """Return a function that multiplies each row's weight by its class's.

    The training rows define "balanced".
    """
    _, y, weights = training
    n_columns, is_listed = y.shape[1], isinstance(class_weight, list)
    classes = np.arange(2) if n_columns > 1 else classes
    rules = class_weight if is_listed else [class_weight] * n_columns
    if len(rules) != n_columns or (n_columns > 1 and isinstance(class_weight, dict)):
        raise ValueError(
            f"class_weight needs one dict for each of the {n_columns} column(s) of y."
        )
    by_column = [
        class_weights(rule, column, weights, classes)
        for rule, column in zip(rules, y.T, strict=True)
    ]

    def weigh(rows: Rows) -> Rows:
        factors = np.ones(len(rows.y)) if rows.weights is None else rows.weights
        for by_class, column in zip(by_column, rows.y.T, strict=True):
            factors = factors * by_class[column.astype(np.intp, copy=False)]
        return rows._replace(
            weights=check_weights(factors, len(factors), "class_weight")
        )

    return weigh
