"""Models moved to and from scikit-learn's own."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.neural_network import MLPClassifier, MLPRegressor

from sknn import MLPClassifierXW, MLPRegressorXW

X = np.random.default_rng(0).normal(size=(120, 4))
Y = X[:, 0] - X[:, 1] * X[:, 2]
TARGETS = {
    "one output": Y,
    "two outputs": X[:, :2] ** 2,
    "binary": Y > 0,
    "multiclass": 10 * np.digitize(Y, [-0.5, 0.5]),
    "multilabel": (X[:, :2] > 0).astype(int),
    "one class": np.full(len(X), 7),
}
SMALL = {"hidden_layer_sizes": (6, 5), "max_iter": 8, "random_state": 0}
WAYS = [
    {},
    {"solver": "sgd", "activation": "tanh", "batch_size": 16},
    {"solver": "lbfgs", "activation": "logistic"},
    {"early_stopping": True, "activation": "identity"},
]
HAS_POISSON = "loss" in MLPRegressor().get_params()


def classes_for(kind):
    """Return our estimator and scikit-learn's."""
    if "output" in kind:
        return MLPRegressorXW, MLPRegressor
    return MLPClassifierXW, MLPClassifier


def assert_same_predictions(one, other, X, tolerance=1e-10):
    if is_classifier(one):
        assert_array_equal(one.predict(X), other.predict(X), strict=True)
        assert_allclose(one.predict_proba(X), other.predict_proba(X), atol=tolerance)
    else:
        assert_allclose(one.predict(X), other.predict(X), tolerance, tolerance)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", TARGETS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_from_sklearn_and_back(kind, way, dtype):
    (ours, theirs), inputs = classes_for(kind), X.astype(dtype)
    original = theirs(**SMALL, **way).fit(inputs, TARGETS[kind])
    model = ours.from_sklearn(original)
    assert model.coefs_[0].dtype == original.coefs_[0].dtype
    assert_same_predictions(model, original, inputs, 100 * np.finfo(dtype).eps)
    assert_same_predictions(pickle.loads(pickle.dumps(model)), model, inputs, 0)
    back = model.to_sklearn()
    assert back.get_params() == original.get_params()
    assert_same_predictions(back, original, inputs, 0)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", TARGETS)
def test_to_sklearn_in_raw_units(kind, way):
    ours, theirs = classes_for(kind)
    frame = pd.DataFrame(50 * X + 300, columns=list("abcd"))
    model = ours(**SMALL, **way).fit(frame, TARGETS[kind])
    converted = model.to_sklearn()
    assert type(converted) is theirs
    assert b"sknn" not in pickle.dumps(converted)
    assert_same_predictions(converted, model, frame)
    with pytest.raises(ValueError, match="feature names"):
        converted.predict(frame[list("badc")])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", ["one output", "binary"])
def test_an_imported_model_has_every_fitted_attribute(kind, way):
    def attributes(model):
        return {name for name in vars(model) if name.endswith("_")}

    ours, theirs = classes_for(kind)
    model = ours.from_sklearn(theirs(**SMALL, **way).fit(X, TARGETS[kind]))
    refitted = clone(model).fit(X, TARGETS[kind])
    assert attributes(model) == attributes(refitted) - {"feature_importances_"}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", ["two outputs", "multiclass", "multilabel"])
def test_training_continues_on_either_side(kind, way):
    (ours, theirs), y = classes_for(kind), TARGETS[kind]
    for source, convert in [(ours, ours.to_sklearn), (theirs, ours.from_sklearn)]:
        original = source(**SMALL, **way, tol=0, learning_rate_init=0.01).fit(X, y)
        before = pickle.dumps(original)
        model = convert(original).set_params(warm_start=True).fit(X, y)
        assert model.loss_ < original.loss_
        if model.solver != "lbfgs" and not model.early_stopping:
            model.partial_fit(X, y)
            assert len(model.loss_curve_) == 17
        assert pickle.dumps(original) == before


def test_an_imported_model_refits_as_the_original_does():
    inputs = 3 * X + 5
    original = MLPRegressor(**SMALL).fit(inputs, Y)
    refitted = clone(MLPRegressorXW.from_sklearn(original)).fit(inputs, Y)
    assert_allclose(refitted.loss_curve_, original.loss_curve_, 1e-9)


def test_float32_with_large_offsets():
    inputs = np.round(10 * X) + 1.7e9
    model = MLPRegressorXW(**SMALL, dtype="float32").fit(inputs, Y + 1e6)
    assert_allclose(model.to_sklearn().predict(inputs), model.predict(inputs), 0, 1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_text_labels(n_classes):
    y = np.array(["c", "a", "b"])[np.digitize(Y, [-0.5, 0.5]) % n_classes]
    original = MLPClassifier(**SMALL).fit(X, y)
    model = MLPClassifierXW.from_sklearn(original)
    assert_same_predictions(model, original, X)
    assert_same_predictions(model.to_sklearn(), original, X)


def test_sparse_labels_stay_sparse():
    y = sparse.csr_matrix(TARGETS["multilabel"])
    original = MLPClassifier(**SMALL).fit(X, y)
    model = MLPClassifierXW.from_sklearn(original)
    for converted in (model, model.to_sklearn()):
        assert_array_equal(
            converted.predict(X).toarray(), original.predict(X).toarray()
        )


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "quantile", "quantile": 0.9},
        {"loss": "huber", "dropout": 0.2, "weight_decay": 0.1},
        {"learning_rate": "cosine", "batch_size": "full", "activation": "sigmoid"},
        {"hidden_layer_sizes": np.array([3, 2])},
        {"hidden_layer_sizes": ()},
    ],
)
def test_our_own_options_leave_a_valid_model(options):
    model = MLPRegressorXW(**SMALL | options).fit(X, Y)
    converted = model.to_sklearn()
    assert_same_predictions(converted, model, X)
    clone(converted).fit(X, Y)


def test_a_layer_added_by_hand():
    model = MLPRegressorXW(**SMALL).fit(X, Y)
    model.coefs_.append(np.array([[2.0]]))
    model.intercepts_.append(np.array([1.0]))
    assert_same_predictions(model.to_sklearn(), model, X)


def test_poisson():
    model = MLPRegressorXW(loss="poisson", **SMALL).fit(X, np.round(100 * Y**2))
    if HAS_POISSON:
        converted = model.to_sklearn()
        assert_same_predictions(converted, model, X)
        assert_same_predictions(MLPRegressorXW.from_sklearn(converted), model, X)
    else:
        with pytest.raises(ValueError, match=r"needs scikit-learn 1\.7"):
            model.to_sklearn()


@pytest.mark.parametrize("activation", ["softplus", "leaky_relu", "silu", "gelu"])
def test_activations_that_scikit_learn_lacks(activation):
    model = MLPRegressorXW(**SMALL, activation=activation).fit(X, Y)
    with pytest.raises(ValueError, match=f"no '{activation}' activation"):
        model.to_sklearn()
    model.activation, model.out_activation_ = "relu", activation
    with pytest.raises(ValueError, match=f"no '{activation}' activation"):
        model.to_sklearn()


def test_wrong_and_unfitted_models_are_refused():
    with pytest.raises(TypeError, match="takes a fitted MLPClassifier"):
        MLPClassifierXW.from_sklearn(MLPRegressor(**SMALL).fit(X, Y))
    with pytest.raises(NotFittedError):
        MLPRegressorXW.from_sklearn(MLPRegressor())
    with pytest.raises(NotFittedError):
        MLPRegressorXW().to_sklearn()
