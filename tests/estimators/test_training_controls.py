"""Robust losses, dropout, weight decay, the cosine schedule and L-BFGS's objective."""

from types import SimpleNamespace

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from samples import (
    assert_same_model,
    flat_weights,
    make_learner,
    make_model,
    raw_data,
    scaled_data,
)
from scipy.stats import median_abs_deviation
from sklearn.exceptions import ConvergenceWarning

from sknn._backends.interface import Network


def initial_weights(sizes, activation, generator):
    parts = []
    for inputs, units in zip(sizes, sizes[1:], strict=False):  # noqa: RUF007
        factor = 2 if activation in ("logistic", "sigmoid") else 6
        bound = np.sqrt(factor / (inputs + units))
        weights = generator.uniform(-bound, bound, inputs * units)
        parts += [generator.uniform(-bound, bound, units), weights]
    return np.concatenate(parts)


def train_in_numpy(model, X, y):
    """Return the weights and the losses that the regressor's parameters ask for."""
    y, generator = y.reshape(len(y), -1), np.random.RandomState(model.random_state)
    sizes = X.shape[1], *model.hidden_layer_sizes, y.shape[1]
    network = Network.dense(sizes, model.activation, float)
    is_adam = model.solver == "adam"
    plan = SimpleNamespace(
        network=network,
        loss=model.loss,
        optimizer="adam" if is_adam else "nesterov",
        batch_size=model.batch_size,
        dropout=model.dropout > 0,
    )
    n_updates = model.max_iter * int(np.ceil(len(y) / model.batch_size))
    settings = SimpleNamespace(
        learning_rate=model.learning_rate_init,
        alpha=model.alpha,
        weight_decay=model.weight_decay,
        first_gain=1 - (model.beta_1 if is_adam else model.momentum),
        second_gain=1 - model.beta_2,
        epsilon=model.epsilon,
        corrects_bias=is_adam,
        cosine_start=0,
        cosine_length=n_updates * (model.learning_rate == "cosine"),
        dropout=model.dropout,
        dropout_seed=model._learner.memory.dropout_seed,
    )
    spread = median_abs_deviation(y, scale="normal")
    setting = model.huber_delta * spread if model.loss == "huber" else model.quantile
    state = np.outer([1, 0, 0], initial_weights(sizes, model.activation, generator))
    order, step, losses = np.arange(len(y)), 0, []
    for _ in range(model.max_iter):
        generator.shuffle(order)
        state, (loss, penalty, step) = reference.train(
            plan, state, X, y, None, setting, order, settings, step
        )
        losses.append(loss / y.shape[1] + penalty)
    return state[0], losses


@pytest.mark.parametrize("solver", ["adam", "sgd"])
@pytest.mark.parametrize(
    "options",
    [
        {"dropout": 0.3},
        {"weight_decay": 2.0},
        {"learning_rate": "cosine"},
        {"dropout": 0.1, "weight_decay": 0.5, "learning_rate": "cosine", "alpha": 1},
        {"loss": "huber", "huber_delta": 0.6},
        {"loss": "quantile", "quantile": 0.8},
        {"loss": "absolute_error"},
        *(
            {"activation": name}
            for name in ("sigmoid", "softplus", "leaky_relu", "silu", "gelu")
        ),
    ],
    ids=str,
)
def test_options_agree_with_plain_numpy(solver, options):
    X, y = scaled_data("multioutput", 71)
    model = make_model(
        hidden_layer_sizes=(9, 6), batch_size=10, solver=solver, **options
    )
    model.set_params(learning_rate_init=0.01).fit(X, y)
    weights, losses = train_in_numpy(model, X, y)
    assert_allclose(flat_weights(model), weights, 1e-8, 1e-9)
    assert_allclose(model.loss_curve_, losses, 1e-9)


@pytest.mark.parametrize(
    ("batch_size", "n_updates"), [(50, 20), (1, 1000), ("full", 1)]
)
def test_updates_in_an_epoch(batch_size, n_updates):
    # With no signal in X, each update only decays the weights by 1%.
    X, y = np.zeros((1000, 1)), scaled_data(n_rows=1000)[1]
    model = make_model(
        hidden_layer_sizes=(), max_iter=1, alpha=0, batch_size=batch_size
    )
    initial = model.fit(X, y).coefs_[0]
    decayed = model.set_params(weight_decay=10).fit(X, y).coefs_[0]
    assert_allclose(decayed, initial * 0.99**n_updates)


def test_dropout_follows_the_seed_and_is_off_in_predict():
    X, y = scaled_data()
    model, twin, other = (
        make_model(dropout=0.5, random_state=seed).fit(X, y) for seed in (0, 0, 1)
    )
    assert_same_model(model, twin)
    assert model._learner.memory.dropout_seed != other._learner.memory.dropout_seed
    expected, *_ = reference.forward((5, 12, 1), "relu", flat_weights(model), X)
    assert_allclose(model.predict(X), expected.ravel(), atol=1e-12)


@pytest.mark.filterwarnings("error")
def test_a_cosine_run_finishes_its_schedule_without_a_warning():
    model = make_model(learning_rate="cosine", max_iter=40, tol=1e9)
    assert model.fit(*raw_data()).n_iter_ == 40
    assert model.set_params(early_stopping=True).fit(*raw_data()).n_iter_ == 12


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_running_out_of_iterations_warns_at_the_caller(solver):
    with pytest.warns(ConvergenceWarning, match="max_iter") as caught:
        make_model(solver=solver).fit(*raw_data())
    assert caught[0].filename == __file__


def test_two_quantiles_cover_their_share_of_new_rows():
    def noisy(seed):
        X, y = raw_data(n_rows=4000, seed=seed)
        noise = np.random.default_rng(seed + 9).exponential(size=4000)
        return X, y + noise * abs(X[:, 4]) / 2

    X, y = noisy(1)
    for level in (0.1, 0.9):
        model = make_learner(loss="quantile", quantile=level, learning_rate="cosine")
        predicted = model.set_params(max_iter=20).fit(*noisy(0)).predict(X)
        assert np.mean(y < predicted) == pytest.approx(level, abs=0.02)


@pytest.mark.parametrize("loss", ["huber", "absolute_error"])
@pytest.mark.parametrize("error", [1e4, 1e12])
def test_robust_losses_shrug_off_corrupted_targets(loss, error):
    (X, y), test = raw_data(n_rows=600), raw_data(seed=1)
    y[::20] += error
    assert make_learner(loss=loss).fit(X, y).score(*test) > 0.9
    assert make_learner().fit(X, y).score(*test) < 0


def test_huber_s_threshold_follows_the_target_without_standardizing():
    X, y = scaled_data(n_rows=201)
    y = 50 * y
    model = make_model(
        loss="huber", standardize=False, learning_rate_init=1e-300, alpha=0
    )
    error = model.fit(X, y).predict(X) - y
    delta = median_abs_deviation(y, scale="normal")
    expected, _ = reference.loss_and_slope("huber", error, 0, delta)
    assert model.loss_ == pytest.approx(expected.mean())


def test_lbfgs_with_several_outputs_finds_the_ridge_solution():
    X, y = scaled_data("multioutput")
    model = make_model(hidden_layer_sizes=(), solver="lbfgs", alpha=50, tol=1e-10)
    model.set_params(max_iter=500).fit(X, y)
    centred = X - X.mean(axis=0)
    expected = np.linalg.solve(centred.T @ centred + 50 * np.eye(5), centred.T @ y)
    assert_allclose(model.coefs_[0], expected, atol=1e-4)


def test_lbfgs_ignores_the_options_of_other_solvers():
    X, y = raw_data()
    ignored = {
        "dropout": 0.5,
        "weight_decay": 1,
        "batch_size": 3,
        "early_stopping": True,
    }
    model, expected = (make_model(solver="lbfgs", **o).fit(X, y) for o in (ignored, {}))
    assert_array_equal(flat_weights(model), flat_weights(expected))
