"""What the ensemble must find in a table, and what it must not claim to have found."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from sknn import TabularRegressorXW


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fitted(X, y):
    return TabularRegressorXW(cv=3, budget=0.6, random_state=0).fit(X, y)


def test_interactions_are_found_among_300_idle_columns(rng):
    X = rng.normal(size=(2000, 304))
    y = X[:, 9] * X[:, 99] + X[:, 200] * X[:, 303] + 0.1 * rng.normal(size=2000)
    assert fitted(X[:1200], y[:1200]).score(X[1200:], y[1200:]) > 0.9


@pytest.mark.parametrize("shape", [(300, 600), (1000, 20)])
def test_choosing_among_columns_of_noise_does_not_flatter_the_score(shape, rng):
    model = fitted(rng.normal(size=shape), rng.normal(size=shape[0]))
    assert model.oof_score_ < 0.05


def test_a_pair_of_ids_can_have_an_effect_that_neither_has_alone(rng):
    users, items = rng.integers(40, size=(2, 6000))
    X = pd.DataFrame({"user": users, "item": items}).astype("category")
    y = rng.normal(size=(40, 40))[users, items]
    assert fitted(X[:5000], y[:5000]).score(X[5000:], y[5000:]) > 0.8


def test_ids_that_are_held_as_integers_have_their_effects(rng):
    ids, x = rng.integers(500, size=4000), rng.normal(size=4000)
    X, y = np.column_stack([ids, x]), rng.normal(size=500)[ids] + x
    model = fitted(X[:3000], y[:3000])
    assert model.score(X[3000:], y[3000:]) > 0.9
    # Each fold must work with the stored means, which are not quite those it learned.
    stored, table = model._read(X[3000:])
    for predicted in stored.predictor.predict_folds(table):
        assert (
            r2_score(stored.predictor.outputs.scaled(y[3000:, None], table), predicted)
            > 0.85
        )


def test_integer_ids_that_are_seen_once_or_never_do_almost_as_well_as_text(rng):
    ids = rng.integers(2000, size=(3000, 1))
    y = rng.normal(size=2000)[ids[:, 0]] + 0.2 * rng.normal(size=3000)
    as_integers, as_text = (
        fitted(X[:1500], y[:1500]).score(X[1500:], y[1500:])
        for X in (ids, np.char.add("id ", ids.astype(str)))
    )
    assert as_integers > as_text - 0.08 > 0.35
