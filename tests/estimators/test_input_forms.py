"""Data as users hold it gives the result of a clean array, and is never changed."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import (
    assert_same_model,
    both_dtypes,
    both_estimators,
    each_task,
    feed,
    make_learner,
    make_model,
    outputs,
    raw_data,
    scaled_data,
    snapshot,
)
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from sknn import MLPRegressorXW

NAMES = list("abcde")


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def misaligned(array):
    memory = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype)
    memory[:] = array.ravel()
    return memory.reshape(array.shape)


ARRAY_FORMS = {
    "list": np.ndarray.tolist,
    "fortran": np.asfortranarray,
    "strided": lambda array: array.repeat(2, axis=-1)[..., ::2],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "read-only": read_only,
    "misaligned": misaligned,
    "big-endian": lambda array: array.astype(">f8"),
    "masked": np.ma.array,
    "int64": lambda array: array.astype(np.int64),
    "uint8": lambda array: array.astype(np.uint8),
    "float16": lambda array: array.astype(np.float16),
    "long double": lambda array: array.astype(np.longdouble),
    "object": lambda array: array.astype(object),
}
FRAME_FORMS = {
    "pandas": lambda X: pd.DataFrame(X, columns=NAMES, index=np.arange(len(X))[::-1]),
    "unnamed": pd.DataFrame,
    "nullable": lambda X: pd.DataFrame(X, columns=NAMES).astype(
        {"a": "Int64", "b": "Float32", "c": "UInt8", "e": "boolean"}
    ),
    "mixed": lambda X: pd.DataFrame(X, columns=NAMES).astype(
        {"a": int, "b": "float32", "c": object, "d": "category", "e": bool}
    ),
    "polars": lambda X: pl.DataFrame(X, NAMES, orient="row").cast(
        {"a": pl.Int32, "b": pl.Float32, "e": pl.Boolean}
    ),
}


def whole_numbers():
    """Return X, y and weights that every dtype holds exactly. Column e is 0 or 1."""
    generator = np.random.default_rng(0)
    X = generator.integers(0, [200, 50, 9, 4, 2], (300, 5)).astype(float)
    return X, X[:, 1] + 20 * X[:, 3], 1 + X[:, 4]


@pytest.mark.parametrize("form", ARRAY_FORMS | FRAME_FORMS)
def test_forms_of_X(form):
    X, y, _ = whole_numbers()
    convert = (ARRAY_FORMS | FRAME_FORMS)[form]
    model = make_model().fit(convert(X), y).partial_fit(convert(X[:7]), y[:7])
    expected = make_model().fit(X, y).partial_fit(X[:7], y[:7])
    assert_same_model(model, expected)
    for n_rows in (300, 300, 1):
        rows = X[:n_rows]
        assert_array_equal(model.predict(convert(rows)), expected.predict(rows))


@pytest.mark.parametrize(
    "convert",
    [
        *ARRAY_FORMS.values(),
        pd.Series,
        pl.Series,
        lambda y: pd.Series(y, dtype="Int64"),
    ],
)
def test_forms_of_targets_and_weights(convert):
    X, y, weights = whole_numbers()
    model = make_model().fit(X, convert(y), convert(weights))
    assert_same_model(model, make_model().fit(X, y, weights))


@pytest.mark.parametrize("convert", [*ARRAY_FORMS.values(), sparse.csr_array])
def test_forms_of_several_targets(convert):
    X, *_ = whole_numbers()
    model = make_model().fit(X, convert(X[:, :2].copy()))
    assert_same_model(model, make_model().fit(X, X[:, :2]))


def test_boolean_X():
    X, y = scaled_data()
    assert_same_model(make_model().fit(X > 0, y), make_model().fit(1.0 * (X > 0), y))


@pytest.mark.parametrize(
    "convert",
    [
        lambda y: y.astype(float),
        lambda y: y.astype(np.uint8),
        lambda y: y - 1,
        lambda y: y.astype(object),
        lambda y: pd.Series(y + 2**60, dtype="Int64"),
        lambda y: np.array(["ant", "bee", "émeu"])[y],
        lambda y: np.array(["ant", "bee", "cat"], dtype=object)[y],
        lambda y: [["ant", "bee", "cat"][index] for index in y],
        lambda y: pd.Series(np.array(list("abc"))[y], dtype="category"),
        lambda y: pd.Series(np.array(list("abc"))[y], dtype="string"),
        lambda y: pd.Series(y, dtype="Int64"),
        lambda y: pl.Series(np.array(list("abc"))[y]),
    ],
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_any_type_of_label(convert, n_classes):
    X, y = raw_data("multiclass")
    y = y // 10 % n_classes
    model, expected = (make_model("multiclass", early_stopping=True) for _ in range(2))
    model.fit(X, convert(y)).set_params(early_stopping=False)
    expected.fit(X, y).set_params(early_stopping=False)
    assert_same_model(model.partial_fit(X, convert(y)), expected.partial_fit(X, y))
    assert model.predict(X).tolist() == list(convert(expected.predict(X)))


@pytest.mark.parametrize("dtype", [bool, "boolean", object])
def test_boolean_labels_come_back_boolean(dtype):
    X, y = raw_data("binary")
    labels, model = pd.Series(y == "yes", dtype=dtype), make_learner("binary")
    predicted = (
        feed(model, X, labels).set_params(warm_start=True).fit(X, labels).predict(X)
    )
    assert predicted.dtype == bool
    assert np.mean(predicted == (y == "yes")) > 0.9


def test_sparse_multilabel_targets_give_sparse_predictions():
    X, y = raw_data("multilabel")
    predicted = make_model("multilabel").fit(X, sparse.csr_matrix(y)).predict(X)
    expected = make_model("multilabel").fit(X, y).predict(X)
    assert_array_equal(predicted.toarray(), expected)


@both_estimators
def test_a_column_of_targets_warns_and_is_flattened(task):
    X, y = raw_data(task)
    with pytest.warns(DataConversionWarning):
        model = make_model(task).fit(X, y[:, np.newaxis])
    assert model.predict(X).shape == y.shape


def with_duplicates(X):
    X = sparse.csr_array(X)
    parts = X.data.repeat(2) / 2, X.indices.repeat(2), 2 * X.indptr
    return sparse.csr_array(parts, X.shape)


def with_wide_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


@pytest.mark.parametrize(
    "convert",
    [
        *(sparse.csr_matrix, sparse.csr_array, sparse.csc_array, sparse.coo_array),
        *(sparse.lil_array, sparse.dok_array, sparse.bsr_array, sparse.dia_array),
        *(with_duplicates, with_wide_indices),
        lambda X: sparse.csr_array(X.astype(np.int16)),
        lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    ],
)
def test_any_sparse_format(convert):
    X, y, _ = (part[:60] for part in whole_numbers())
    X = X * (np.arange(X.size).reshape(X.shape) % 3 > 0)
    given_X = convert(X)
    before = snapshot(copy.deepcopy(given_X))
    model, expected = make_model().fit(given_X, y), make_model().fit(X, y)
    assert_same_model(model, expected, 1e-9)
    assert_allclose(model.predict(given_X), expected.predict(X), 1e-9)
    assert snapshot(copy.deepcopy(given_X)) == before


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 2**16),
    density=st.sampled_from([0, 0.02, 0.3, 1]),
    offset=st.sampled_from([0, 3, 2000]),
    standardize=st.sampled_from(["auto", True]),
    solver=st.sampled_from(["adam", "sgd", "lbfgs"]),
    is_weighted=st.booleans(),
)
def test_sparse_equals_dense(seed, density, offset, standardize, solver, is_weighted):
    generator, (X, y) = np.random.default_rng(seed), scaled_data(n_rows=70, seed=seed)
    X[:, 1:] *= 50 * (generator.random((70, 4)) < density)
    X[:, 0] += offset
    weights = generator.integers(0, 3, 70) if is_weighted else None
    model, expected = (
        make_model(standardize=standardize, solver=solver, early_stopping=True).fit(
            form(X), y, weights, X_val=other_form(X[:20]), y_val=y[:20]
        )
        for form, other_form in [
            (sparse.csr_array, np.array),
            (np.array, sparse.csr_array),
        ]
    )
    assert_allclose(model.predict(sparse.csr_array(X)), expected.predict(X), 1e-7, 1e-7)


@each_task
@both_dtypes
def test_input_is_never_modified(task, dtype):
    X, y = raw_data(task)
    arrays = X.astype(dtype), y, np.full(len(y), 1e-3)
    originals = copy.deepcopy(arrays)
    model = make_model(task, early_stopping=True).fit(*arrays)
    model.set_params(early_stopping=False).partial_fit(*arrays).predict(arrays[0])
    for array, original in zip(arrays, originals, strict=True):
        assert_array_equal(array, original)


def test_predictions_do_not_share_memory():
    X, y = raw_data()
    model = make_model().fit(X, y)
    first = model.predict(X[:1])
    kept = first.copy()
    model.predict(X[1:2])
    assert_array_equal(first, kept)


@pytest.mark.parametrize(
    ("X_dtype", "dtype", "expected"),
    [
        ("float32", None, "float32"),
        ("int32", None, "float64"),
        ("float64", "float32", "float32"),
        ("float64", np.float32, "float32"),
        ("float32", np.dtype("float64"), "float64"),
    ],
)
def test_the_model_s_dtype(X_dtype, dtype, expected):
    X, y, _ = whole_numbers()
    model = make_model(dtype=dtype).fit(X.astype(X_dtype), y).partial_fit(X, y)
    arrays = *model.coefs_, *model.intercepts_, model.predict(X)
    assert {array.dtype.name for array in arrays} == {expected}


@pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs"])
@pytest.mark.parametrize("schedule", ["cosine", "invscaling"])
def test_numpy_scalars_serve_as_parameters(solver, schedule):
    scalars = {
        "hidden_layer_sizes": np.array([100, 100], np.int8),
        "max_iter": np.int8(20),
        "batch_size": np.uint8(20),
        "n_threads": np.uint8(2),
        "n_iter_no_change": np.uint8(3),
        "power_t": np.uint8(1),
        "random_state": np.uint16(4),
        "learning_rate_init": np.float32(0.01),
        "beta_2": np.float32(0.999),
        "dropout": np.float16(0.1),
        "validation_fraction": np.float32(0.2),
        "early_stopping": np.True_,
        "standardize": np.True_,
        "activation": np.str_("tanh"),
    }
    plain = {name: value.tolist() for name, value in scalars.items()}
    X, y = raw_data()
    model, expected = (
        make_model(solver=solver, learning_rate=schedule, **options).fit(X, y)
        for options in (scalars, plain)
    )
    assert_same_model(model, expected)
    assert_array_equal(model.predict(X), expected.predict(X))


@both_estimators
@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
@pytest.mark.parametrize("n_rows", [1, 2, 3])
def test_very_few_rows_are_learned(task, solver, n_rows):
    X, y = raw_data(task, n_rows)
    model = make_learner(task, solver=solver, batch_size="auto", max_iter=200).fit(X, y)
    assert_allclose(model.predict(X), y, rtol=1e-3)


@pytest.mark.parametrize("constant", [0, 1e-9, -7, 1e12])
def test_constant_columns_and_targets(constant):
    X, y = raw_data()
    X[:, 3] = constant
    assert make_learner().fit(X, y).score(X, y) > 0.95
    predicted = make_learner().fit(X, np.full(len(X), constant)).predict(X)
    assert_allclose(predicted, constant, rtol=1e-12)


@each_task
def test_one_feature(task):
    X, y = scaled_data(task, n_features=1)
    model = feed(make_learner(task).fit(1e3 * X, y), 1e3 * X, y)
    assert np.isfinite(outputs(model, 1e3 * X)).all()
    assert model.score(1e3 * X, y) > (0.2 if task == "counts" else 0.7)


def test_a_few_rows_in_a_list_or_of_integers():
    """These skip scikit-learn's checks, which take longer than the call."""
    X = np.arange(12.0).reshape(4, 3) % 5
    clean, other = (
        MLPRegressorXW(random_state=0).partial_fit(X, X[:, 0]) for _ in "ab"
    )
    clean.partial_fit(X, X[:, 1])
    other.partial_fit(X.tolist(), X[:, 1].astype(int).tolist())
    for rows in (X.tolist(), X.astype(np.uint8), list(X)):
        assert np.array_equal(other.predict(rows), clean.predict(X))
    for bad in ([[1, 2, 3], [1, 2]], [[1, "a", 3]], [[1, None, 3]], [1, 2, 3], [[]]):
        with pytest.raises(ValueError):
            other.predict(bad)
