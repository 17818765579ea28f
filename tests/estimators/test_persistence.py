"""Pickles, copies and the models that earlier versions stored."""

import copy
import io
import pickle
import pickletools
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import (
    assert_same_model,
    both_estimators,
    make_model,
    outputs,
    raw_data,
    snapshot,
)
from sklearn.base import clone

STORED = Path(__file__).parent / "stored"


def through_joblib(model, folder):
    joblib.dump(model, folder / "model.joblib")
    return joblib.load(folder / "model.joblib", mmap_mode="r")


@pytest.mark.parametrize(
    "restore",
    [
        lambda model, folder: pickle.loads(pickle.dumps(model)),
        lambda model, folder: copy.deepcopy(model),
        through_joblib,
    ],
)
@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("regression", {"dropout": 0.2, "dtype": "float32"}),
        (
            "multioutput",
            {"loss": "huber", "solver": "sgd", "learning_rate": "adaptive"},
        ),
        ("counts", {"solver": "lbfgs"}),
        ("binary", {"early_stopping": True}),
        ("multiclass", {"random_state": np.random.RandomState(0)}),
        ("multilabel", {"standardize": False}),
    ],
)
def test_training_continues_exactly(task, options, restore, tmp_path):
    X, y = raw_data(task)
    model = make_model(task, warm_start=True, batch_size=32, **copy.deepcopy(options))
    restored = restore(model.fit(X, y), tmp_path)
    assert_array_equal(outputs(restored, X), outputs(model, X))
    assert_same_model(restored.fit(X, y), model.fit(X, y))

    model.set_params(solver="adam", early_stopping=False).partial_fit(X[:40], y[:40])
    (tmp_path / "again").mkdir()
    restored = restore(model, tmp_path / "again")
    for each in (model, restored):
        each.partial_fit(X, y, 0).partial_fit(2 * X, y)
    assert_same_model(restored, model)


@both_estimators
def test_a_copy_is_independent_and_a_clone_is_unfitted(task):
    X, y = raw_data(task)
    model = make_model(task).fit(X, y)
    before, twin = snapshot(model), copy.deepcopy(model)
    twin.coefs_[0][...] = 0
    twin.partial_fit(X, y).predict(X)
    assert snapshot(model) == before
    copy.copy(model).partial_fit(X, y)
    assert snapshot(model) == before
    unfitted = pickle.loads(pickle.dumps(clone(model)))
    assert not hasattr(unfitted, "coefs_")
    assert_same_model(unfitted.fit(X, y), model)


@both_estimators
def test_a_pickle_names_only_the_estimator_and_numpy(task):
    modules = set()

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    X, y = raw_data(task)
    model = make_model(task).fit(X, y).partial_fit(X, y)
    model.predict(X)
    Watcher(io.BytesIO(pickle.dumps(model))).load()
    assert {m for m in modules if not m.startswith("numpy")} == {type(model).__module__}


def test_a_pickle_does_not_grow_with_the_data():
    small, large = (make_model().fit(*raw_data(n_rows=n)) for n in (200, 20_000))
    sizes = [len(pickletools.optimize(pickle.dumps(m))) for m in (small, large)]
    assert sizes[1] < sizes[0] + 50


def test_a_later_format_is_refused():
    model = make_model().fit(*raw_data())
    fields = model.__getstate__()
    fields["_state"]["format_version"] += 1
    with pytest.raises(ValueError, match="Upgrade sknn"):
        clone(model).__setstate__(fields)


@pytest.mark.parametrize("name", ["regressor", "classifier"])
def test_models_stored_by_version_0_1(name):
    """Never regenerate these files: users hold ones like them.

    Each has a model, its data, and its outputs when stored and after a warm start.
    """
    stored = pickle.loads((STORED / f"{name}-0.1.pickle").read_bytes())
    model, X, y = stored["model"], stored["X"], stored["y"]
    tolerance = 1e-4 if model.dtype == "float32" else 1e-9
    assert_allclose(outputs(model, X), stored["outputs"], tolerance)
    assert_allclose(outputs(model.fit(X, y), X), stored["after_fit"], tolerance)
    model.set_params(early_stopping=False, learning_rate_init=1e-15)
    model.partial_fit(X[:20], y[:20])
    assert_allclose(outputs(model, X), stored["after_fit"], tolerance)
    before = model.set_params(learning_rate_init=0.003).score(X, y)
    for _ in range(100):
        model.partial_fit(X, y)
    assert not np.allclose(outputs(model, X), stored["after_fit"], tolerance)
    assert model.score(X, y) >= before
    assert clone(model).get_params() == model.get_params()
