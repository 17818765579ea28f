"""Bad input gets a quick error that names its cause, and changes no fitted model."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import (
    both_estimators,
    feed,
    make_model,
    raw_data,
    scaled_data,
    snapshot,
)
from scipy import sparse
from sklearn.exceptions import NotFittedError

from sknn._compiler.jit import Kernel

X, y = raw_data(n_rows=40)
LABELS = np.arange(40) % 3
NAMES = ["age", "dose", "height", "pulse", "weight"]


@pytest.fixture
def no_kernels(monkeypatch):
    """Fail a test that reaches for compiled code, whether it is cached or not."""

    def refuse(*arguments):
        pytest.fail("a kernel was asked for")

    def forbid():
        monkeypatch.setattr(Kernel, "address", refuse)
        monkeypatch.setattr("sknn._model.scales.survey", refuse)
        monkeypatch.setattr("sknn._training.epochs.shuffle_in_place", refuse)

    return forbid


def changed(array, index, value):
    array = array.astype(type(value) if isinstance(value, float) else object)
    array[index] = value
    return array


def broken(kind, part, index, value):
    matrix = kind(X)
    getattr(matrix, part)[index] = value
    return matrix


def frame(array, **more):
    return pd.DataFrame(array, columns=NAMES).assign(**more)


BAD_X = [
    (changed(X, (3, 2), np.nan), "X contains NaN in column 2"),
    (changed(X, (39, 4), -np.inf), "X contains infinity in column 4"),
    (sparse.csc_array(changed(X, (3, 2), np.nan)), "X contains NaN in column 2"),
    (changed(X, (3, 1), None), "NaN in column 1"),
    (changed(X, (3, 1), "tall"), "Column 1 of X is not numeric"),
    (changed(X, (3, 1), np.nan).astype("m8[s]"), "NaN in column 1"),
    (X + 1j, "Complex"),
    (X[:, 0], "Expected 2D"),
    (X[np.newaxis], "dim 3"),
    (X[:0], "0 sample"),
    (X[:, :0], "0 feature"),
    (sparse.csr_array((0, 5)), "0 sample"),
    (sparse.coo_array(X[:, 0]), "Expected 2D"),
    (sparse.csr_array((40, 2**31)), "columns"),
    (broken(sparse.csr_array, "indices", 7, 5), "malformed"),
    (broken(sparse.csr_array, "indices", 7, -1), "malformed"),
    (broken(sparse.csr_array, "indptr", 7, 10**6), "malformed"),
    (broken(sparse.csr_array, "indptr", -1, 10**6), "malformed"),
    (broken(sparse.csr_array, "indptr", -1, 0), "malformed"),
    (broken(sparse.csc_array, "indices", 7, 40), "malformed"),
    (broken(sparse.bsr_array, "indices", 0, 99), "malformed"),
    (broken(sparse.coo_array, "col", 7, 5), "malformed"),
    (broken(sparse.coo_array, "row", 7, -3), "malformed"),
    (broken(sparse.lil_array, "rows", 7, [0, 1, 2, 3, 99]), "malformed"),
]


@pytest.mark.parametrize(("bad", "message"), BAD_X)
def test_bad_X(bad, message, no_kernels):
    model = make_model().fit(X, y)
    before = snapshot(model)
    model.predict(X)
    with pytest.raises(ValueError, match=message):
        model.predict(bad)
    no_kernels()
    for method in (model.fit, model.partial_fit):
        with pytest.raises(ValueError, match=message):
            method(bad, y)
    assert snapshot(model) == before


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (frame(changed(X, (3, 2), np.nan)), "NaN in column 'height'"),
        (frame(changed(X, (3, 2), np.nan)).astype("Float64"), "NaN in column 'height'"),
        (frame(X, pulse="fast"), "Column 'pulse' of X is not numeric"),
        (frame(X, pulse=pd.Categorical(["a"] * 40)), "Column 'pulse'"),
        (frame(X, dose=pd.Timestamp("2020-01-01")), "Column 'dose'"),
        (pl.DataFrame(X, NAMES).with_columns(dose=pl.lit("a")), "Column 'dose'"),
        (pl.DataFrame(X, NAMES).shift(1), "NaN in column 'age'"),
    ],
)
def test_a_bad_column_is_named(bad, message):
    model = make_model().fit(frame(X), y)
    model.predict(frame(X))
    for call in (lambda: model.predict(bad), lambda: model.fit(bad, y)):
        with pytest.raises((ValueError, TypeError), match=message):
            call()


def test_a_nan_is_found_in_a_large_array():
    large = np.ones((20_000, 5))
    large[-1, 3] = np.nan
    with pytest.raises(ValueError, match="NaN in column 3"):
        make_model().fit(large, large[:, 0])


def test_columns_must_match_those_of_the_fit():
    model = make_model().fit(frame(X), y)
    model.predict(frame(X))
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame(X)[NAMES[::-1]])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(X)
    assert not hasattr(model.fit(X, y), "feature_names_in_")
    with pytest.raises(ValueError, match="X has 4 features"):
        model.predict(X[:, 1:])


@pytest.mark.parametrize(
    ("task", "arguments", "message"),
    [
        ("regression", {"y": None}, "requires y"),
        ("regression", {"y": y[1:]}, "inconsistent numbers of samples"),
        ("regression", {"y": changed(y, 3, np.nan)}, "y contains NaN"),
        ("regression", {"y": changed(y, 3, np.inf)}, "y contains infinity"),
        ("regression", {"y": changed(y, 3, "tall")}, "tall"),
        ("regression", {"y": np.ones((40, 2, 2))}, "dim 3"),
        (
            "regression",
            {"y": pd.Series([1, None] * 20, dtype="m8[s]")},
            "y contains NaN",
        ),
        ("counts", {"y": -y}, "no negative values"),
        ("regression", {"sample_weight": y[1:]}, "sample_weight.shape"),
        ("regression", {"sample_weight": changed(y, 3, -1.0)}, "Negative values"),
        ("regression", {"sample_weight": changed(y, 3, np.nan)}, "contains NaN"),
        ("regression", {"sample_weight": 0 * y}, "non-zero"),
        ("regression", {"sample_weight": 1e308}, "too large"),
        ("regression", {"X_val": X}, "together"),
        ("regression", {"sample_weight_val": y}, "together"),
        ("regression", {"X_val": X[:, 1:], "y_val": y}, "4 features"),
        ("regression", {"X_val": X * np.nan, "y_val": y}, "X_val contains NaN"),
        ("regression", {"X_val": X, "y_val": y[1:]}, "y_val has shape"),
        ("regression", {"X_val": X, "y_val": X}, "y_val has 5 columns"),
        ("regression", {"X_val": X, "y_val": y, "sample_weight_val": 0}, "all zero"),
        ("multiclass", {"y": y}, "Unknown label type"),
        ("multiclass", {"y": changed(LABELS, 3, np.nan)}, "NaN"),
        ("multiclass", {"y": changed(LABELS.astype(str), 3, None)}, "missing"),
        ("multiclass", {"y": changed(LABELS.astype(str), 3, 7)}, "one type"),
        ("multiclass", {"y": pd.Series(["a", None] * 20, dtype="string")}, "missing"),
        ("multiclass", {"y": np.c_[LABELS, LABELS]}, "Multioutput"),
        ("multiclass", {"X_val": X, "y_val": LABELS + 1}, "`y_val` has classes"),
        ("multiclass", {"X_val": X, "y_val": np.eye(3)[LABELS]}, "multilabel"),
    ],
)
def test_bad_targets_and_weights(task, arguments, message, no_kernels):
    good = {"X": X, "y": LABELS if task == "multiclass" else y}
    model = make_model(task).fit(**good)
    before = snapshot(model)
    no_kernels()
    with pytest.raises(ValueError, match=message):
        model.fit(**good | arguments)
    assert snapshot(model) == before


@pytest.mark.parametrize(
    ("task", "name", "value"),
    [
        *[("regression", "hidden_layer_sizes", v) for v in (0, [5, -1], [2.5], "big")],
        *[("regression", "dtype", v) for v in ("float16", int, np.dtype(int))],
        *[("regression", "alpha", v) for v in (-1, np.nan, np.inf)],
        ("regression", "activation", "swish"),
        ("regression", "loss", "log_loss"),
        ("regression", "batch_size", 0),
        ("regression", "dropout", 1),
        ("regression", "quantile", 1),
        ("regression", "huber_delta", 0),
        ("regression", "weight_decay", -0.1),
        ("regression", "standardize", "yes"),
        ("regression", "n_threads", 0),
        ("regression", "device", "tpu"),
        ("multiclass", "class_weight", "even"),
        ("multiclass", "class_weight", {0: -1}),
        ("multiclass", "class_weight", [{0: 1}, {0: 1}]),
    ],
)
def test_bad_parameters(task, name, value, no_kernels):
    model = make_model(task).fit(X, LABELS).set_params(**{name: value})
    no_kernels()
    for method in (model.fit, model.partial_fit):
        with pytest.raises(ValueError, match=name):
            method(X, LABELS)


@pytest.mark.parametrize("fraction", [0, 0.01, 0.999])
def test_a_validation_fraction_that_leaves_too_few_rows(fraction, no_kernels):
    no_kernels()
    with pytest.raises(ValueError, match="validation_fraction"):
        make_model(early_stopping=True, validation_fraction=fraction).fit(X, y)


@pytest.mark.parametrize("sizes", [(10**6, 10**6), (10**13,), (2**70,)])
def test_a_network_too_large_for_memory(sizes, no_kernels):
    no_kernels()
    with pytest.raises(MemoryError, match=r"[\d,]+ parameters .* GiB"):
        make_model(hidden_layer_sizes=sizes).fit(X, y)


@both_estimators
def test_a_refused_first_call_leaves_the_model_unfitted(task):
    model = make_model(task)
    with pytest.raises(ValueError, match="Negative"):
        feed(model, X, LABELS, sample_weight=-y)
    assert vars(model) == model.get_params()
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_the_classes_of_a_stream():
    model = make_model("multiclass")
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit(X, LABELS)
    before = snapshot(model.partial_fit(X, LABELS, classes=[2, 1, 0]))
    with pytest.raises(ValueError, match="not the same as on last call"):
        model.partial_fit(X, LABELS, classes=[0, 1, 2, 3])
    for unknown in (LABELS + 1, LABELS.astype(str), LABELS + 0.5):
        with pytest.raises(ValueError, match="`y` has classes not in"):
            model.partial_fit(X, unknown)
    assert snapshot(model) == before


@pytest.mark.parametrize(
    ("dtype", "X_unit", "y_unit", "message"),
    [
        ("float32", 1e40, 1, "units of X .* float32"),
        ("float32", 1, 1e-40, "units of y .* float32"),
        ("float64", 1e-315, 1, "units of X .* float64"),
        ("float64", 1e-200, 1e200, "units of X .* float64"),
    ],
)
def test_units_that_the_weights_cannot_hold(dtype, X_unit, y_unit, message):
    inputs, targets = scaled_data()
    model = make_model(dtype=dtype, hidden_layer_sizes=())
    for method in (model.fit, model.partial_fit):
        with pytest.raises(ValueError, match=message):
            method(inputs * X_unit, targets * y_unit)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_an_input_that_overflows_a_float32_model(form):
    model = make_model(dtype="float32").fit(*scaled_data())
    with pytest.raises(ValueError, match="too large for float32"):
        model.predict(form(X * 1e60))
