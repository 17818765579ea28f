"""Cuts the rows into folds."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from sknn._tabular.ensemble.interface import Fold

SEEDS = 2**31 - 1


def make_folds(
    cv: Any,
    n_repeats: int,
    data: tuple[Any, np.ndarray, Any],
    strata: np.ndarray,
    weights: np.ndarray,
    generator: np.random.RandomState,
) -> list[Fold]:
    """Split `data`, which is X, y and groups. Rows of no weight are in no fold."""
    counts, folds = weights > 0, []
    if not isinstance(cv, Integral):
        cv = list(check_cv(cv).split(*data))
        if not cv:
            raise ValueError("cv gave no splits. A generator serves for one fit only.")
    for _ in range(n_repeats):
        splits = cv
        if isinstance(cv, Integral):
            splits = _own_splits(int(cv), strata, data[2], counts, generator)
        for split in splits:
            training, held_out = (np.arange(len(counts))[rows] for rows in split)
            training, held_out = training[counts[training]], held_out[counts[held_out]]
            if len(training) and len(held_out):
                folds.append(Fold(training, held_out, generator.randint(SEEDS)))
    if not folds:
        raise ValueError(
            "No fold has both rows to train on and rows to hold out. That takes more "
            f"than 1 sample, and more than 1 group, with weight; X has {counts.sum()}."
        )
    return folds


def _own_splits(
    n_folds: int,
    strata: np.ndarray,
    groups: Any,
    counts: np.ndarray,
    generator: np.random.RandomState,
) -> Iterable[tuple[np.ndarray, np.ndarray]]:
    """Deal out rows in order of their targets, or groups in order of their sizes.

    Unlike StratifiedKFold, this suits real targets and classes of any rarity.
    """
    rows = np.flatnonzero(counts)
    units, keys = np.arange(len(rows)), strata[rows]
    if groups is not None:
        _, units, keys = np.unique(
            groups[rows], return_inverse=True, return_counts=True
        )
    order = np.lexsort([generator.random_sample(len(keys)), keys])
    hands = generator.random_sample((-(-len(keys) // n_folds), n_folds)).argsort(axis=1)
    numbers = hands.ravel()[order.argsort()][units]
    return [(rows[numbers != fold], rows[numbers == fold]) for fold in range(n_folds)]
