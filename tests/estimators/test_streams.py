"""`partial_fit`, down to one row a call."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import (
    assert_same_model,
    both_dtypes,
    each_task,
    feed,
    flat_weights,
    make_learner,
    make_model,
    outputs,
    raw_data,
    scaled_data,
)
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import r2_score
from sklearn.preprocessing import StandardScaler


def pieces(n_rows, size):
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def stream(model, X, y, size):
    for rows in pieces(len(y), size):
        feed(model, X[rows], y[rows], all_y=y)
    return model


def running_moments(values, stop):
    """What a StandardScaler holds after `partial_fit` on the rows before `stop`."""
    deviation = values[:stop].std(axis=0)
    return values[:stop].mean(axis=0), np.where(deviation > 0, deviation, 1)


def test_the_running_moments_are_a_standard_scaler_s():
    X, _ = raw_data()
    scaler = StandardScaler()
    for stop in range(1, 5):
        scaler.partial_fit(X[stop - 1 : stop])
        assert_allclose(running_moments(X, stop), (scaler.mean_, scaler.scale_))


@pytest.mark.parametrize("task", ["regression", "multiclass"])
@pytest.mark.parametrize(("size", "dtype"), [(1, "float64"), (1, "float32"), (9, None)])
def test_a_raw_stream_learns_as_it_would_behind_a_running_scaler(task, size, dtype):
    (X, y), (X_test, y_test) = raw_data(task, 900), raw_data(task, 1000, seed=1)
    model = make_learner(task, batch_size="auto", dtype=dtype)
    behind = clone(model).set_params(standardize=False)
    for rows in pieces(len(y), size):
        mean, scale = running_moments(X, rows.stop)
        y_mean, y_scale = running_moments(y, rows.stop)
        targets = (y[rows] - y_mean) / y_scale if task == "regression" else y[rows]
        feed(behind, (X[rows] - mean) / scale, targets, all_y=y)
    standard_y = (y_test - y_mean) / y_scale if task == "regression" else y_test
    expected = behind.score((X_test - mean) / scale, standard_y)
    assert stream(model, X, y, size).score(X_test, y_test) > expected - 0.02 > 0.75


@pytest.mark.parametrize("loss", ["poisson", "huber", "quantile", "absolute_error"])
def test_other_losses_learn_from_single_rows(loss):
    X, y = raw_data(n_rows=500)
    model = make_learner(loss=loss, batch_size="auto", learning_rate_init=0.005)
    y = y - y.min()
    assert stream(model, X, y, 1).score(X, y) > 0.7


def test_a_scaled_stream_ends_up_left_alone():
    X, y = scaled_data(n_rows=400)
    model = stream(make_learner(batch_size="auto"), X, y, 1)
    assert model.standardized_ == ()
    assert model.score(X, y) > 0.8


def test_a_late_change_of_decision_keeps_the_predictions():
    X, y = scaled_data(n_rows=400)
    model = make_learner().fit(X, y)
    expected = model.predict(X)
    model.set_params(learning_rate_init=1e-12).partial_fit(X + 20, y + 30)
    assert model.standardized_ == ("X", "y")
    assert_allclose(model.predict(X), expected, atol=1e-7)


def test_turning_standardizing_off_keeps_the_predictions():
    X, y = raw_data()
    model = make_learner().fit(X, y)
    expected = model.predict(X)
    model.set_params(standardize=False, learning_rate_init=1e-30).partial_fit(X, y)
    assert_allclose(model.predict(X), expected, 1e-9)


def test_a_stream_in_time_order():
    X, y = raw_data(n_rows=3000)
    clock = 1.7e9 + 60.0 * np.arange(3000)
    X = np.column_stack([X, clock, clock // 86400])
    model = stream(make_learner(batch_size="auto"), X[:2800], y[:2800], 8)
    assert r2_score(y[2800:], model.predict(X[2800:])) > 0.85


@both_dtypes
def test_sparse_and_dense_calls_can_alternate(dtype):
    X, y = raw_data()
    X[::3, :2] = 0
    model = make_model(dtype=dtype)
    for index, rows in enumerate(pieces(200, 10)):
        model.partial_fit(sparse.csr_array(X[rows]) if index % 2 else X[rows], y[rows])
    expected = stream(make_model(dtype=dtype), X, y, 10)
    assert_allclose(model.predict(X), expected.predict(X), 1e-5)


@each_task
def test_a_first_call_is_one_epoch_of_fit(task):
    X, y = raw_data(task, 300)
    model, expected = feed(make_model(task), X, y), make_model(task, max_iter=1)
    assert_allclose(outputs(model, X), outputs(expected.fit(X, y), X), 1e-9)


def test_counters_and_curves_run_on():
    model = stream(make_model(), *raw_data(), 50)
    assert (model.t_, model.n_iter_, len(model.loss_curve_)) == (200, 1, 4)
    assert model.loss_ == model.loss_curve_[-1]


def test_an_integer_seed_moves_on_as_a_generator_does():
    model, expected = (
        make_model(batch_size=16, random_state=seed)
        for seed in (4, np.random.RandomState(4))
    )
    X, y = raw_data()
    twice = np.vstack([X, X]), np.append(y, y), 200
    assert_same_model(stream(model, *twice), stream(expected, *twice))
    repeated = make_model(batch_size=16, shuffle=False, random_state=4)
    assert stream(repeated, *twice).loss_ != model.loss_


@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_a_new_learning_rate_takes_effect(solver):
    X, y = scaled_data()

    def second_step(rate):
        model = make_model(solver=solver, momentum=0).partial_fit(X, y)
        before = flat_weights(model)
        model.set_params(learning_rate_init=rate).partial_fit(X, y)
        return flat_weights(model) - before

    assert_allclose(second_step(0.1), 100 * second_step(0.001), 1e-6, 1e-13)


@pytest.mark.parametrize("first", [{"early_stopping": True}, {"solver": "lbfgs"}])
def test_a_stream_continues_any_fit(first):
    X, y = raw_data()
    model = make_learner(**first).fit(X, y)
    n_epochs = len(model.loss_curve_)
    model.set_params(early_stopping=False, solver="adam", learning_rate_init=1e-3)
    assert model.partial_fit(X, y).score(X, y) > 0.9
    assert len(model.loss_curve_) == n_epochs + 1


def test_warm_start_accepts_a_batch_that_lacks_a_class():
    X, y = raw_data("multiclass")
    model, expected = (
        feed(make_model("multiclass", warm_start=flag), X, y) for flag in (True, False)
    )
    lacking = X[y > 0], y[y > 0]
    assert_same_model(model.partial_fit(*lacking), expected.partial_fit(*lacking))


@pytest.mark.parametrize("loss", ["squared_error", "huber"])
def test_a_call_of_no_weight_is_skipped(loss):
    X, y = raw_data()
    model = make_model(loss=loss).partial_fit(X, y, 0).partial_fit(X, y)
    before = model.predict(X)
    assert_allclose(model.partial_fit(9 * X, -y, 0).predict(X), before, 1e-12)


def test_a_batch_of_no_weight_is_skipped():
    X, y = raw_data()
    weights = np.arange(200) // 50 != 1
    model, expected = (make_model(batch_size=50, shuffle=False) for _ in range(2))
    model.fit(X, y, weights)
    assert_same_model(model, expected.fit(X[weights], y[weights]), 1e-9)


def test_a_batch_size_beyond_the_rows_warns():
    X, y = raw_data()
    with pytest.warns(UserWarning, match="clipped"):
        model = make_model(batch_size=10**9).partial_fit(X, y)
    assert_array_equal(model.predict(X), make_model().partial_fit(X, y).predict(X))


def test_a_refused_batch_never_hides_the_model_from_a_thread_that_predicts():
    X, y = raw_data(n_rows=20)
    model, seen = make_model().partial_fit(X, y), set()
    # Another thread can take over wherever this hook is called.
    sys.setprofile(lambda *_: seen.add(hasattr(model, "coefs_")))
    try:
        with pytest.raises(ValueError, match="inconsistent"):
            model.partial_fit(X, y[:-1])
    finally:
        sys.setprofile(None)
    assert seen == {True}
