"""Pickles of the tabular estimators, and those that earlier versions stored."""

import gzip
import io
import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from sknn import TabularClassifierXW, TabularRegressorXW

STORED = Path(__file__).with_name("test_tabular_stored-0.1.pickle.gz")


@pytest.fixture(scope="module")
def stored():
    """Never regenerate this file: users hold ones like it.

    It has two tiny ensembles, and their outputs for rows of every kind of column.
    """
    return pickle.loads(gzip.decompress(STORED.read_bytes()))


def test_models_stored_by_version_0_1(stored):
    X, regressor, classifier = stored["X"], stored["regressor"], stored["classifier"]
    assert_allclose(regressor.predict(X), stored["predicted"], atol=1e-4)
    assert_allclose(regressor.predict_interval(X), stored["bounds"], atol=1e-4)
    assert_allclose(classifier.predict_proba(X), stored["probabilities"], atol=1e-4)
    assert_array_equal(classifier.predict(X), stored["labels"])
    assert clone(regressor).get_params().keys() == regressor.get_params().keys()


@pytest.mark.parametrize("kind", [TabularRegressorXW, TabularClassifierXW])
def test_a_pickle_names_only_estimators_and_numpy(kind, stored, tmp_path):
    X, names = stored["X"] * 3, set()
    model = kind(cv=2, budget=0.05).fit(X, np.arange(len(X)) % 3)

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            if not module.startswith("numpy"):
                names.add(name)
            return super().find_class(module, name)

    Watcher(io.BytesIO(pickle.dumps(model))).load()
    assert names == {kind.__name__, kind.__name__.replace("Tabular", "MLP")}
    joblib.dump(model, tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    assert_array_equal(mapped.predict(X), model.predict(X))


def test_a_later_format_asks_for_an_upgrade():
    fields = TabularRegressorXW().__getstate__() | {"_format_version": 99}
    with pytest.raises(ValueError, match=r"format 99.*Upgrade sknn"):
        TabularRegressorXW().__setstate__(fields)
