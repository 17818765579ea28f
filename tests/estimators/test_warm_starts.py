"""`warm_start`, on the same problem and on a new one."""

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
    snapshot,
)


@each_task
@pytest.mark.parametrize("data", [scaled_data, raw_data])
@pytest.mark.parametrize(
    "options", [{"dropout": 0.2}, {"solver": "sgd", "learning_rate": "invscaling"}]
)
def test_five_fits_of_one_epoch_equal_one_fit_of_five(task, data, options):
    X, y = data(task)
    model = make_model(task, max_iter=1, warm_start=True, batch_size=32, **options)
    for _ in range(5):
        model.fit(X.copy(), y.copy())
    expected = make_model(task, batch_size=32, **options).fit(X, y)
    assert_same_model(model, expected, 1e-9)
    assert (model.t_, model.n_iter_) == (1000, 1)


def converged(X, y, **options):
    model = make_learner(warm_start=True, max_iter=1000, n_iter_no_change=3, **options)
    assert model.fit(X, y).n_iter_ < 1000
    return model


@pytest.mark.parametrize(
    "options",
    [{}, {"early_stopping": True}, {"solver": "sgd", "learning_rate": "adaptive"}],
)
@pytest.mark.parametrize(
    "change",
    [
        lambda X, y: (X, -y),
        lambda X, y: (X[:, ::-1], y),
        lambda X, y: (X * 1e6, y),
        lambda X, y: (X, y * 1e-6),
        lambda X, y: (X[:300] + 1e6, y[:300] + 1e6),
    ],
)
def test_a_converged_model_learns_a_new_problem(options, change):
    X, y = raw_data(n_rows=400)
    model, new = converged(X, y, **options), change(X, y)
    assert model.fit(*new).score(*new) > 0.9


def test_a_converged_model_recovers_from_an_edit():
    X, y = scaled_data(n_rows=400)
    model = converged(X, y, learning_rate_init=0.002)
    model.coefs_[-1] *= -1
    assert model.fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("year", [2015, 2024])
def test_fine_tuning_starts_from_the_same_predictions(year):
    X, y = raw_data(n_rows=400)
    years = 2015 + np.arange(400) % 10
    X, y = np.column_stack([X, years]), y + 100 * (years - 2020)
    model = converged(X, y)
    expected = model.predict(X)
    model.set_params(learning_rate_init=1e-15).fit(X[years == year], y[years == year])
    assert_allclose(model.predict(X), expected, 1e-8)


def test_early_stopping_never_trains_on_its_validation_rows():
    # Each row has a column of its own, whose weight moves only if the row is trained.
    X, y = np.eye(60), scaled_data(n_rows=60)[1]
    model = make_model(hidden_layer_sizes=(), alpha=0, warm_start=True, max_iter=1)
    model.set_params(early_stopping=True, learning_rate_init=1e-300).fit(X, y)
    initial = model.coefs_[0].copy()
    for factor in (1, 2, 3):
        model.set_params(learning_rate_init=0.01).fit(X, factor * y)
    assert np.isclose(model.coefs_[0], initial, rtol=1e-9, atol=0).sum() == 6


def test_early_stopping_keeps_the_best_of_all_calls():
    X, y = raw_data()
    model = converged(X, y, early_stopping=True)
    best = model.best_validation_score_
    model.set_params(learning_rate_init=0.5, max_iter=2).fit(X, y)
    assert model.validation_scores_[-1] < best
    assert model.best_validation_score_ == pytest.approx(best)


@pytest.mark.parametrize(
    "change",
    [
        {"hidden_layer_sizes": (13,)},
        {"hidden_layer_sizes": (12, 12)},
        {"hidden_layer_sizes": ()},
        {"loss": "poisson"},
    ],
)
def test_another_architecture_is_refused(change):
    X, y = raw_data()
    model = make_model(warm_start=True).fit(X, y).set_params(**change)
    before = snapshot(model)
    for method in (model.fit, model.partial_fit):
        with pytest.raises(ValueError, match="cannot continue this model"):
            method(X, y)
    assert snapshot(model) == before


def test_other_inputs_or_outputs_are_refused():
    X, y = raw_data()
    model = make_model(warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match="X has 4 features"):
        model.fit(X[:, 1:], y)
    with pytest.raises(ValueError, match=r"now ask for \(5, 12, 5\)"):
        model.fit(X, X)


def test_each_solver_takes_over_from_each_other():
    X, y = raw_data()
    model = make_learner(warm_start=True).fit(X, y)
    model.set_params(max_iter=2, learning_rate_init=1e-3)
    for solver in ("sgd", "lbfgs", "adam", "lbfgs", "sgd", "adam"):
        assert model.set_params(solver=solver).fit(X, y).score(X, y) > 0.95


def test_a_new_dtype_takes_over():
    X, y = raw_data()
    model = make_learner(warm_start=True).fit(X, y).set_params(max_iter=1)
    for dtype in ("float32", "float64"):
        assert model.set_params(dtype=dtype).fit(X, y).score(X, y) > 0.95
        assert model.coefs_[0].dtype == dtype


@each_task
def test_without_it_a_fit_starts_afresh(task):
    X, y = raw_data(task)
    model = make_model(task, early_stopping=True).fit(X[:, :3], y)
    model.set_params(early_stopping=False).fit(X, y)
    expected = make_model(task).fit(X, y)
    assert_same_model(model, expected)
    assert vars(model).keys() == vars(expected).keys()
    assert (model.t_, model.validation_scores_) == (expected.t_, None)
