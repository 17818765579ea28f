"""Gradients, contributions, importances and hidden features of the two MLPs."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import spearmanr
from sklearn.datasets import load_diabetes, load_wine
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.inspection import permutation_importance

from sknn import MLPClassifierXW, MLPRegressorXW

RNG = np.random.default_rng(0)
Z = RNG.normal(size=(300, 4)) * (RNG.random((300, 4)) < 0.7)
UNITS = np.array([1, 1e4, 1e-3, 30])
X = Z * UNITS + [0, 0, 5e-3, 0]
SIGNAL = 2 * Z[:, 0] + np.sin(Z[:, 1]) + 0.5 * Z[:, 2] * Z[:, 0]
FRAME = pd.DataFrame(X, columns=list("abcd"))
HEADS = {
    "one target": (MLPRegressorXW, {}, 100 + 50 * SIGNAL),
    "two targets": (MLPRegressorXW, {}, np.column_stack([SIGNAL, 1e3 * Z[:, 1]])),
    "log link": (MLPRegressorXW, {"loss": "poisson"}, np.exp(SIGNAL / 3)),
    "quantiles": (
        MLPRegressorXW,
        {"loss": "quantile", "quantile": (0.51, 0.49, 0.5)},
        SIGNAL,
    ),
    "two classes": (MLPClassifierXW, {}, SIGNAL > 0),
    "three classes": (MLPClassifierXW, {}, np.digitize(SIGNAL, [-1, 1])),
    "labels": (MLPClassifierXW, {}, np.column_stack([SIGNAL > 0, Z[:, 1] > 0])),
}


def fit(head="one target", X=X, **options):
    kind, own, y = HEADS[head]
    usual = {"hidden_layer_sizes": (9, 7), "max_iter": 30, "learning_rate_init": 0.02}
    return kind(random_state=0, **usual | own | options).fit(X, y)


def prediction(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def raw_outputs(model, X):
    """The model in plain float64 NumPy, from its public weights."""
    names = np.broadcast_to(model.activation, len(model.coefs_) - 1)
    for name, coef, intercept in zip(
        names, model.coefs_, model.intercepts_, strict=False
    ):
        X = reference.ACTIVATIONS[name][0](X @ coef.astype(float) + intercept)
    u = X @ model.coefs_[-1].astype(float) + model.intercepts_[-1]
    return reference.LINKS[model.out_activation_](u)


def check_gradients(model, X, function, rtol=1e-5):
    dense = X.toarray() if sparse.issparse(X) else X
    slopes = [
        (function(dense + step) - function(dense - step)) / 2e-7
        for step in np.diag(1e-7 * UNITS)
    ]
    expected = np.stack(slopes, axis=-1)
    actual = model.input_gradients(X) * UNITS
    assert actual.shape == expected.shape
    assert_allclose(actual, expected, atol=rtol * abs(expected).max())


@pytest.mark.parametrize("head", HEADS)
def test_gradients_of_each_head(head):
    model = fit(head)
    check_gradients(model, X[:30], lambda X: prediction(model, X))


@pytest.mark.parametrize("name", sorted(set(reference.ACTIVATIONS) - {"sigmoid"}))
def test_gradients_of_each_activation(name):
    model = fit()
    model.activation = name, name
    check_gradients(model, X[:30], model.predict)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("standardize", [True, False])
def test_gradients_under_each_scaling(standardize, dtype, form):
    model = fit(X=form(X), standardize=standardize, dtype=dtype, max_iter=3)
    check_gradients(model, form(X[:30]), lambda X: raw_outputs(model, X)[:, 0], 1e-4)


def test_float32_explains_a_timestamp_as_float64_does():
    times = X + np.array([0, 1.7e12, 0, 0])
    narrow, wide = (fit(X=times, dtype=d, max_iter=2) for d in ("float32", "float64"))
    for method in ("input_gradients", "predict_contributions"):
        actual, expected = (getattr(m, method)(times) for m in (narrow, wide))
        is_close = np.isclose(actual, expected, 1e-3, 1e-2 * expected.std(axis=0))
        assert is_close.mean() > 0.98  # Rounding may put a row across a kink.


@pytest.mark.parametrize("head", HEADS)
def test_contributions_add_up_and_match_a_fine_integration(head):
    model, rows, mean = fit(head), X[:20], X.mean(axis=0)
    parts = model.predict_contributions(rows)
    assert_allclose(parts.sum(axis=-1), prediction(model, rows), atol=1e-9)
    assert_allclose(parts[0, ..., -1], prediction(model, mean[np.newaxis])[0])
    spread = prediction(model, X).std(axis=0)
    for row, found in zip(rows, parts, strict=True):
        path = mean + (np.arange(2000)[:, np.newaxis] + 0.5) / 2000 * (row - mean)
        expected = model.input_gradients(path).mean(axis=0) * (row - mean)
        assert (0.03 * spread > abs(found[..., :-1] - expected).T).all()


def test_a_linear_network_gives_coefficients_times_distances():
    model = fit(activation="identity")
    slopes = np.linalg.multi_dot(model.coefs_)[:, 0]
    for baseline, start in [(None, X.mean(axis=0)), (X[7], X[7])]:
        parts = model.predict_contributions(X, baseline=baseline)
        assert_allclose(parts[:, :-1], slopes * (X - start), atol=1e-8)


def test_an_idle_column_gets_nothing():
    model = fit()
    model.coefs_[0][3] = 0
    assert not model.predict_contributions(X)[:, 3].any()
    assert not model.input_gradients(X)[:, 3].any()


def test_wide_sparse_rows_give_what_a_fine_integration_gives():
    words = sparse.hstack([sparse.csr_array(Z), sparse.eye_array(300)], "csr")
    model, zero = fit("three classes", words), np.zeros(304)
    parts = model.predict_contributions(words[:3], baseline=zero)
    assert_allclose(parts.sum(axis=2), model.predict_proba(words[:3]))
    for row, found in zip(words[:3].toarray(), parts, strict=True):
        path = (np.arange(1000)[:, np.newaxis] + 0.5) / 1000 * row
        expected = model.input_gradients(path).mean(axis=0) * row
        assert_allclose(found[:, :-1], expected, atol=0.01)
        assert not found[:, :-1][:, row == 0].any()


@pytest.mark.filterwarnings("error:X does not have")
def test_a_baseline_in_any_form():
    model = fit(X=FRAME)
    expected, row = model.predict_contributions(FRAME[:5]), FRAME.mean()
    forms = [row, row.to_frame().T, row.to_numpy(), list(row), [list(row)]]
    for baseline in [
        *forms,
        sparse.csr_array([row]),
        sparse.csr_matrix(X).mean(axis=0),
    ]:
        parts = model.predict_contributions(FRAME[:5], baseline=baseline)
        assert_allclose(parts, expected, atol=1e-7)


@pytest.mark.parametrize(
    ("baseline", "message"),
    [
        (X[:2], "must be one row"),
        (X[0, :3], "has 3 features, not 4"),
        ([0, np.nan, 0, 0], "baseline contains NaN"),
        (FRAME.iloc[0, ::-1], "feature names should match"),
    ],
)
def test_a_bad_baseline_is_named(baseline, message):
    with pytest.raises(ValueError, match=message):
        fit(X=FRAME, max_iter=1).predict_contributions(FRAME, baseline)


def test_the_baseline_is_the_weighted_mean_whatever_is_standardized():
    weights = RNG.integers(3, size=len(Z))
    for standardize in (True, False, "auto"):
        model = MLPRegressorXW(standardize=standardize, max_iter=2)
        model.fit(Z + 0.2, SIGNAL, weights)
        mean = np.average(Z + 0.2, axis=0, weights=weights)
        assert_allclose(model.predict_contributions(Z)[0, -1], model.predict([mean]))


def test_a_model_with_no_known_mean_needs_a_baseline():
    converted = MLPRegressorXW.from_sklearn((model := fit()).to_sklearn())
    assert not hasattr(converted, "feature_importances_")
    with pytest.raises(ValueError, match=r"baseline=X\.mean"):
        converted.predict_contributions(X)
    parts = converted.predict_contributions(X, X.mean(axis=0))
    assert_allclose(parts, model.predict_contributions(X), atol=5)


@pytest.mark.parametrize(
    "method", ["input_gradients", "predict_contributions", "hidden_features"]
)
def test_bad_calls_are_refused_as_predict_refuses_them(method):
    with pytest.raises(NotFittedError):
        getattr(MLPClassifierXW(), method)(X)
    call = getattr(fit(max_iter=1), method)
    with pytest.raises(ValueError, match="3 features"):
        call(X[:, :3])
    with pytest.raises(ValueError, match="NaN"):
        call(X * [1, np.nan, 1, 1])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_hidden_features(form):
    model = fit(activation=("tanh", "relu"))
    first = np.tanh(X @ model.coefs_[0] + model.intercepts_[0])
    second = (first @ model.coefs_[1] + model.intercepts_[1]).clip(min=0)
    for layer, expected in {0: first, -2: first, 1: second}.items():
        assert_allclose(model.hidden_features(form(X), layer), expected, atol=1e-10)
    assert_allclose(model.hidden_features(form(X)), second, atol=1e-10)
    for layer in (2, -3):
        with pytest.raises(ValueError, match="for 2 hidden layer"):
            model.hidden_features(X, layer)
    assert not hasattr(model, "transform")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("head", HEADS)
def test_importances_are_shares_that_put_the_idle_column_last(head, form):
    importances = fit(head, form(X), max_iter=60).feature_importances_
    assert importances.shape == (4,)
    assert importances.sum() == pytest.approx(1)
    assert 0 <= importances[3] < min(importances[:2]) / 2


def test_importances_of_a_linear_network_are_its_standardized_coefficients():
    model = fit(activation="identity", solver="lbfgs")
    sizes = abs(np.linalg.multi_dot(model.coefs_)[:, 0]) * X.std(axis=0)
    assert_allclose(model.feature_importances_, sizes / sizes.sum())


def test_importances_ignore_units():
    first, second = (fit(X=data, standardize=True) for data in (X, X * 1e6 / UNITS**2))
    assert_allclose(first.feature_importances_, second.feature_importances_, 1e-6)


@pytest.mark.parametrize(("X", "y"), [(X, np.full(300, 3.0)), (X * 0 + 1, SIGNAL)])
def test_a_constant_model_has_equal_importances(X, y):
    assert_array_equal(MLPRegressorXW(max_iter=5).fit(X, y).feature_importances_, 0.25)


@pytest.mark.parametrize(
    ("kind", "load"), [(MLPRegressorXW, load_diabetes), (MLPClassifierXW, load_wine)]
)
def test_importances_rank_as_permutation_does(kind, load):
    X, y = load(return_X_y=True)
    X = np.hstack(
        [X / X.std(axis=0), np.random.default_rng(0).normal(size=(len(X), 3))]
    )
    model = kind(alpha=1.0, random_state=0).fit(X, y)
    scoring = "neg_log_loss" if kind is MLPClassifierXW else "r2"
    found = permutation_importance(model, X, y, scoring=scoring, random_state=0)
    importances = model.feature_importances_
    assert spearmanr(importances, found.importances_mean)[0] > 0.8
    assert importances[-3:].max() < np.median(importances[:-3])


def test_selectors_find_the_columns():
    model = MLPRegressorXW(random_state=0)
    for selector in (
        RFE(model, n_features_to_select=2),
        SelectFromModel(model, threshold=0.15),
    ):
        assert list(selector.fit(X, SIGNAL).get_support()) == [1, 1, 0, 0]


def test_importances_last_until_partial_fit_and_the_mean_outlasts_it():
    model = fit()
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert_array_equal(twin.feature_importances_, model.feature_importances_)
        assert_array_equal(
            twin.predict_contributions(X), model.predict_contributions(X)
        )
    assert X[5].tobytes() not in pickle.dumps(model)
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(X * np.nan, SIGNAL)
    assert hasattr(model, "feature_importances_")
    model.partial_fit(X[:5], SIGNAL[:5])
    assert not hasattr(model, "feature_importances_")
    start = model.predict_contributions(X[:1])[0, -1]
    assert start == pytest.approx(model.predict([X.mean(axis=0)])[0])
