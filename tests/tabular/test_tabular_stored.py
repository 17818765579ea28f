"""Pickles of the tabular estimators, and those that earlier versions stored."""

import copy
import gzip
import io
import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from sknn import TabularClassifierXW, TabularRegressorXW

STORED = Path(__file__).with_name("test_tabular_stored-0.1.pickle.gz")
VARIED = Path(__file__).with_name("stored-0.1-varied.pickle.gz")


@pytest.fixture(scope="module")
def stored():
    """Never regenerate this file: users hold ones like it.

    It has two tiny ensembles, and their outputs for rows of every kind of column.
    """
    return pickle.loads(gzip.decompress(STORED.read_bytes()))


@pytest.fixture(scope="module")
def varied():
    """Never regenerate this file either. Its models have other losses and layers."""
    return pickle.loads(gzip.decompress(VARIED.read_bytes()))


def test_models_stored_by_version_0_1(stored):
    X, regressor, classifier = stored["X"], stored["regressor"], stored["classifier"]
    assert_allclose(regressor.predict(X), stored["predicted"], atol=1e-4)
    assert_allclose(regressor.predict_interval(X), stored["bounds"], atol=1e-4)
    assert_allclose(classifier.predict_proba(X), stored["probabilities"], atol=1e-4)
    assert_array_equal(classifier.predict(X), stored["labels"])
    assert clone(regressor).get_params().keys() == regressor.get_params().keys()
    with pytest.raises(ValueError, match="Fit it again to explain it"):
        regressor.predict_contributions(X)


@pytest.mark.parametrize(
    "case", ["several targets", "poisson", "time series", "two classes", "four classes"]
)
def test_varied_models_of_version_0_1_also_after_storing_them_again(case, varied):
    (model, results), X = varied["cases"][case], varied["X"]
    if hasattr(model, "feature_names_in_"):
        X = pd.DataFrame(X, columns=varied["names"])
    for opened in model, pickle.loads(pickle.dumps(model)):
        for method, expected in results.items():
            found = getattr(opened, method)(X)
            if expected.dtype.kind != "f":
                assert_array_equal(found, expected)
                continue
            spread = np.ptp(expected, axis=0)
            assert_allclose((found - expected) / spread, 0, atol=1e-5)
        assert opened.n_features_in_ == 7
        assert opened.oof_score_ < 1


def test_a_model_of_version_0_1_has_the_new_parameters_and_methods(varied):
    assert varied["unfitted"].get_params() == TabularRegressorXW(budget=2).get_params()
    (model, _), X = varied["cases"]["time series"], varied["X"]
    _, std = model.predict(X, return_std=True)
    assert_allclose(np.diff(model.predict_interval(X))[:, 0] / std, 3.3, rtol=0.15)
    refitted = copy.deepcopy(model).fit(X * 3, np.arange(90))
    assert not hasattr(refitted, "blend_")


def test_every_part_of_a_new_model_is_stored():
    rng = np.random.default_rng(0)
    days, is_noisy = np.arange(400), rng.random(400) < 0.5
    X = pd.DataFrame(
        {"day": pd.to_datetime(days, unit="D"), "kind": np.where(is_noisy, "a", "b")}
    )
    y = days + rng.normal(size=400) * np.where(is_noisy, 20, 1)
    model = TabularRegressorXW(cv=2, budget=0.1, random_state=0).fit(X[:300], y[:300])
    opened = pickle.loads(pickle.dumps(model))
    assert_array_equal(opened.predict(X, True), model.predict(X, True))
    assert_array_equal(opened.predict_interval(X), model.predict_interval(X))
    assert_array_equal(opened.oof_predictions_, model.oof_predictions_)


@pytest.mark.parametrize("kind", [TabularRegressorXW, TabularClassifierXW])
def test_a_pickle_names_only_the_estimator_and_numpy(kind, stored, tmp_path):
    X, names = stored["X"] * 3, set()
    model = kind(cv=2, budget=0.05).fit(X, np.arange(len(X)) % 3)

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            if not module.startswith("numpy"):
                names.add(name)
            return super().find_class(module, name)

    Watcher(io.BytesIO(pickle.dumps(model))).load()
    assert names == {kind.__name__}
    joblib.dump(model, tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    assert_array_equal(mapped.predict(X), model.predict(X))


def test_a_later_format_asks_for_an_upgrade():
    fields = TabularRegressorXW().__getstate__() | {"_format_version": 99}
    with pytest.raises(ValueError, match=r"format 99.*Upgrade sknn"):
        TabularRegressorXW().__setstate__(fields)
