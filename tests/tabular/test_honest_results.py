"""The scores, probabilities and intervals that a model reports hold on new rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.metrics import r2_score
from sklearn.model_selection import TimeSeriesSplit

from sknn import TabularClassifierXW, TabularRegressorXW


def quick(kind=TabularRegressorXW, **parameters):
    return kind(**{"cv": 3, "budget": 0.5, "random_state": 0} | parameters)


def covered(model, X, y, coverage=0.9):
    low, high = model.predict_interval(X, coverage).T
    return (low <= y) & (y <= high)


def widths(model, X):
    return np.diff(model.predict_interval(X))[:, 0]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_rows_given_twice_inflate_no_score():
    X, y = load_diabetes(return_X_y=True)
    model = TabularRegressorXW(random_state=0)
    model.fit(np.tile(X[:300], (2, 1)), np.tile(y[:300], 2))
    assert model.oof_score_ < 0.55
    assert model.score(X[300:], y[300:]) > 0.45
    assert covered(model, X[300:], y[300:]).mean() > 0.83


def test_a_table_of_few_discrete_columns_is_learned_cell_by_cell(rng):
    X, effects = rng.integers(3, size=(1000, 3)), rng.normal(size=(3, 3, 3))
    y = effects[tuple(X.T)]
    assert quick().fit(X, y).oof_score_ > 0.97
    assert quick(TabularClassifierXW).fit(X, y > 0).oof_score_ > 0.97


def daily_sales(rng, growth):
    days = pd.date_range("2020-01-01", periods=4 * 365)
    years, price = np.arange(len(days)) / 365, rng.normal(size=len(days))
    y = 50 + growth(years) + 4 * np.sin(2 * np.pi * years) + 3 * (days.day_of_week > 4)
    X = pd.DataFrame({"day": days, "price": price})
    y = y - 2 * price + rng.normal(size=len(days))
    return X[:-365], y[:-365], X[-365:], y[-365:]


@pytest.mark.parametrize(
    ("slope", "parameters"),
    [(20, {}), (-8, {}), (20, {"cv": TimeSeriesSplit(4)}), (20, {"loss": "poisson"})],
)
def test_a_steady_trend_is_followed(slope, parameters, rng):
    X, y, X_next, y_next = daily_sales(rng, lambda years: slope * years)
    model = quick(**parameters).fit(X, y)
    assert model.score(X_next, y_next) > 0.85
    assert covered(model, X_next, y_next).mean() > 0.8
    far = model.predict(X_next.assign(day=pd.Timestamp("2200-01-01")))
    assert 0 <= far.min() <= far.max() < 1000


def test_forward_folds_measure_forecasts_and_every_row_is_learned(rng):
    # The level jumps twice, and the second time within the last fold.
    jumps = lambda years: 8 * (years > 1.3) - 14 * (years > 2.6) + 5 * (years > 3.4)  # noqa: E731
    X, y, X_next, y_next = daily_sales(rng, jumps)
    shuffled, forward = (quick(cv=cv).fit(X, y) for cv in (6, TimeSeriesSplit(4)))
    assert_array_equal(forward.predict(X_next), shuffled.predict(X_next))
    assert forward.oof_score_ < 0.5 < 0.9 < shuffled.oof_score_
    assert_array_equal(np.isnan(forward.oof_predictions_), np.arange(1095) < 219)
    assert covered(forward, X_next, y_next).mean() > 0.8


def test_intervals_follow_noise_that_the_prediction_does_not_show(rng):
    X = pd.DataFrame(rng.uniform(-1, 1, (6000, 3))).add_prefix("x")
    X["sensor"] = rng.choice(["old", "new"], 6000)
    noise = (0.15 + 0.1 * X["x1"]) * np.where(X["sensor"] == "old", 3, 1)
    y = 3 * X["x0"] + noise * rng.normal(size=6000)
    model = quick().fit(X[:2500], y[:2500])
    X, y, noise = X[2500:], y[2500:], noise[2500:]
    is_covered = covered(model, X, y)
    for rows in noise < 0.12, noise > 0.45:
        assert is_covered[rows].mean() == pytest.approx(0.9, abs=0.05)
    predicted, std = model.predict(X, return_std=True)
    assert_array_equal(predicted, model.predict(X))
    assert np.median(abs(std / noise - 1)) < 0.15


def test_intervals_widen_for_rows_unlike_the_data(rng):
    X = pd.DataFrame({"x": rng.uniform(-1, 1, 800), "shop": rng.choice([*"abc"], 800)})
    y = X["x"] + 2 * (X["shop"] == "a") + 0.1 * rng.normal(size=800)
    model = quick().fit(X, y)
    usual, near, far, farther = (
        widths(model, X.assign(x=x)).mean() for x in (0.5, 1.01, -2, 5)
    )
    assert near < 1.5 * usual < far / 3 < farther / 6
    assert covered(model, X.assign(x=5), y - X["x"] + 5).all()
    assert widths(model, X.assign(shop="new")).min() > 3 * usual
    assert np.isfinite(widths(model, X.assign(x=np.inf))).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_intervals_of_a_target_that_is_mostly_zero_are_one_sided(sign, rng):
    X = rng.normal(size=(6000, 3))
    happens = rng.random(6000) < 1 / (1 + np.exp(1.8 - X[:, 0]))
    y = sign * happens * rng.gamma(2, np.exp(0.3 * X[:, 1]))
    model = quick().fit(X[:2000], y[:2000])
    nearer = (sign * model.predict_interval(X[2000:])).min(axis=1)
    assert nearer.min() == 0
    assert np.mean(nearer == 0) > 0.95
    assert covered(model, X[2000:], y[2000:]).mean() == pytest.approx(0.9, abs=0.03)


def test_skewed_noise_is_missed_on_both_sides(rng):
    X = rng.normal(size=(6000, 2))
    y = X[:, 0] + rng.exponential(size=6000)
    low, high = quick().fit(X[:2000], y[:2000]).predict_interval(X[2000:]).T
    assert_allclose(
        [np.mean(y[2000:] < low), np.mean(y[2000:] > high)], 0.05, atol=0.035
    )


def test_the_mean_probability_of_a_rare_class_is_its_share(rng):
    X = rng.normal(size=(12_000, 12))
    y = rng.random(12_000) < 1 / (1 + np.exp(4.4 - X[:, 0] - X[:, 1]))
    model = quick(TabularClassifierXW).fit(X[:2000], y[:2000])
    share = y[:2000].mean()
    assert model.oof_predictions_[:, 1].mean() == pytest.approx(share, rel=0.02)
    assert model.predict_proba(X[2000:])[:, 1].mean() == pytest.approx(share, rel=0.08)


def test_the_score_holds_when_most_ids_are_seen_once_or_never(rng):
    ids, effects = rng.integers(2000, size=6000), rng.normal(size=2000)
    X = pd.DataFrame({"id": [f"customer {number}" for number in ids]})
    y = effects[ids] + 0.2 * rng.normal(size=6000)
    model = TabularRegressorXW(random_state=0).fit(X[:1500], y[:1500])
    means = pd.Series(y[:1500]).groupby(ids[:1500]).mean().reindex(ids[1500:]).fillna(0)
    score = model.score(X[1500:], y[1500:])
    assert score > r2_score(y[1500:], means) - 0.01
    assert model.oof_score_ < score + 0.05


def test_one_wild_target_is_left_out_with_a_warning():
    X, y = make_friedman1(1500, 5, noise=0.5, random_state=0)
    spoilt = np.where(np.arange(1000) == 17, 9999, y[:1000])
    with pytest.warns(UserWarning, match=r"9999\.0 in row 17"):
        model = quick().fit(X[:1000], spoilt)
    assert min(model.score(X[1000:], y[1000:]), model.oof_score_) > 0.95
    assert model.oof_predictions_[17] == pytest.approx(y[17], abs=3)
    assert widths(model, X).max() < 10


def test_intervals_reach_the_bulk_of_a_target_whose_extreme_lifts_the_predictions(rng):
    X = rng.normal(size=(4000, 5))
    y = rng.pareto(1.2, 4000)
    y[0] = 30 * y[1:1000].max()
    model = quick(cv=6).fit(X[:1000], y[:1000])
    assert covered(model, X[1000:], y[1000:]).mean() > 0.85


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_heavy_tail_keeps_its_mean(rng):
    X = rng.normal(size=(3000, 3))
    y = rng.lognormal(0.5 * X[:, 0], 1.5)
    assert quick().fit(X, y).predict(X).mean() == pytest.approx(y.mean(), rel=0.06)
