"""Shortcuts for speed give the results of the long way round."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import accuracy_score

from sknn import MLPClassifierXW, MLPRegressorXW
from sknn._backends.cpu.stints import Stints
from sknn._compiler.simd.target import HAS_BFLOAT16

X = np.random.default_rng(0).normal(size=(230, 5))
y = np.tanh(X[:, 0] * X[:, 1]) + X[:, 2]
QUICK = {"tol": 3e-3, "n_iter_no_change": 4, "learning_rate_init": 0.01}
STOPS_EARLY = QUICK | {"early_stopping": True}
CASES = {
    "plateau": (MLPRegressorXW, y, QUICK),
    "adaptive": (
        MLPRegressorXW,
        y,
        QUICK | {"solver": "sgd", "learning_rate": "adaptive"},
    ),
    "cosine": (MLPRegressorXW, y, QUICK | {"learning_rate": "cosine", "max_iter": 30}),
    "no patience limit": (
        MLPRegressorXW,
        y,
        {"n_iter_no_change": np.inf, "max_iter": 30},
    ),
    "two targets": (MLPRegressorXW, np.c_[y, -y], STOPS_EARLY),
    "two classes": (MLPClassifierXW, y > 0, STOPS_EARLY),
    "three classes": (MLPClassifierXW, np.digitize(y, [-1, 1]), STOPS_EARLY),
}


@pytest.mark.parametrize("case", CASES)
def test_watching_changes_no_bit(case, monkeypatch):
    kind, targets, options = CASES[case]
    calls, run = [], Stints.run
    monkeypatch.setattr(Stints, "run", lambda *given: calls.append(0) or run(*given))
    silent, watched = (
        kind(
            hidden_layer_sizes=(9,),
            batch_size=50,
            warm_start=True,
            verbose=verbose,
            random_state=0,
            **options,
        )
        .fit(X, targets)
        .fit(X, targets)
        for verbose in (False, True)
    )
    assert 0 < len(calls) < len(silent.loss_curve_) / 2
    for name in ("loss_curve_", "validation_scores_", "validation_loss_curve_", "t_"):
        assert getattr(silent, name) == getattr(watched, name)
    assert_array_equal(silent.coefs_[0], watched.coefs_[0])


def test_bfloat16_gives_a_float32_model_that_learns_as_well():
    rounded, plain = (
        MLPRegressorXW(
            hidden_layer_sizes=(64, 64), dtype=dtype, max_iter=30, random_state=0
        ).fit(X, y)
        for dtype in ("bfloat16", "float32")
    )
    assert (rounded.loss_ != plain.loss_) == HAS_BFLOAT16
    assert rounded.loss_ == pytest.approx(plain.loss_, rel=0.02)
    predicted = rounded.predict(X)
    assert predicted.dtype == rounded.coefs_[1].dtype == np.float32
    assert rounded.to_sklearn().predict(X) == pytest.approx(predicted, abs=1e-5)
    loaded = pickle.loads(pickle.dumps(rounded))
    assert_array_equal(
        loaded.partial_fit(X, y).predict(X), rounded.partial_fit(X, y).predict(X)
    )


@pytest.mark.parametrize(
    "labels",
    [
        y > 0,
        np.digitize(y, [-1, 1]),
        np.where(y > 0, "up", "down"),
        np.c_[y > 0, y > 1],
    ],
    ids=["booleans", "integers", "text", "several"],
)
def test_accuracy_is_scikit_learns(labels):
    model = MLPClassifierXW(max_iter=5, random_state=0).fit(X, labels)
    for weights in (None, np.abs(y)):
        expected = accuracy_score(labels, model.predict(X), sample_weight=weights)
        assert model.score(X, labels, weights) == expected
    with pytest.raises(ValueError, match="inconsistent numbers"):
        model.score(X, labels[:1])


def test_a_subclass_has_its_own_parameters():
    class Narrow(MLPRegressorXW):
        def __init__(self, width=3):
            self.width = width

    assert "alpha" in MLPRegressorXW().get_params()
    assert Narrow().get_params() == {"width": 3}
