"""What the tabular estimators learn, and how they behave as estimators."""

import _thread
import threading
import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.metrics import d2_pinball_score, log_loss, r2_score
from sklearn.model_selection import GroupKFold, PredefinedSplit
from sklearn.neural_network import MLPRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

from sknn import (
    MLPClassifierXW,
    MLPRegressorXW,
    TabularClassifierXW,
    TabularRegressorXW,
)
from sknn._tabular import base
from sknn._tabular import model as tabular_model

KINDS = [TabularRegressorXW, TabularClassifierXW]


def quick(kind=TabularRegressorXW, **parameters):
    return kind(**{"cv": 2, "budget": 0.3, "random_state": 0} | parameters)


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def small():
    X, y = make_friedman1(200, 5, random_state=0)
    return X, (y // 8).astype(int)


@parametrize_with_checks(
    [quick(kind, budget=0.15) for kind in KINDS],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": (
            "Repeated rows fall into other folds and minibatches than weighted ones."
        )
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def smooth_among_noise(rng, n_rows):
    X = rng.uniform(-1, 1, (n_rows, 30))
    return X, np.sin(3 * X[:, 0]) * X[:, 1] + X[:, 2] ** 2


def steps_in_heavy_tails(rng, n_rows):
    X = rng.standard_cauchy((n_rows, 4))
    return X, 2.0 * (X[:, 0] > 0.3) + (X[:, 1] > -1) * (X[:, 2] < 2)


def many_levels(rng, n_rows):
    x, level = rng.normal(size=n_rows), rng.integers(120, size=n_rows)
    X = pd.DataFrame({"x": x, "shop": [f"shop {number}" for number in level]})
    return X, 2 * x + rng.normal(size=120)[level]


def weekends(rng, n_rows):
    times = pd.to_datetime(rng.integers(1e9, 1.1e9, n_rows), unit="s")
    y = (times.day_of_week >= 5) + np.sin(times.hour.to_numpy() / 4)
    return pd.DataFrame({"time": times}), y


def telling_gaps_and_sentinels(rng, n_rows):
    x, chance = rng.normal(size=(2, n_rows)), rng.random((2, n_rows))
    X = np.where(chance < 0.1, [[np.nan], [-9999]], x)
    return X.T, np.where(chance < 0.1, 2, x).sum(axis=0)


@pytest.mark.parametrize(
    "make",
    [
        smooth_among_noise,
        steps_in_heavy_tails,
        many_levels,
        weekends,
        telling_gaps_and_sentinels,
    ],
)
def test_hard_tables_are_learned(make, rng):
    X, y = make(rng, 3000)
    model = quick(cv=3, budget=1).fit(X[:2000], y[:2000])
    score = model.score(X[2000:], y[2000:])
    assert score > 0.97
    assert model.oof_score_ == pytest.approx(score, abs=0.03)


def test_a_few_columns_are_found_among_more_columns_than_rows(rng):
    X = rng.normal(size=(600, 800))
    y = X[:, 0] - X[:, 1]
    assert quick(budget=1).fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.9


def test_pure_noise_leaks_into_no_score(rng):
    X = pd.DataFrame(rng.normal(size=(900, 3))).add_prefix("x")
    X["level"] = pd.Categorical(rng.integers(300, size=900))
    model = quick(budget=1).fit(X, rng.normal(size=900))
    assert abs(model.oof_score_) < 0.04


def test_units_do_not_matter(small):
    X, y = small
    scaled = quick().fit(X * 2.0**-200, y * 2.0**300).predict(X * 2.0**-200)
    assert_allclose(scaled / 2.0**300, quick().fit(X, y).predict(X))


def test_several_targets_each_have_their_scale_and_intervals(rng):
    X = rng.normal(size=(2000, 2))
    y = (X + 0.1 * rng.normal(size=X.shape)) * [1e-6, 1e3] + [0, 1e12]
    model = quick().fit(X[:1000], np.column_stack([y[:1000], np.full(1000, 7)]))
    predicted, bounds = model.predict(X[1000:]), model.predict_interval(X[1000:])
    assert min(r2_score(y[1000:], predicted[:, :2], multioutput="raw_values")) > 0.97
    assert_array_equal(predicted[:, 2], 7)
    covered = (bounds[:, :2, 0] <= y[1000:]) & (y[1000:] <= bounds[:, :2, 1])
    assert_allclose(covered.mean(axis=0), 0.9, atol=0.04)


def test_intervals_cover_where_noise_is_small_and_where_it_is_large(rng):
    x = rng.uniform(1, 10, 8000)
    X, y = x[:, np.newaxis], x * (1 + 0.1 * rng.normal(size=len(x)))
    model = quick().fit(X[:3000], y[:3000])
    for coverage in 0.5, 0.9:
        low, high = model.predict_interval(X[3000:], coverage).T
        covered = (low <= y[3000:]) & (y[3000:] <= high)
        for rows in x[3000:] < 4, x[3000:] > 7:
            assert covered[rows].mean() == pytest.approx(coverage, abs=0.05)
    for coverage in 0, 1, 90, np.nan, "0.9":
        with pytest.raises(ValueError, match="coverage must be between 0 and 1"):
            model.predict_interval(X, coverage)


def test_probabilities_are_close_to_the_true_ones(rng):
    X = rng.normal(size=(6000, 4))
    chance = 1 / (1 + np.exp(3 - 1.5 * X[:, 0]))
    y = np.where(rng.random(6000) < chance, "rare", "common")
    model = quick(TabularClassifierXW, budget=1).fit(X[:2000], y[:2000])
    best = log_loss(y[2000:], chance[2000:])
    assert log_loss(y[2000:], model.predict_proba(X[2000:])) < 1.05 * best
    assert model.oof_score_ == pytest.approx(model.score(X[2000:], y[2000:]), abs=0.02)


def test_a_class_of_one_row_keeps_its_column(small):
    X, y = small
    model = quick(TabularClassifierXW).fit(X, np.append(y[:-1], -5))
    assert_array_equal(model.classes_, [-5, *np.unique(y)])
    assert model.predict_proba(X)[:, 0].mean() < 0.05
    assert model.score(X, y) > 0.7


@pytest.mark.parametrize("kind", KINDS)
def test_weights_settle_conflicts(kind, rng):
    X, y = rng.normal(size=(400, 1)), np.arange(400) % 2
    weights = np.where(y, 9e-9, 1e-9)
    predicted = outputs(quick(kind).fit(X, y, weights), X).reshape(400, -1)
    assert predicted[:, -1].mean() == pytest.approx(0.9, abs=0.05)


def test_rows_of_no_weight_are_as_if_absent(small):
    X, y = small
    weights, wild = np.arange(len(y)) % 4 > 0, np.full(len(y), 1e30)
    model = quick().fit(
        np.where(weights, X.T, wild).T, np.where(weights, y, wild), weights
    )
    assert_array_equal(model.predict(X), quick().fit(X[weights], y[weights]).predict(X))


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_groups_keep_the_score_honest(cv, rng):
    groups = np.repeat(np.arange(60), 10)
    X, y = rng.normal(size=(60, 5))[groups], rng.normal(size=60)[groups]
    X = X + 1e-3 * rng.normal(size=X.shape)
    assert quick(cv=3).fit(X, y).oof_score_ > 0.9
    assert quick(cv=cv).fit(X, y, groups=groups).oof_score_ < 0.2


@pytest.mark.parametrize("kind", KINDS)
def test_with_one_fold_the_oof_score_is_the_held_out_score(kind, small):
    (X, y), weights = small, np.linspace(1, 5, 200)
    model = quick(kind, cv=PredefinedSplit([-1] * 140 + [0] * 60)).fit(X, y, weights)
    assert model.oof_score_ == pytest.approx(
        model.score(X[140:], y[140:], weights[140:])
    )


def test_size_budget_and_own_estimator(small, capsys):
    X, y = small
    own = MLPRegressorXW(hidden_layer_sizes=(7,), max_iter=20, tol=0)
    model = quick(estimator=own, n_repeats=2, budget=0.25, verbose=True).fit(X, y)
    assert len(capsys.readouterr().out.splitlines()) == 4
    shorter = clone(own).set_params(max_iter=5)
    same = quick(estimator=shorter, n_repeats=2, budget=1).fit(X, y)
    assert_array_equal(same.predict(X), model.predict(X))
    wider = same.set_params(estimator__hidden_layer_sizes=8).fit(X, y)
    assert (wider.predict(X) != model.predict(X)).any()
    assert not hasattr(own, "coefs_")
    for wrong in MLPRegressor(), MLPClassifierXW():
        with pytest.raises(ValueError, match=r"'estimator' parameter.*MLPRegressorXW"):
            quick(estimator=wrong).fit(*small)


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "poisson"},
        {"loss": "huber"},
        {"solver": "lbfgs"},
        {"hidden_layer_sizes": ()},
    ],
)
def test_other_kinds_of_network(options, small):
    own = MLPRegressorXW(learning_rate_init=0.02, batch_size=20, **options)
    assert quick(estimator=own, budget=0.1).fit(*small).oof_score_ > 0.4


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_losses_with_a_log_link_find_the_mean(loss, rng):
    X = rng.normal(size=(1500, 2))
    mean = 1e4 * np.exp(0.7 * X[:, 0])
    y = rng.gamma(3, mean / 3)
    model = quick(loss=loss, tweedie_power=1.7, budget=1).fit(X, y)
    assert np.median(abs(model.predict(X) / mean - 1)) < 0.1
    with pytest.raises(ValueError, match=f"loss='{loss}' needs"):
        model.fit(X, y - 1e4)


@pytest.mark.parametrize(
    ("options", "share_below"),
    [
        ({"loss": "absolute_error"}, 0.5),
        ({"loss": "huber", "huber_delta": 0.05}, 0.5),
        ({"loss": "huber", "huber_delta": 50}, 1 - np.exp(-1)),
        ({"loss": "quantile", "quantile": 0.8}, 0.8),
    ],
)
def test_robust_losses_aim_where_their_parameters_say(options, share_below, rng):
    X = rng.normal(size=(2000, 1))
    y = X[:, 0] + rng.exponential(size=2000)
    predicted = quick(**options).fit(X, y).predict(X)
    assert np.mean(y < predicted) == pytest.approx(share_below, abs=0.04)


def test_several_quantiles_get_a_column_each(rng):
    X, levels = rng.uniform(1, 3, (2000, 1)), [0.9, 0.1, 0.5]
    y = X[:, 0] * (2 + rng.normal(size=2000))
    model = quick(loss="quantile", quantile=levels).fit(X, y)
    predicted, std = model.predict(X, return_std=True)
    assert_allclose(np.mean(y < predicted.T, axis=1), levels, atol=0.04)
    assert (np.diff(predicted[:, [1, 2, 0]]) >= 0).all()
    assert np.median(std / X[:, 0]) == pytest.approx(1, abs=0.1)
    scores = [
        d2_pinball_score(y, column, alpha=level)
        for level, column in zip(levels, model.oof_predictions_.T, strict=True)
    ]
    assert model.oof_score_ == pytest.approx(np.mean(scores))
    assert model.score(X, y) == pytest.approx(model.oof_score_, abs=0.02)
    with pytest.raises(ValueError, match="Several quantiles need a single target"):
        model.fit(X, np.c_[y, y])


@pytest.mark.parametrize(
    ("rule", "share"), [(None, 0.2), ("balanced", 0.5), ({"rare": 2}, 1 / 3)]
)
def test_class_weights_count_once_wherever_they_are_given(rule, share, rng):
    X, y = rng.normal(size=(500, 1)), np.where(np.arange(500) % 5, "usual", "rare")
    own = MLPClassifierXW(hidden_layer_sizes=4, batch_size=50)
    direct, through = (
        quick(TabularClassifierXW, **parameters).fit(X, y).predict_proba(X)
        for parameters in (
            {"estimator": own, "class_weight": rule},
            {"estimator": clone(own).set_params(class_weight=rule)},
        )
    )
    assert_array_equal(direct, through)
    assert direct[:, 0].mean() == pytest.approx(share, abs=0.03)


@pytest.mark.parametrize("kind", KINDS)
def test_oof_predictions_are_those_of_the_fold_that_held_the_row_out(kind, small):
    X, y = small
    model = quick(kind, cv=PredefinedSplit([-1] * 140 + [0] * 60)).fit(X, y)
    assert np.isnan(model.oof_predictions_[:140]).all()
    assert_allclose(model.oof_predictions_[140:], outputs(model, X[140:]), atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": np.array(["a", 1] * 100, object)}, "Labels must be text or numbers"),
        ({"y": ["a", "b", "b", None] * 50}, "missing"),
        ({"y": ["a", "b", "b", np.nan] * 50}, "missing"),
        ({"y": [0, 1] * 100, "groups": ["a", None] * 100}, "groups must be text or"),
    ],
)
def test_bad_labels_and_groups_name_their_cause(arguments, message, small):
    with pytest.raises(ValueError, match=message):
        quick(TabularClassifierXW).fit(small[0], **arguments)


def test_a_subclass_may_offer_fewer_parameters(small):
    class Robust(TabularRegressorXW):
        def __init__(self, budget=0.3):
            super().__init__(loss="huber", cv=2, budget=budget, random_state=0)

    X, y = small
    expected = quick(loss="huber").fit(X, y).predict(X)
    assert_array_equal(Robust().fit(X, y).predict(X), expected)


def test_the_old_model_predicts_until_a_refit_is_over(small):
    X, y = small
    model, during = quick().fit(X, y), []
    before = model.predict(X)

    def splits():
        during.append(model.predict(X))
        yield np.arange(100), np.arange(100, 200)

    model.set_params(cv=splits()).fit(X[:, :2], -y)
    assert_array_equal(during, [before])
    assert model.n_features_in_ == 2


@pytest.mark.parametrize("kind", KINDS)
def test_threads_change_no_result(kind, rng, monkeypatch):
    X, y = many_levels(rng, 1500)
    y = y.round().clip(-1, 1)
    monkeypatch.setattr(tabular_model, "BLOCK_ROWS", 333)
    with threadpool_limits(1):
        expected = outputs(quick(kind, cv=3, budget=0.1).fit(X, y), X)
    monkeypatch.setattr(base, "count_threads", lambda _: 3)
    monkeypatch.setattr(tabular_model, "count_threads", lambda _: 3)
    pools = threadpool_info()
    assert_array_equal(outputs(quick(kind, cv=3, budget=0.1).fit(X, y), X), expected)
    assert threadpool_info() == pools


def test_ctrl_c_stops_every_fold_and_keeps_the_old_model(small, monkeypatch):
    X, y = small
    monkeypatch.setattr(base, "count_threads", lambda _: 2)
    model, threads = quick(cv=4).fit(X, y), set(threading.enumerate())
    before = model.predict(X)

    def interrupt():
        while len(set(threading.enumerate()) - threads) < 3:
            time.sleep(0.01)
        time.sleep(0.1)
        _thread.interrupt_main()

    timer = threading.Thread(target=interrupt)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.set_params(budget=3000).fit(X[:, :2], y)
    timer.join()
    assert set(threading.enumerate()) <= threads
    assert_array_equal(model.predict(X), before)


def test_each_of_many_levels_can_have_its_own_slope():
    rng = np.random.default_rng(0)
    shop, x = rng.integers(100, size=4000), rng.normal(size=4000)
    X = pd.DataFrame({"shop": pd.Categorical(shop), "x": x})
    y = rng.normal(size=100)[shop] * x
    assert TabularRegressorXW(cv=3, random_state=0).fit(X, y).oof_score_ > 0.9


def test_levels_can_tell_many_classes_apart():
    product = np.random.default_rng(0).integers(500, size=6000)
    X = pd.DataFrame({"product": pd.Categorical(product)})
    model = TabularClassifierXW(cv=3, budget=0.3, random_state=0)
    assert model.fit(X, product % 40).oof_score_ > 0.9


def test_weights_may_fade_to_nothing():
    X = np.random.default_rng(0).normal(size=(1000, 3))
    model = TabularRegressorXW(cv=3, random_state=0)
    assert model.fit(X, X[:, 0], 0.9 ** np.arange(1000)).score(X, X[:, 0]) > 0.8
