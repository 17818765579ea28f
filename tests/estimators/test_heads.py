"""Losses with a log link, several quantiles, and an activation for each layer."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import make_learner, make_model, raw_data, scaled_data
from scipy.stats import norm
from sklearn.metrics import d2_pinball_score, mean_tweedie_deviance, r2_score

from sknn import MLPRegressorXW

POWERS = {"poisson": 1, "tweedie": 1.3, "gamma": 2}


def claims(loss, n_rows, seed):
    """Return raw inputs, amounts in a currency, and their true means."""
    generator = np.random.default_rng(seed)
    X, signal = (
        raw_data(n_rows=n_rows, seed=seed)[0],
        scaled_data(n_rows=n_rows, seed=seed)[1],
    )
    rate = np.exp(0.6 * signal)
    if loss == "gamma":
        return X, generator.gamma(2, 400 * rate), 800 * rate
    counts = generator.poisson(0.5 * rate)
    return X, generator.gamma(2 * counts + 1e-300, 400) * (counts > 0), 400 * rate


@pytest.mark.parametrize("loss", POWERS)
def test_the_loss_is_half_of_scikit_learn_s_deviance(loss):
    X, y, _ = claims(loss, 300, 0)
    X, y, weights = X / X.std(axis=0), y / 500, np.linspace(0.5, 2, 300)
    model = make_model(loss=loss, tweedie_power=1.3, standardize=False)
    model.fit(
        X - X.mean(axis=0),
        y,
        X_val=X - X.mean(axis=0),
        y_val=y,
        sample_weight_val=weights,
    )
    predicted = model.predict(X - X.mean(axis=0))
    deviance = mean_tweedie_deviance(
        y, predicted, sample_weight=weights, power=POWERS[loss]
    )
    assert model.validation_loss_curve_[-1] == pytest.approx(deviance / 2, 1e-9)
    assert model.validation_scores_[-1] == pytest.approx(
        r2_score(y, predicted, sample_weight=weights)
    )


@pytest.mark.parametrize(("loss", "power"), [("gamma", 2), ("tweedie", 1.5)])
def test_claims_are_predicted_nearly_as_well_as_by_their_true_mean(loss, power):
    (X, y, _), (X_test, y_test, true) = claims(loss, 10_000, 0), claims(loss, 5000, 1)
    predicted = MLPRegressorXW(loss=loss, random_state=0).fit(X, y).predict(X_test)
    ours, best = (
        mean_tweedie_deviance(y_test, p, power=power) for p in (predicted, true)
    )
    assert ours < 1.05 * best


@pytest.mark.parametrize("loss", POWERS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("spread", [100, 10, 1])
def test_a_log_link_learns_targets_that_vary_little(loss, dtype, spread):
    X, signal = scaled_data(n_rows=1000)
    y = 1000 + spread * signal
    model = MLPRegressorXW(loss=loss, dtype=dtype, random_state=0).fit(X, y)
    assert model.score(X, y) > (0.95 if spread > 1 else 0.85)


@pytest.mark.parametrize(
    ("loss", "value", "message"), [("gamma", 0, "above 0"), ("tweedie", -1, "negative")]
)
def test_targets_outside_a_loss_s_domain_are_refused(loss, value, message):
    X, y = raw_data()
    y[7] = value
    with pytest.raises(ValueError, match=message):
        make_model(loss=loss).fit(X, y)


def noisy(n_rows, seed):
    X, signal = scaled_data(n_rows=n_rows, seed=seed)
    noise = np.random.default_rng(seed + 9).normal(size=n_rows) * (
        1 + 0.3 * np.tanh(X[:, 3])
    )
    return 100 * X + 7, 50 * (signal + noise) + 900


def test_quantiles_cover_their_shares_and_never_cross():
    levels, (X_test, y_test) = (0.1, 0.5, 0.9), noisy(20_000, 1)
    model = MLPRegressorXW(loss="quantile", quantile=levels, random_state=0)
    predicted = model.fit(*noisy(5000, 0)).predict(X_test)
    assert_allclose((y_test[:, None] < predicted).mean(axis=0), levels, atol=0.03)
    assert (np.diff(model.predict(1e3 * (X_test - 7))) >= 0).all()
    scores = [
        d2_pinball_score(y_test, p, alpha=q)
        for q, p in zip(levels, predicted.T, strict=True)
    ]
    assert model.score(X_test, y_test) == pytest.approx(np.mean(scores))


def test_quantiles_come_in_the_order_asked_for_in_a_stream_and_a_pickle():
    X, y = np.zeros((4000, 1)), np.random.default_rng(0).normal(size=4000)
    model = make_learner(loss="quantile", quantile=[0.8, 0.05, 0.3], batch_size="auto")
    for start in range(0, 4000, 100):
        model.partial_fit(X[:100], y[start : start + 100])
    predicted = pickle.loads(pickle.dumps(model)).predict(X[:1])
    assert_allclose(predicted, [norm.ppf([0.8, 0.05, 0.3])], atol=0.25)


def test_a_sequence_of_one_quantile_gives_one_column():
    X, y = raw_data()
    column, flat = (
        make_model(loss="quantile", quantile=q).fit(X, y) for q in ([0.3], 0.3)
    )
    assert_array_equal(column.predict(X), flat.predict(X)[:, np.newaxis])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantile": ()}, "quantile must hold"),
        ({"quantile": (0.5, 1)}, "quantile must hold"),
        ({"quantile": ("0.5",)}, "quantile must hold"),
        ({"loss": "quantile", "quantile": (0.1, 0.9)}, "single target"),
        ({"tweedie_power": 2}, "tweedie_power"),
        ({"activation": ("relu", "tanh")}, "2 names, for 1 hidden"),
        ({"activation": ["sine"]}, "Each activation"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        make_model(**options).fit(*raw_data("multioutput"))


def test_each_hidden_layer_has_its_own_activation():
    X, y = raw_data()
    model = make_learner(hidden_layer_sizes=(9, 7), activation=["tanh", "relu"]).fit(
        X, y
    )
    (first, second, last), biases = model.coefs_, model.intercepts_
    hidden = (np.tanh(X @ first + biases[0]) @ second + biases[1]).clip(min=0)
    assert_allclose(model.predict(X), (hidden @ last + biases[2]).ravel(), 1e-9)
    assert model.score(X, y) > 0.9
    with pytest.raises(ValueError, match="one activation for all"):
        model.to_sklearn()


def test_one_name_repeated_is_that_name():
    X, y = raw_data()
    repeated, single = (
        make_model(hidden_layer_sizes=(5, 4), activation=names).fit(X, y)
        for names in (("logistic", "sigmoid"), "logistic")
    )
    assert_array_equal(repeated.predict(X), single.predict(X))
    assert_allclose(repeated.to_sklearn().predict(X), single.predict(X))
