"""Trends, wild values, calibration and intervals, each against a known truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from sknn._tabular.outputs import bins, calibration
from sknn._tabular.outputs.classes import Classes, fit_factors
from sknn._tabular.outputs.intervals import Scores
from sknn._tabular.outputs.noise import NoiseFitter, sizes_at
from sknn._tabular.outputs.targets import find_wild
from sknn._tabular.outputs.trends import find_trend
from sknn._tabular.reading import Table
from sknn._tabular.rows import Rows


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def table(*columns, codes=()):
    codes = np.array(codes, np.int32).reshape(-1, len(columns[0])).T
    return Table(np.column_stack(columns).astype(float), codes)


def test_bins_are_even_and_keep_repeated_values_and_gaps_apart():
    found = bins.cut(np.array([0] * 6 + [1, 2, 3, 4, 5, 6, np.nan]), 4)
    assert_array_equal(found.of_rows, [0] * 6 + [1, 1, 1, 2, 2, 2, 3])
    assert_array_equal(found.knots, [0, 2, 5])


def trend_of(y, days, *others, codes=()):
    columns = table(days, days % 7, days % 365, *others, codes=codes)
    return find_trend(Rows(columns, y[:, np.newaxis], np.ones(len(y))), [0], False)


@pytest.mark.parametrize("n_days", [200, 365, 730, 1500])
def test_a_trend_is_found_beside_seasons_and_a_row_number(n_days, rng):
    days = np.arange(n_days)
    season = 5 * np.sin(days / 365 * 2 * np.pi) * (n_days > 365)
    y = 0.03 * days + season + 3 * (days % 7 > 4) + 0.5 * rng.normal(size=n_days)
    assert_allclose(trend_of(y, days, days + 1).slope / n_days, 0.03, rtol=0.05)


def test_a_dozen_yearly_rows_show_a_clear_trend(rng):
    days = np.arange(12) * 365
    assert_allclose(
        trend_of(days + 30 * rng.normal(size=12), days).slope, 4015, rtol=0.03
    )


def test_a_drifting_input_keeps_its_share_of_the_trend(rng):
    days = np.arange(1500)
    price = days / 1000 + rng.normal(size=1500)
    y = 5 * price + 0.01 * days + 0.1 * rng.normal(size=1500)
    assert_allclose(trend_of(y, days, price).slope / 1500, 0.01, rtol=0.05)


def test_shops_of_all_sizes_can_grow_in_proportion(rng):
    days, shops = np.repeat(np.arange(400), 4), np.tile([1, 2, 3, 4], 400)
    y = shops**3 * (1 + 0.5 * (days / 400 - 0.5)) + 0.1 * rng.normal(size=1600)
    trend = trend_of(y, days, codes=[shops])
    assert_allclose([trend.slope[0], trend.rate[0]], [0, 0.5], atol=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_seasons_that_grow_with_the_trend_do_not_hide_it(seed):
    days, noise = np.arange(1095), np.random.default_rng(seed).normal(size=1095)
    y = (30 + 4 * np.sin(days / 365 * 2 * np.pi) + 2 * noise) * (1 + days / 1000)
    assert_allclose(trend_of(y, days).rate, 1.094 / 1.547, rtol=0.05)


SHAPES = {
    "noise": lambda share: 0 * share,
    "early step": lambda share: 5.0 * (share > 0.3),
    "late step": lambda share: 5.0 * (share > 0.75),
    "levels off": lambda share: 10 * np.minimum(share, 0.6),
    "turns": lambda share: -10 * abs(share - 0.8),
    "one wave": lambda share: 5 * np.sin(2 * np.pi * share),
}


@pytest.mark.parametrize("n_days", [365, 1100])
@pytest.mark.parametrize("shape", SHAPES)
def test_what_is_not_steady_is_no_trend(shape, n_days, rng):
    days = np.arange(n_days)
    assert (
        trend_of(SHAPES[shape](days / n_days) + rng.normal(size=n_days), days) is None
    )


@pytest.mark.parametrize("n_rows", [100, 3000])
@pytest.mark.parametrize("wild", [[9999], [-9999], [1e300], [9999, -999]])
def test_wild_values_are_found(wild, n_rows, rng):
    wild = wild[: n_rows // 100]
    y = np.append(wild, rng.normal(15, 5, n_rows))
    assert_array_equal(np.flatnonzero(find_wild(y)), range(len(wild)))


def test_a_wild_value_is_found_beside_a_skewed_but_bounded_target(rng):
    y = np.append(9999, 30 * rng.uniform(size=300) ** 8)
    assert_array_equal(np.flatnonzero(find_wild(y)), [0])


TAILS = {
    "lognormal": lambda rng, n: rng.lognormal(0, 2, n),
    "pareto": lambda rng, n: rng.pareto(1.2, n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "claims": lambda rng, n: (rng.random(n) < 0.05) * rng.lognormal(7, 1.5, n),
    "mixture": lambda rng, n: rng.gamma(4, np.where(rng.random(n) < 0.01, 500, 1)),
    "rare events": lambda rng, n: 1.0 * (rng.random(n) < 0.002),
    "counts": lambda rng, n: rng.poisson(0.1, n),
}


@pytest.mark.parametrize("tail", TAILS)
def test_heavy_tails_keep_their_extremes(tail, rng):
    assert sum(find_wild(TAILS[tail](rng, 1500)).any() for _ in range(200)) <= 2


def test_class_factors_undo_a_shift_of_the_odds(rng):
    logits = rng.normal(size=(20_000, 3)) - [0, 2, 4]
    y = rng.multinomial(1, softmax(logits, axis=1)).argmax(axis=1)
    shifted, weights = softmax(logits + np.log([1, 2, 3]), axis=1), np.ones(20_000)
    factors = fit_factors(shifted, y, weights)
    assert_allclose(factors[0] / factors, [1, 2, 3], rtol=0.1)
    corrected = Classes(np.arange(3), factors).predictions(shifted, None)
    assert_allclose(corrected.sum(axis=0), np.bincount(y), atol=1)


def test_noise_curves_find_a_product_of_effects_among_idle_columns(rng):
    X, level = rng.uniform(size=(30, 6000)), rng.integers(1, 4, 6000)
    X[1, rng.random(6000) < 0.2] = np.nan
    sizes = (1 + 4 * X[0]) * np.where(np.isnan(X[1]), 3, 1) * level
    columns, rows = table(*X, codes=[level]), np.arange(6000)
    fitter = NoiseFitter(columns, np.ones(6000), rows)
    curves = fitter.fit(X[2], sizes * rng.normal(size=6000))
    assert {curve.column for curve in curves} == {1, 2, 31}
    assert np.log(sizes_at(curves, X[2], columns) / sizes).std() < 0.1


def test_rows_that_err_together_do_not_pass_for_a_pattern(rng):
    units = np.repeat(np.arange(100), 20)
    X, errors = rng.normal(size=(10, 100))[:, units], rng.normal(size=100)[units]
    assert not NoiseFitter(table(*X), np.ones(2000), units).fit(X[0], errors)


def test_margins_are_the_conformal_ranks_of_signed_scores():
    scores = Scores(np.arange(-9.0, 30), np.ones(39), 39)
    # Of 40 places, 2 lie beyond each bound at 90%. No bound passes the extremes.
    below, above = scores.margins(np.array([0.5, 0.9, 0.999]), 0.5)
    assert_allclose([below, above], [[0, 8, 9], [20, 28, 29]], atol=1e-9)


def test_one_heavy_row_does_not_set_the_margins():
    scores = Scores(
        np.append(0.0, np.arange(-99, 100)), np.append(1e6, np.ones(199)), 1
    )
    assert_allclose(scores.margins(0.9, 0.5), 99)


def test_narrowing_matches_the_error_of_an_average_of_folds(rng):
    errors = rng.normal(size=(20_000, 2)) + rng.normal(size=(6, 20_000, 2)) * [2, 0]
    is_seen, shares = np.arange(20_000) % 6 != np.c_[:6], np.full(6, 1 / 6)
    probe = calibration.Probe(
        None, 0 * errors[0], np.ones(20_000), errors, is_seen, shares
    )
    # New rows' errors are larger throughout.
    factors = calibration.narrowing(probe, 1.5 * abs(errors[0]).mean(axis=0))
    assert_allclose(
        factors, errors.mean(axis=0).std(axis=0) / errors[0].std(axis=0), atol=0.02
    )
