"""Folds, the copies that they keep together, and the threads that train them."""

import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold, LeaveOneOut, ShuffleSplit, TimeSeriesSplit

from sknn import TabularRegressorXW
from sknn._tabular.copies import find_copies
from sknn._tabular.reading import Table
from sknn._tabular.rows import Rows
from sknn._tabular.splits import plan_folds
from sknn._tabular.threads import make_workers


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def table(numbers):
    return Table(np.asarray(numbers, float), np.zeros((len(numbers), 0), np.int32))


def plan(cv, X, y, n_repeats=1):
    data = Rows(table(X), y, np.ones(len(y)))
    return plan_folds(cv, n_repeats, data, None, np.random.RandomState(0))


def test_folds_share_out_every_class_and_differ_between_repeats(rng):
    y = rng.permutation(np.repeat([0, 1, 2], [4, 16, 80]))
    folds = plan(4, rng.normal(size=(100, 2)), y, n_repeats=2).folds
    for training, held_out, _ in folds:
        assert_array_equal(np.sort(np.append(training, held_out)), np.arange(100))
        assert_array_equal(np.bincount(y[held_out]), [1, 4, 20])
    assert len({tuple(fold.held_out) for fold in folds}) == 8


ORIGINALS = {
    "all twice": lambda rng: np.tile(np.arange(300), 2),
    "some twice": lambda rng: np.append(np.arange(300), np.arange(40)),
    "bootstrap": lambda rng: rng.integers(300, size=600),
    "oversampled": lambda rng: np.append(np.arange(300), rng.integers(8, size=300)),
}


@pytest.mark.parametrize("has_classes", [False, True])
@pytest.mark.parametrize("way", ORIGINALS)
def test_copies_share_a_fold_despite_gaps_and_row_numbers(way, has_classes, rng):
    originals = rng.permutation(ORIGINALS[way](rng))
    X = np.where(rng.random((300, 6)) < 0.05, np.nan, rng.normal(size=(300, 6)))
    X = np.column_stack([X[originals], np.arange(len(originals))])
    y = rng.integers(2, size=300) if has_classes else rng.normal(size=(300, 1))
    found = plan(5, X, y[originals])
    assert len(set(found.units)) == len(set(originals))
    for training, held_out, _ in found.folds:
        assert not set(originals[training]) & set(originals[held_out])


def test_copies_are_found_among_inputs_that_also_repeat_by_nature(rng):
    X, y = rng.integers(5, size=(400, 3)), rng.normal(size=(400, 1))
    units = find_copies(table(np.tile(X, (2, 1))), np.tile(y, (2, 1)))
    assert_array_equal(units, np.tile(np.arange(400), 2))


def test_one_measured_column_is_enough_to_tell_copies(rng):
    X, y = np.c_[rng.normal(size=300), rng.integers(2, size=300)], np.arange(300) % 2
    units = find_copies(table(np.tile(X, (2, 1))), np.tile(y, 2))
    assert_array_equal(units, np.tile(np.arange(300), 2))


def products(rng, n_products):
    """Columns that all describe one product look as unlikely to recur as a copy."""
    return rng.integers(9, size=(n_products, 8))[rng.integers(n_products, size=1000)]


NATURAL = {
    "few cells": lambda rng: rng.integers(3, size=(1000, 3)),
    "many cells": lambda rng: rng.integers(6, size=(1000, 4)),
    "fractions": lambda rng: rng.integers(6, size=(1000, 4)) / 7,
    "one ID": lambda rng: rng.integers(400, size=(1000, 1)),
    "dummies": lambda rng: np.eye(150)[rng.integers(150, size=1000)],
    "few products": lambda rng: products(rng, 30),
}


@pytest.mark.parametrize("target", ["exact", "counts", "classes"])
@pytest.mark.parametrize("kind", NATURAL)
def test_rows_that_repeat_by_nature_are_no_copies(kind, target, rng):
    X = NATURAL[kind](rng)
    signal = np.sin(X @ rng.normal(size=(X.shape[1], 1)))
    y = {
        "exact": signal,
        "counts": rng.poisson(np.exp(signal)),
        "classes": (rng.normal(signal)[:, 0] > 0).astype(int),
    }[target]
    assert len(set(find_copies(table(X), y))) > 970


def test_a_product_that_sells_with_varying_results_is_no_copy(rng):
    assert (
        len(set(find_copies(table(products(rng, 300)), rng.integers(2, size=1000))))
        == 1000
    )


@pytest.mark.parametrize(
    ("splitter", "walks_forward"),
    [
        (TimeSeriesSplit(3), True),
        (TimeSeriesSplit(3, test_size=5, max_train_size=20, gap=2), True),
        (KFold(3), False),
        (ShuffleSplit(3, random_state=0), False),
        (ShuffleSplit(1, random_state=0), False),
    ],
)
def test_only_forward_splits_become_backtests(splitter, walks_forward, rng):
    X = rng.normal(size=(100, 2))
    splits = list(splitter.split(X))
    folds, backtests, _ = plan(splits, X, X)
    assert bool(backtests) == walks_forward
    for given, used in zip(splits, backtests or folds, strict=True):
        assert_array_equal(used[0], given[0])
        assert_array_equal(used[1], given[1])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"cv": 10**6}, "more folds than X has rows, 2000"),
        ({"cv": 1500}, "1,500 folds"),
        ({"cv": LeaveOneOut()}, "2,000 folds"),
        ({"n_repeats": 10**6}, "6,000,000 folds"),
    ],
)
def test_too_many_folds_are_refused(parameters, message):
    X = np.arange(2000.0)[:, np.newaxis]
    with pytest.raises(ValueError, match=message):
        TabularRegressorXW(**parameters).fit(X, X[:, 0])


def test_an_error_in_one_task_stops_those_under_way_and_cancels_the_rest():
    workers, started = make_workers(2), []

    def task(item):
        started.append(item)
        if item == 1:
            raise ZeroDivisionError
        workers.stop.wait()
        time.sleep(0.01)

    with pytest.raises(ZeroDivisionError):
        workers.map(task, range(100))
    assert len(started) < 100
