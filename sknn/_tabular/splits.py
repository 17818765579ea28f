"""Cuts the rows into folds."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import check_cv

from sknn._tabular.copies import find_copies
from sknn._tabular.ensemble.interface import Fold
from sknn._tabular.rows import Rows, sample

USUAL_FOLDS = 6
# Every fold keeps its row numbers and its networks, and far fewer are as accurate.
MOST_FOLDS = 1000
# Enough to measure the mean size of a backtest's errors within a few percent.
LATER_ROWS = 2000
SEEDS = 2**31 - 1

Split = tuple[np.ndarray, np.ndarray]


class Backtest(NamedTuple):
    """A model of the `past` rows alone, and the `future` rows that it forecasts."""

    past: np.ndarray
    future: np.ndarray
    later: np.ndarray
    """A sample of its own future and of those of the backtests after it."""
    fold: Fold
    """Of positions in `past`."""


class Plan(NamedTuple):
    folds: list[Fold]
    """Those of the ensemble that predicts."""
    backtests: list[Backtest]
    """If there are any, they measure the errors, in place of the folds."""
    units: np.ndarray
    """A number for each row, which the rows of a group, or its copies, share."""


def check_fold_count(cv: Any, n_repeats: int, X: Any, y: Any, groups: Any) -> None:
    """Refuse more folds than can be of use, before they take time and memory."""
    if isinstance(cv, Integral):
        n_splits = int(cv)
        if n_splits > max(len(y), USUAL_FOLDS):
            raise ValueError(f"cv={cv} asks for more folds than X has rows, {len(y)}.")
    else:
        n_splits = cv.get_n_splits(X, y, groups) if hasattr(cv, "get_n_splits") else 1
    if (n_folds := n_splits * int(n_repeats)) > MOST_FOLDS:
        raise ValueError(
            f"cv and n_repeats ask for {n_folds:,} folds, and each trains networks of "
            f"its own. The most is {MOST_FOLDS:,}."
        )


def given_splits(cv: Any, X: Any, y: Any, groups: Any) -> list[Split]:
    """Return the row numbers that a splitter or an iterable gives."""
    rows = np.arange(len(y))
    splits = [(rows[a], rows[b]) for a, b in check_cv(cv).split(X, y, groups)]
    if not splits:
        raise ValueError("cv gave no splits. A generator serves for one fit only.")
    return splits


def plan_folds(
    cv: int | list[Split],
    n_repeats: int,
    data: Rows,
    groups: np.ndarray | None,
    generator: np.random.RandomState,
) -> Plan:
    """Rows of no weight are in no fold."""
    counts = data.weights > 0
    rows, units = np.flatnonzero(counts), np.zeros(len(counts), np.intp)
    if groups is None:
        units[rows] = find_copies(data.table.take(rows), data.y[rows])
    else:
        units[rows] = _number_groups(groups[rows])
    # A group holds all kinds of target, so its size is what there is to balance.
    keys = data.y.reshape(len(counts), -1)[:, 0]
    keys = keys if groups is None else np.bincount(units[rows])[units]

    def deal(rows: np.ndarray, n_folds: int) -> list[Split]:
        return _usable(_deal(units[rows], keys[rows], n_folds, generator))

    def backtest(number: int) -> Backtest:
        past, future = forward[number]
        later = np.setdiff1d(np.concatenate([b for _, b in forward[number:]]), past)
        everything = np.arange(len(past))
        split, *_ = deal(past, USUAL_FOLDS) or [(everything, everything)]
        fold = Fold(*split, generator.randint(SEEDS))
        return Backtest(
            past, future, sample(np.union1d(future, later), LATER_ROWS), fold
        )

    n_folds, given = (USUAL_FOLDS, cv) if isinstance(cv, list) else (cv, [])
    given = _usable([(a[counts[a]], b[counts[b]]) for a, b in given])
    forward = given if _walks_forward(given, len(counts)) else []
    folds = []
    for _ in range(n_repeats):
        splits = given
        if forward or not isinstance(cv, list):
            splits = [(rows[a], rows[b]) for a, b in deal(rows, n_folds)]
        folds += [Fold(*split, generator.randint(SEEDS)) for split in splits]
    if not folds:
        raise ValueError(
            "No fold has both rows to train on and rows to hold out. That takes more "
            f"than 1 sample, and more than 1 group, with weight; X has {len(rows)}."
        )
    return Plan(folds, list(map(backtest, range(len(forward)))), units)


def _number_groups(groups: np.ndarray) -> np.ndarray:
    try:
        return np.unique(groups, return_inverse=True)[1]
    except TypeError as error:
        raise ValueError(
            f"groups must be text or numbers of one type, with none missing ({error})."
        ) from error


def _usable(splits: list[Split]) -> list[Split]:
    return [split for split in splits if all(map(len, split))]


def _walks_forward(splits: list[Split], n_rows: int) -> bool:
    """Tell whether, as in a time series, one of several folds is never trained on."""
    is_trained = np.zeros(n_rows, bool)
    for training, _ in splits:
        is_trained[training] = True
    return len(splits) > 1 and any(not is_trained[rows].any() for _, rows in splits)


def _deal(
    units: np.ndarray, keys: np.ndarray, n_folds: int, generator: np.random.RandomState
) -> list[Split]:
    """Deal out whole units in the order of their keys, so that folds are alike.

    Unlike StratifiedKFold, this suits real targets and classes of any rarity.
    """
    _, firsts, units = np.unique(units, return_index=True, return_inverse=True)
    n_units = len(firsts)
    order = np.lexsort([generator.random_sample(n_units), keys[firsts]])
    hands = generator.random_sample((-(-n_units // n_folds), n_folds)).argsort(axis=1)
    numbers = hands.ravel()[order.argsort()][units]
    return [
        (np.flatnonzero(numbers != fold), np.flatnonzero(numbers == fold))
        for fold in range(n_folds)
    ]
