"""Gradients, contributions and importances of the tabular estimators."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel

from sknn import TabularClassifierXW, TabularRegressorXW

RNG, N_ROWS = np.random.default_rng(0), 600
TABLE = pd.DataFrame(
    {
        "size": 1e4 * RNG.normal(size=N_ROWS),
        "kind": RNG.choice(["a", "b", "c"], N_ROWS),
        "constant": 7.0,
        "gappy": np.where(RNG.random(N_ROWS) < 0.1, np.nan, 1e-3 * RNG.random(N_ROWS)),
        "day": pd.to_datetime(RNG.integers(1500, size=N_ROWS), unit="D", origin="2020"),
        "noise": RNG.normal(size=N_ROWS),
        "colour": RNG.choice(list("rgby"), N_ROWS),
    }
)
UNITS = {"size": 1e4, "gappy": 1e-3, "noise": 1}
SIGNAL = (
    2 * np.tanh(TABLE["size"] / 1e4)
    + 2 * (TABLE["kind"] == "a")
    + 2e3 * TABLE["gappy"].fillna(0)
    + 0.1 * RNG.normal(size=N_ROWS)
).to_numpy()
YEARS = (TABLE["day"] - TABLE["day"].min()).dt.days.to_numpy() / 365
HEADS = {
    "one target": (TabularRegressorXW, {}, 1e6 + 50 * SIGNAL),
    "two targets": (TabularRegressorXW, {}, np.column_stack([SIGNAL, TABLE["size"]])),
    "log link": (TabularRegressorXW, {"loss": "gamma"}, np.exp(SIGNAL / 3)),
    "quantiles": (
        TabularRegressorXW,
        {"loss": "quantile", "quantile": (0.6, 0.5)},
        SIGNAL,
    ),
    "trend": (TabularRegressorXW, {}, (SIGNAL + 5) * (1 + YEARS)),
    "two classes": (TabularClassifierXW, {}, SIGNAL > 1.5),
    "three classes": (TabularClassifierXW, {}, np.digitize(SIGNAL, [0.5, 2.5])),
}


@cache
def fit(head="one target"):
    kind, options, y = HEADS[head]
    return kind(cv=2, random_state=0, **options).fit(TABLE, y)


def prediction(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.parametrize("head", HEADS)
def test_gradients_match_finite_differences(head):
    model, rows = fit(head), TABLE[:100]
    gradients = model.input_gradients(rows)
    assert gradients.shape == (*prediction(model, rows).shape, 7)
    by_name = dict(zip(TABLE, np.moveaxis(gradients, -1, 0), strict=True))
    spread = prediction(model, rows).std(axis=0)
    for name, unit in UNITS.items():
        above, below = (
            prediction(model, rows.assign(**{name: rows[name] + step * unit}))
            for step in (1e-6, -1e-6)
        )
        expected = (above - below) / 2e-6 / spread
        expected[rows[name].isna()] = np.nan
        is_close = np.isclose(by_name[name] * unit / spread, expected, 1e-3, 1e-3, True)
        assert is_close.mean() >= 0.98  # A kink may lie within the step.
    assert np.isnan([by_name[name] for name in ("kind", "day", "colour")]).all()
    assert not by_name["constant"].any()


@pytest.mark.parametrize("head", HEADS)
def test_contributions_add_up_and_spare_idle_columns(head):
    model, rows = fit(head), TABLE[:60]
    parts, expected = model.predict_contributions(rows), prediction(model, rows)
    assert_allclose(parts.sum(axis=-1), expected, atol=1e-9)
    sizes = abs(parts[..., :-1]).reshape(len(rows), -1, 7).mean(axis=0)
    for _, size in pd.DataFrame(sizes, columns=TABLE.columns).iterrows():
        assert size["constant"] == 0
        assert max(size["noise"], size["colour"]) < 0.15 * size["size"]


def test_an_additive_target_is_split_into_its_terms():
    parts = fit().predict_contributions(TABLE[:200]) / 50
    is_a, sizes = (TABLE["kind"] == "a").to_numpy(), TABLE["size"].to_numpy() / 1e4
    assert abs(parts[:, 1] - 2 * (is_a[:200] - is_a.mean())).mean() < 0.15
    assert abs(parts[:, 0] - 2 * np.tanh(sizes[:200] - sizes.mean())).mean() < 0.15


@pytest.mark.parametrize("head", ["one target", "trend"])
def test_one_changed_cell_gets_the_whole_difference(head):
    model, start = fit(head), TABLE[:1]
    changes = {"kind": "new", "gappy": np.nan, "day": pd.Timestamp("2027-01-01")}
    for name, value in changes.items():
        row = start.assign(**{name: value})
        expected = np.zeros(8)
        expected[-1] = model.predict(start)[0]
        expected[TABLE.columns.get_loc(name)] = model.predict(row)[0] - expected[-1]
        for baseline in (start, start.iloc[0], start.to_dict("records")[0]):
            assert_allclose(model.predict_contributions(row, baseline)[0], expected)


def test_a_trend_goes_to_the_date_even_past_the_training_range():
    model, rows = fit("trend"), TABLE[:20].assign(day=pd.Timestamp("2030-01-01"))
    assert model._model.targets.trend
    assert (model.predict_contributions(rows)[:, :-1].argmax(axis=1) == 4).all()


def test_scipy_finds_the_bottom_of_a_bowl_and_the_baseline_is_the_mean():
    X = np.random.default_rng(0).uniform([-2, 0], [2, 400], (800, 2))
    y = (X[:, 0] - 0.5) ** 2 + (X[:, 1] / 100 - 1.5) ** 2
    model = TabularRegressorXW(cv=2, random_state=0).fit(X, y)
    start = model.predict_contributions(X[:1])[0, -1]
    assert start == pytest.approx(model.predict([X.mean(axis=0)])[0], rel=1e-9)
    found = minimize(
        lambda x: model.predict([x])[0],
        [-1.5, 350],
        jac=lambda x: model.input_gradients([x])[0],
        bounds=[(-2, 2), (0, 400)],
    )
    assert_allclose(found.x / [1, 100], [0.5, 1.5], atol=0.25)


@pytest.mark.parametrize("head", HEADS)
def test_importances_put_the_idle_columns_last(head):
    shares = pd.Series(fit(head).feature_importances_, TABLE.columns)
    assert shares.sum() == pytest.approx(1)
    assert shares["constant"] == 0
    assert shares[["noise", "colour"]].max() < shares[["size", "kind", "gappy"]].min()
    assert (shares["day"] > shares["gappy"]) == (head == "trend")


def test_a_selector_takes_a_raw_table():
    selector = SelectFromModel(TabularRegressorXW(cv=2, random_state=0), threshold=0.1)
    assert set(selector.fit(TABLE, SIGNAL).get_feature_names_out()) == {
        "size",
        "kind",
        "gappy",
    }


def test_a_constant_target_gives_equal_importances_and_no_parts():
    model = TabularRegressorXW(cv=2, budget=0.1).fit(TABLE[:50], np.full(50, 3.0))
    assert_allclose(model.feature_importances_, 1 / 7)
    assert_array_equal(model.predict_contributions(TABLE[:2]), [[0] * 7 + [3]] * 2)


def test_order_threads_and_pickles_change_nothing():
    model, rows = fit("three classes"), TABLE[:40]
    twin = pickle.loads(pickle.dumps(model)).set_params(n_threads=1)
    for method in ("input_gradients", "predict_contributions"):
        expected = getattr(twin, method)(rows[rows.columns[::-1]])
        with ThreadPoolExecutor(3) as pool:
            for found in pool.map(getattr(model, method), [rows] * 3):
                assert_array_equal(found, expected)


def test_bad_calls_are_refused():
    with pytest.raises(NotFittedError):
        TabularRegressorXW().input_gradients(TABLE)
    with pytest.raises(ValueError, match="must be one row"):
        fit().predict_contributions(TABLE, baseline=TABLE[:2])
    with pytest.raises(ValueError, match="'kind'"):
        fit().predict_contributions(TABLE, baseline=TABLE[:1].drop(columns="kind"))
