"""The parts of the tabular estimators, each against an independent oracle."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sknn._tabular import intervals
from sknn._tabular.splits import make_folds
from sknn._tabular.threads import side_by_side


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_an_interval_is_the_conformal_rank_of_the_residuals():
    calibration = intervals.calibrate(np.zeros(20), -np.arange(1.0, 21), np.ones(20), 1)
    # The residual of rank ceil(coverage * 21), or the largest.
    for coverage, expected in (0.5, 11), (0.9, 19), (0.99, 20):
        assert_allclose(
            intervals.half_widths(calibration, np.zeros(1), coverage), expected
        )


def test_residuals_of_a_common_target_value_are_not_narrowed(rng):
    y = np.where(np.arange(1000) % 20, 0, rng.uniform(1, 2, 1000))
    predicted = rng.uniform(0.01, 0.011, 1000)
    calibration = intervals.calibrate(predicted, y, np.ones(1000), 0.5)
    widths = intervals.half_widths(calibration, predicted, 0.9)
    assert np.mean(abs(y - predicted) <= widths) == pytest.approx(0.9, abs=0.01)


def test_one_heavy_row_does_not_set_the_intervals():
    y, weights = np.arange(1.0, 201), np.append(1e6, np.ones(199))
    calibration = intervals.calibrate(np.zeros(200), y, weights, 1)
    assert_allclose(intervals.half_widths(calibration, np.zeros(1), 0.9), 200)


def test_narrowing_matches_the_error_of_an_average_of_folds(rng):
    errors = rng.normal(size=(20_000, 2)) + rng.normal(size=(6, 20_000, 2)) * [2, 0]
    is_seen = np.arange(20_000) % 6 != np.arange(6)[:, np.newaxis]
    scatters = intervals.scatter(errors, is_seen, np.ones(20_000))
    sizes = abs(errors[0]).mean(axis=0)
    factors = intervals.narrowing(scatters, sizes, np.full(6, 1 / 6), 10**9)
    assert_allclose(
        factors, errors.mean(axis=0).std(axis=0) / errors[0].std(axis=0), atol=0.02
    )


def test_folds_share_out_every_class_and_differ_between_repeats(rng):
    y = rng.permutation(np.repeat([0, 1, 2], [4, 16, 80]))
    folds = make_folds(4, 2, (y, y, None), y, np.ones(100), np.random.RandomState(0))
    for training, held_out, _ in folds:
        assert_array_equal(np.sort(np.append(training, held_out)), np.arange(100))
        assert_array_equal(np.bincount(y[held_out]), [1, 4, 20])
    assert len({tuple(fold.held_out) for fold in folds}) == 8


def test_an_error_in_one_task_ends_the_others():
    def task(item):
        while item != "bad":
            pass
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        side_by_side(task, ["endless", "bad", "endless"], 2)
