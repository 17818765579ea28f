"""`X_val`, the validation curves, and the epoch that early stopping keeps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import (
    assert_same_model,
    each_task,
    make_learner,
    make_model,
    raw_data,
    scaled_data,
)
from scipy.special import xlogy
from sklearn import metrics


def loss_by_hand(task, model, X, y, weights):
    if task in ("binary", "multiclass"):
        return metrics.log_loss(y, model.predict_proba(X), sample_weight=weights)
    if task == "multilabel":
        p = model.predict_proba(X)
        return np.average(-np.log(np.where(y, p, 1 - p)).sum(axis=1), weights=weights)
    predicted = model.predict(X)
    if task == "counts":
        return np.average(xlogy(y, y / predicted) - y + predicted, weights=weights)
    return metrics.mean_squared_error(y, predicted, sample_weight=weights) / 2


@each_task
def test_the_curves_are_the_score_and_the_loss_on_those_rows(task):
    (X, y), (X_val, y_val) = scaled_data(task), scaled_data(task, 70, seed=1)
    weights = np.arange(70) % 3
    model = make_model(task)
    model.fit(X, y, X_val=X_val, y_val=y_val, sample_weight_val=weights)
    assert len(model.validation_scores_) == len(model.validation_loss_curve_) == 5
    assert_allclose(model.validation_scores_[-1], model.score(X_val, y_val, weights))
    expected = loss_by_hand(task, model, X_val, y_val, weights)
    assert_allclose(model.validation_loss_curve_[-1], expected)
    assert_same_model(model, make_model(task).fit(X, y))


@each_task
def test_early_stopping_trains_on_every_row_and_keeps_the_best_epoch(task):
    (X, y), (X_val, y_val) = raw_data(task, 64), raw_data(task, seed=1)
    model = make_learner(task, early_stopping=True, max_iter=2000, tol=1e-3)
    model.fit(X, y, X_val=X_val, y_val=y_val)
    assert model.t_ == 64 * model.n_iter_ < 64 * 2000
    assert model.best_validation_score_ == max(model.validation_scores_)
    assert_allclose(model.score(X_val, y_val), model.best_validation_score_)


@pytest.mark.parametrize("loss", ["quantile", "huber", "absolute_error"])
def test_robust_losses_stop_by_the_validation_loss(loss):
    (X, y), (X_val, y_val) = raw_data(n_rows=64), raw_data(seed=1)
    model = make_learner(loss=loss, quantile=0.9, early_stopping=True, max_iter=2000)
    model.fit(X, y, X_val=X_val, y_val=y_val)
    best = int(np.argmin(model.validation_loss_curve_))
    assert best + 1 < model.n_iter_
    expected = make_learner(loss=loss, quantile=0.9, n_iter_no_change=np.inf)
    expected.set_params(max_iter=best + 1).fit(X, y)
    assert_allclose(model.predict(X), expected.predict(X))


def test_flat_accuracy_on_a_rare_class_does_not_restore_the_first_epoch():
    X, signal = scaled_data(n_rows=3000)
    y = signal > np.quantile(signal, 0.98)
    model = make_model(
        "binary", hidden_layer_sizes=100, early_stopping=True, max_iter=200
    )
    model.fit(X, y)
    assert len(set(model.validation_scores_[2:14])) == 1
    assert metrics.roc_auc_score(y, model.predict_proba(X)[:, 1]) > 0.97


def test_perfect_accuracy_ends_the_fit_though_the_loss_still_falls():
    X, y = scaled_data("binary")
    X[:, 0] = np.where(y == "yes", 1, -1)
    model = make_learner("binary", early_stopping=True).fit(X, y)
    assert model.n_iter_ == model.validation_scores_.index(1) + 12


def test_a_single_validation_row_is_judged_by_its_loss():
    X, y = raw_data()
    model = make_learner(early_stopping=True, learning_rate_init=1e-3)
    model.fit(X, y, X_val=X[:1], y_val=y[:1])
    loss = ((model.predict(X[:1])[0] - y[0]) / y.std()) ** 2 / 2
    assert loss == pytest.approx(min(model.validation_loss_curve_))
    assert loss < model.validation_loss_curve_[0]


def test_without_validation_rows_there_are_no_curves():
    model = make_model().fit(*raw_data())
    assert model.validation_scores_ is model.validation_loss_curve_ is None
