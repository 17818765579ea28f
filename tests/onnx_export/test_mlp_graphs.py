"""Exported graphs, run in ONNX Runtime, against the models' own predictions."""

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("skl2onnx")
pytest.importorskip("onnxruntime")

import onnx
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime import InferenceSession
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import sknn.onnx  # noqa: F401
from sknn import MLPClassifierXW, MLPRegressorXW
from sknn._formulas.activations import ACTIVATIONS

DTYPES = [np.float32, np.float64]
TOLERANCE = {np.float32: 2e-5, np.float64: 1e-12}
QUICK = {
    "hidden_layer_sizes": (7, 5),
    "max_iter": 30,
    "batch_size": 10,
    "learning_rate_init": 0.02,
    "random_state": 0,
}
X = np.random.default_rng(0).normal(size=(150, 4))
Y = X[:, 0] - X[:, 1] * X[:, 2]
THIRDS = np.digitize(X[:, 0], [-0.5, 0.5])


def run(model, X, **arguments):
    exported = to_onnx(model, X[:1], **arguments)
    onnx.checker.check_model(exported, full_check=True)
    is_frame = isinstance(X, pd.DataFrame)
    feed = {name: X[[name]].to_numpy() for name in X} if is_frame else {"X": X}
    return InferenceSession(exported.SerializeToString()).run(None, feed)


def assert_close(actual, expected, dtype):
    assert actual.dtype == dtype
    assert_allclose(actual, expected, rtol=TOLERANCE[dtype], atol=TOLERANCE[dtype])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activation_over_its_whole_range(activation, dtype):
    model = MLPRegressorXW(hidden_layer_sizes=1, activation=activation, max_iter=1)
    model.fit(X[:, :1].astype(dtype), Y)
    model.coefs_ = [np.ones((1, 1), dtype)] * 2
    model.intercepts_ = [np.zeros(1, dtype)] * 2
    u = np.r_[np.linspace(-12, 12, 481), -1e30, -1e4, -100, 100, 1e4, 1e30]
    u = u.astype(dtype)[:, np.newaxis]
    assert_close(run(model, u)[0][:, 0], model.predict(u), dtype)


@pytest.mark.parametrize("seed", range(24))
def test_random_regressors(seed):
    random = np.random.default_rng(seed)
    dtype, n_outputs = DTYPES[seed % 2], random.integers(1, 4)
    targets = random.poisson(2, (len(X), n_outputs)).squeeze()
    model = MLPRegressorXW(
        loss=["squared_error", "poisson", "quantile"][seed % 3],
        hidden_layer_sizes=random.integers(1, 20, random.integers(4)),
        activation=str(random.choice(list(ACTIVATIONS))),
        dropout=0.1,
        max_iter=3,
        random_state=seed,
    )
    inputs = ((X + np.arange(4)) * [1, 10, 100, 0.01]).astype(dtype)
    (outputs,) = run(model.fit(inputs, targets), inputs)
    assert_close(outputs, model.predict(inputs).reshape(-1, n_outputs), dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "parameters",
    [
        {"loss": "gamma"},
        {"loss": "tweedie"},
        {"loss": "quantile", "quantile": (0.51, 0.49, 0.5, 0.52)},
        {"activation": ("tanh", "relu")},
    ],
)
def test_other_heads_and_mixed_activations(parameters, dtype):
    inputs = X.astype(dtype)
    model = MLPRegressorXW(**QUICK | parameters).fit(inputs, np.exp(Y / 3))
    expected = model.predict(inputs).reshape(len(X), -1)
    assert_close(run(model, inputs)[0], expected, dtype)


@pytest.mark.parametrize("given", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize("trained", DTYPES)
def test_large_offset_in_X_costs_no_accuracy(trained, given):
    # Whole numbers that the given type holds exactly, but only just.
    offset = 1.6e7 if given == np.float32 else 1.7e9
    inputs = (np.round(10 * X) + offset * np.array([1, 0, -1, 0])).astype(given)
    model = MLPRegressorXW(**QUICK, dtype=trained).fit(inputs, Y)
    assert model.score(inputs, Y) > 0.5
    assert_allclose(run(model, inputs)[0][:, 0], model.predict(inputs), atol=2e-5)


@pytest.mark.parametrize("given", DTYPES)
@pytest.mark.parametrize("trained", DTYPES)
def test_large_offset_in_y_costs_only_the_outputs_rounding(trained, given):
    model = MLPRegressorXW(**QUICK, dtype=trained).fit(X, Y + 1e6)
    inputs = X.astype(given)
    tolerance = 2e-5 + np.spacing(given(1e6))
    assert_allclose(run(model, inputs)[0][:, 0], model.predict(inputs), 0, tolerance)


def test_float32_graph_needs_no_float64():
    inputs = X + 1e4
    model = MLPRegressorXW(**QUICK, activation="gelu").fit(inputs, Y)
    graph = onnx.shape_inference.infer_shapes(
        to_onnx(model, inputs[:1].astype(np.float32))
    ).graph
    kinds = {value.type.tensor_type.elem_type for value in graph.value_info}
    assert kinds == {onnx.TensorProto.FLOAT}


def test_edited_weights_are_exported():
    inputs = (X + 1e4).astype(np.float32)
    model = MLPRegressorXW(**QUICK).fit(inputs, Y)
    before = model.predict(inputs)
    model.intercepts_[-1] += 3
    assert_close(run(model, inputs)[0][:, 0], before + 3, np.float32)
    model.out_activation_ = "softplus"
    assert_close(run(model, inputs)[0][:, 0], np.logaddexp(before + 3, 0), np.float32)


LABELS = {
    "whole": np.array([-1, 5, 2**40]),
    "small": np.array([3, 4, 200], np.uint8),
    "float": np.array([1.0, 2.0, 7.0]),
    "boolean": np.array([False, True, True]),
    "text": np.array(["a", "é", "猫"]),
    "object": np.array(["low", "mid", "high"], object),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kind", LABELS)
def test_classes(kind, n_classes, dtype):
    inputs = X.astype(dtype)
    model = MLPClassifierXW(**QUICK).fit(inputs, LABELS[kind][THIRDS % n_classes])
    expected = model.predict_proba(inputs)

    labels, shares = run(model, inputs, options={"zipmap": False})
    assert_array_equal(labels, model.predict(inputs))
    assert len(set(labels)) == len(model.classes_)
    assert_close(shares, expected, dtype)

    labels, maps = run(model, inputs)
    assert_array_equal(labels, model.predict(inputs))
    shares = [[row[label] for label in model.classes_.tolist()] for row in maps]
    assert_allclose(shares, expected, atol=1e-5)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("n_labels", [2, 3])
def test_multilabel(n_labels, zipmap, dtype):
    inputs = X.astype(dtype)
    model = MLPClassifierXW(**QUICK).fit(inputs, X[:, :n_labels] > 0)
    labels, shares = run(model, inputs, options={"zipmap": zipmap})
    assert_array_equal(labels, model.predict(inputs), strict=True)
    assert_allclose(pd.DataFrame(shares), model.predict_proba(inputs), atol=1e-5)


@pytest.mark.parametrize("dtype", DTYPES)
def test_other_classifier_options(dtype):
    inputs = X.astype(dtype)
    model = MLPClassifierXW(**QUICK).fit(inputs, LABELS["text"][THIRDS])
    expected = model.predict_proba(inputs)

    _, *columns = run(model, inputs, options={"zipmap": "columns"})
    assert_close(np.column_stack(columns), expected, dtype)
    numbers, _ = run(model, inputs, options={"zipmap": False, "nocl": True})
    assert_array_equal(numbers, expected.argmax(axis=1))
    *_, classes = run(
        model, inputs, options={"zipmap": False, "output_class_labels": True}
    )
    assert_array_equal(classes, model.classes_)


def test_one_class():
    model = MLPClassifierXW(max_iter=1, random_state=0).fit(X, ["only"] * len(X))
    labels, shares = run(model, X, options={"zipmap": False})
    assert set(labels) == {"only"}
    assert_close(shares, model.predict_proba(X), np.float64)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("estimator", [MLPRegressorXW, MLPClassifierXW])
def test_pipeline_on_a_mixed_frame(estimator, dtype):
    frame = pd.DataFrame(X.astype(dtype), columns=list("abcd"))
    frame["colour"] = np.array(["red", "green", "blue"], object)[THIRDS]
    columns = make_column_transformer(
        (StandardScaler(), ["a", "b"]),
        (OneHotEncoder(), ["colour"]),
        remainder="passthrough",
    )
    model = make_pipeline(columns, estimator(**QUICK)).fit(frame, THIRDS)
    assert_allclose(run(model, frame)[0].ravel(), model.predict(frame), atol=1e-4)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("estimator", [MLPRegressorXW, MLPClassifierXW])
def test_grid_search(estimator, dtype):
    inputs = X.astype(dtype)
    search = GridSearchCV(estimator(**QUICK), {"alpha": [1e-4, 1]}, cv=2)
    search.fit(inputs, THIRDS)
    assert_allclose(run(search, inputs)[0].ravel(), search.predict(inputs), atol=1e-4)


@pytest.mark.parametrize("opset", [13, 17])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_older_opsets(activation, opset):
    inputs = X.astype(np.float32)
    model = MLPClassifierXW(**QUICK, activation=activation).fit(inputs, THIRDS)
    _, shares = run(model, inputs, target_opset=opset, options={"zipmap": False})
    assert_close(shares, model.predict_proba(inputs), np.float32)


@pytest.mark.parametrize("estimator", [MLPRegressorXW, MLPClassifierXW])
def test_bad_exports_are_refused(estimator):
    model = estimator(**QUICK).fit(X, THIRDS)
    for wrong in (X[:1, :3], pd.DataFrame(X[:1, :3], columns=list("abc"))):
        with pytest.raises(ValueError, match=r"one tensor of shape \(rows, 4\)"):
            to_onnx(model, wrong)
    model.coefs_[-1] *= 1e60
    with pytest.raises(ValueError, match="too large for float32"):
        to_onnx(model, X[:1].astype(np.float32))


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_frame_needs_no_column_transformer(dtype):
    stamps = 1_700_000_000 + np.arange(len(X))
    frame = pd.DataFrame({"stamp": stamps, "flag": Y > 0, "x": X[:, 0].astype(dtype)})
    model = MLPRegressorXW(**QUICK).fit(frame, Y)
    (predicted,) = run(model, frame)
    assert predicted.dtype == dtype
    assert_allclose(predicted.ravel(), model.predict(frame), atol=2e-5)
    model = MLPClassifierXW(**QUICK).fit(frame, THIRDS)
    labels, shares = run(model, frame, options={"zipmap": False})
    assert_allclose(shares, model.predict_proba(frame), atol=2e-5)
    assert_array_equal(labels, model.predict(frame))
    with pytest.raises(ValueError, match="fitted on the columns"):
        to_onnx(model, frame[["x", "flag", "stamp"]])


def test_columns_keep_names_that_onnx_must_change():
    frame = pd.DataFrame(X, columns=["age (days)", "a.b", "2nd", "größe"])
    model = MLPRegressorXW(**QUICK).fit(frame, Y)
    session = InferenceSession(to_onnx(model, frame[:1]).SerializeToString())
    feed = {source.name: X[:, [i]] for i, source in enumerate(session.get_inputs())}
    assert_close(session.run(None, feed)[0].ravel(), model.predict(frame), np.float64)


def test_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        to_onnx(MLPRegressorXW(), X[:1])
