"""Small seeded problems, and the comparisons that the estimators' tests share."""

import inspect
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import is_classifier
from sklearn.neural_network import MLPClassifier, MLPRegressor

from sknn import MLPClassifierXW, MLPRegressorXW

REGRESSIONS = ["regression", "multioutput", "counts"]
CLASSIFICATIONS = ["binary", "multiclass", "multilabel"]
TASKS = REGRESSIONS + CLASSIFICATIONS
ORIGINALS = {MLPRegressorXW: MLPRegressor, MLPClassifierXW: MLPClassifier}
UNITS = np.array([1e4, 1e-3, 30, 0.05, 700])
OFFSETS = np.array([5e4, 0.02, -2000, 3, 0])

SKLEARN_HAS_POISSON = "loss" in MLPRegressor().get_params()
SKLEARN_HAS_WEIGHTS = "sample_weight" in inspect.signature(MLPRegressor.fit).parameters

each_task = pytest.mark.parametrize("task", TASKS)
both_estimators = pytest.mark.parametrize("task", ["regression", "multiclass"])
both_dtypes = pytest.mark.parametrize("dtype", ["float64", "float32"])


def scaled_data(task="regression", n_rows=200, n_features=5, seed=0):
    """Return standard normal X, and targets that are a curved function of it."""
    generator = np.random.default_rng(seed)
    X = generator.standard_normal((n_rows, n_features))
    a, b, c = (X[:, index % n_features] for index in range(3))
    signals = np.column_stack([0.7 * a + np.sin(b), abs(c) - 0.8 - 0.7 * b, c - a / 3])
    signals += 0.1 * generator.standard_normal(signals.shape)
    return X, {
        "regression": signals[:, 0],
        "multioutput": signals,
        "counts": generator.poisson(np.exp(signals[:, 0] / 2 - 0.4)).astype(float),
        "binary": np.where(signals[:, 0] > 0, "yes", "no"),
        "multiclass": 10 * signals.argmax(axis=1),
        "multilabel": (signals > 0).astype(int),
    }[task]


def raw_data(task="regression", n_rows=200, seed=0):
    """Return the same problems in units that no network could learn from."""
    X, y = scaled_data(task, n_rows, seed=seed)
    if task in REGRESSIONS:
        y = 40 * y if task == "counts" else 300 * y + 2e4
    return X * UNITS + OFFSETS, y


def make_model(task="regression", **parameters):
    """Return a small, seeded estimator for the task."""
    defaults = {"hidden_layer_sizes": (12,), "max_iter": 5, "random_state": 0}
    if task == "counts":
        defaults["loss"] = "poisson"
    kind = MLPRegressorXW if task in REGRESSIONS else MLPClassifierXW
    return kind(**defaults | parameters)


def make_learner(task="regression", **parameters):
    """Return one that solves `scaled_data` in a few milliseconds."""
    quick = {"hidden_layer_sizes": (24,), "max_iter": 60, "learning_rate_init": 0.01}
    return make_model(task, **quick | {"batch_size": 32} | parameters)


def original_of(model):
    """Return scikit-learn's estimator with the same parameters."""
    original = ORIGINALS[type(model)]()
    return original.set_params(**{n: getattr(model, n) for n in original.get_params()})


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def feed(model, X, y, *, all_y=None, **more):
    """Call `partial_fit`, with the classes if it needs them."""
    if is_classifier(model):
        more["classes"] = np.unique(y if all_y is None else all_y)
    return model.partial_fit(X, y, **more)


def flat_weights(model):
    """Return the parameters in the order that `reference` reads them."""
    layers = zip(model.intercepts_, model.coefs_, strict=True)
    return np.concatenate([np.ravel(part) for layer in layers for part in layer])


def assert_same_model(model, expected, tolerance=0.0):
    close = {"rtol": tolerance, "atol": tolerance}
    assert_allclose(flat_weights(model), flat_weights(expected), **close)
    if hasattr(expected, "loss_curve_"):
        assert_allclose(model.loss_curve_, expected.loss_curve_, **close)


def snapshot(model):
    """Return something that changes if any part of the model does."""
    return pickle.dumps(model)
