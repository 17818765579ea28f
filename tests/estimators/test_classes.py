"""Probabilities and class weights."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import (
    CLASSIFICATIONS,
    assert_same_model,
    both_dtypes,
    make_learner,
    make_model,
    raw_data,
    scaled_data,
)
from sklearn.utils.class_weight import compute_sample_weight

each_classification = pytest.mark.parametrize("task", CLASSIFICATIONS)


@each_classification
def test_labels_and_logarithms_follow_the_probabilities(task):
    X, y = raw_data(task)
    model = make_learner(task, max_iter=10).fit(X, y)
    probabilities = model.predict_proba(X)
    assert_allclose(np.exp(model.predict_log_proba(X)), probabilities, atol=1e-14)
    if task == "multilabel":
        assert_array_equal(model.predict(X), probabilities > 0.5)
    else:
        assert_allclose(probabilities.sum(axis=1), 1)
        assert_array_equal(model.predict(X), np.unique(y)[probabilities.argmax(axis=1)])


@each_classification
@both_dtypes
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_log_probabilities_stay_finite_at_extreme_inputs(task, dtype):
    X, y = scaled_data(task)
    model = make_model(task, dtype=dtype).fit(X, y)
    logarithms = model.predict_log_proba(1e9 * X)
    assert model.predict_proba(1e9 * X).min() < 1e-30
    assert -np.inf < logarithms.min() < -1e6
    assert logarithms.max() == 0


def test_a_single_class():
    X, _ = raw_data()
    model = make_model("binary").fit(X, ["only"] * len(X))
    assert set(model.predict(X)) == {"only"}


@pytest.mark.parametrize(
    ("task", "class_weight"),
    [
        *[(task, "balanced") for task in CLASSIFICATIONS],
        ("binary", {"yes": 4}),
        ("multiclass", {0: 0, 10: 2.5, 20: 1}),
        ("multilabel", [{0: 1, 1: 3}, {0: 2, 1: 1}, {0: 1, 1: 0.5}]),
    ],
)
def test_class_weights_are_sample_weights(task, class_weight):
    X, y = raw_data(task)
    weights = compute_sample_weight(class_weight, y)
    model = make_model(task, class_weight=class_weight)
    model.fit(X, y, X_val=X[:30], y_val=y[:30])
    expected = make_model(task)
    expected.fit(
        X, y, weights, X_val=X[:30], y_val=y[:30], sample_weight_val=weights[:30]
    )
    assert_same_model(model, expected, 1e-9)
    assert_allclose(model.validation_loss_curve_, expected.validation_loss_curve_)


def test_balancing_counts_weights_as_repeated_rows():
    X, y = raw_data("multiclass")
    counts = np.where(y == 20, 0, 1 + 2 * (y == 10))
    counts[np.argmax(y == 20)] = 1
    model, expected = (
        make_model("multiclass", class_weight="balanced", batch_size="full", alpha=1)
        for _ in range(2)
    )
    expected.fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_same_model(model.fit(X, y, counts), expected, 1e-9)


@pytest.mark.parametrize(
    ("task", "class_weight", "label", "weight"),
    [("multiclass", {10: 3}, 10, 3), ("multilabel", [{1: 3}] * 3, [1, 0, 1], 9)],
)
def test_class_weights_on_a_row_of_a_stream(task, class_weight, label, weight):
    X, y = raw_data(task)
    model, expected = (make_model(task).fit(X, y) for _ in range(2))
    model.set_params(class_weight=class_weight).partial_fit(X[:1], [label], [2])
    assert_same_model(model, expected.partial_fit(X[:1], [label], [2 * weight]))


def test_a_stream_cannot_be_balanced():
    X, y = raw_data("binary")
    with pytest.raises(ValueError, match="'balanced' is not supported for partial_fit"):
        make_model("binary", class_weight="balanced").partial_fit(X, y, classes=y)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
@pytest.mark.parametrize(
    "form", [list, lambda y: np.array(y, object), pd.Series, pd.Categorical]
)
def test_a_missing_label_is_refused(gap, form):
    X, y = raw_data("binary", 20)
    labels = form([*y[:-1].tolist(), gap])
    with pytest.raises(ValueError, match="missing"):
        make_model("binary").fit(X, labels)
    with pytest.raises(ValueError, match="missing"):
        make_model("binary").fit(X, y).partial_fit(X, labels)
