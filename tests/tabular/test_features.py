"""The inputs of the networks, each kind against an independent oracle."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sknn._tabular.features import encoding, means
from sknn._tabular.features.columns import Column
from sknn._tabular.features.design import Design, Designer
from sknn._tabular.reading import Table


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_spread_is_the_interquartile_range_of_normal_values_despite_outliers(rng):
    values = np.append(rng.normal(1e9, 2, 20_000), [1e50, np.nan])
    centre, spread = Column(values).centre_and_spread()
    assert centre == pytest.approx(1e9, abs=0.1)
    assert spread == pytest.approx(2 * 1.349, rel=0.05)


@pytest.mark.parametrize(("n_cells", "noise"), [(20_000, 0.5), (2000, 1.2)])
def test_the_prior_is_the_variance_within_cells_over_that_between(n_cells, noise, rng):
    cells, weights = rng.integers(n_cells, size=20_000), rng.uniform(0.5, 1.5, 20_000)
    values = rng.normal(size=(n_cells, 1))[cells] + rng.normal(0, noise, (20_000, 1))
    evidence = means.weigh_cells(cells, values - values.mean(), weights)
    assert evidence.prior_rows == pytest.approx(noise**2, rel=0.2)
    assert evidence.z > 10


def test_cells_that_mean_nothing_score_as_standard_normal_noise(rng):
    cells, weights = rng.integers(300, size=1000), rng.exponential(size=1000)
    noises = rng.standard_t(5, (300, 1000, 1))
    scores = np.array([means.weigh_cells(cells, one, weights).z for one in noises])
    assert 0.005 < np.mean(scores > 1.645) < 0.1


def test_cross_fitted_means_are_weighted_and_leave_out_a_rows_own_part(rng):
    cells, parts = rng.integers(30, size=200), rng.integers(4, size=200)
    values, weights = rng.normal(size=(200, 2)), rng.uniform(0, 2, 200)
    counts = (cells[:, None] == cells) * (parts[:, None] != parts) * weights
    expected = counts @ values / (counts.sum(axis=1, keepdims=True) + 1.5)
    found = means.cross_fitted_means(cells, values, weights, 1.5, parts)
    assert_allclose(found, expected, atol=1e-6)


@pytest.fixture
def designed(rng):
    """A table whose target depends on levels, a pair of them, and a number as an ID."""
    numbers = np.column_stack([rng.integers(60, size=2000), rng.normal(size=2000)])
    codes = rng.integers(1, [40, 40, 4], (2000, 3))
    y = rng.normal(size=(40, 40))[codes[:, 0], codes[:, 1]] + np.sin(codes[:, 0])
    y = (y + rng.normal(size=60)[numbers[:, 0].astype(int)])[:, None]
    numbers[::9, 1] = np.nan

    def design(y):
        designer = Designer(Table(numbers, codes), y, np.ones(2000))
        parts = [designer.scaled(2.0), *designer.ramps([5, 8], 0.5)]
        parts += designer.categorical + designer.residual_means(y)
        return Design(designer, parts, np.ones(5, bool))

    return Table(numbers, codes), y, design


def test_stored_pair_means_are_group_means_and_0_for_new_pairs(designed):
    table, y, design = designed
    (group,) = (g for g in design(y).encoding.groups if type(g) is encoding.PairMeans)
    groups = pd.Series(y[:, 0] - y.mean()).groupby([*table.codes[:, :2].T])
    sums, counts = groups.transform("sum"), groups.transform("size")
    found = group.inputs(table, None)[:, 0]
    prior = np.median(sums / found - counts)
    assert_allclose(found, sums / (counts + prior), rtol=1e-4)
    new = Table(table.numbers[:3], np.array([[0, 1, 1], [1, 0, 1], [99, 99, 1]]))
    assert not group.inputs(new, None).any()


def test_a_stored_encoding_has_every_kind_and_knows_each_inputs_column(designed):
    table, y, design = designed
    made = design(y).encoding
    stored = encoding.Encoding.from_state(made.state())
    assert set(map(type, stored.groups)) == set(encoding.KINDS.values())
    inputs = stored.encode(table)
    assert_array_equal(inputs, made.encode(table))
    for column, changed in {
        0: table._replace(numbers=table.numbers * [-1, 1]),
        1: table._replace(numbers=table.numbers * [1, np.nan]),
        4: table._replace(codes=table.codes * [1, 1, 0]),
    }.items():
        moved = (stored.encode(changed) != inputs).any(axis=0)
        assert_array_equal(moved, stored.owners() == column)


def test_a_folds_inputs_do_not_depend_on_its_held_out_targets(designed):
    _, y, design = designed
    rows, gains = np.arange(2000), np.ones(5)
    shared = design(y)
    before = shared.for_fold(rows, 1500, gains, np.random.RandomState(0))
    y[1500:] = 99
    after = shared.for_fold(rows, 1500, gains, np.random.RandomState(0))
    assert_array_equal(after.values, before.values)
    y[:1500] *= -1
    flipped = shared.for_fold(rows, 1500, gains, np.random.RandomState(0))
    assert (flipped.values != before.values).any()


def test_extreme_numbers_give_bounded_inputs():
    numbers = np.arange(100.0)[:, None] * 1e-300
    table = Table(numbers, np.zeros((100, 0), int))
    designer = Designer(table, np.ones((100, 1)), np.ones(100))
    parts = [designer.scaled(2.0), *designer.ramps([4], 1.0)]
    far = table.take([0, 1])._replace(numbers=np.array([[-1e100], [1e100]]))
    inputs = Design(designer, parts, np.ones(1, bool)).encoding.encode(far)
    assert_allclose(inputs, [[-2, 0, 0, 0, 0], [2, 1, 1, 1, 1]])
