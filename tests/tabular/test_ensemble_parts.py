"""Features, members and their blend, each against an independent oracle."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import softmax

from sknn import MLPRegressorXW
from sknn._tabular.ensemble import insides, recipe
from sknn._tabular.ensemble.tasks import Classification, Regression
from sknn._tabular.features.columns import Column
from sknn._tabular.features.design import PRIOR_ROWS, Designer
from sknn._tabular.features.encoding import encode
from sknn._tabular.reading import Table


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_spread_is_the_interquartile_range_of_normal_values_despite_outliers(rng):
    values = np.append(rng.normal(1e9, 2, 20_000), [1e50, np.nan])
    centre, spread = Column(values).centre_and_spread()
    assert centre == pytest.approx(1e9, abs=0.1)
    assert spread == pytest.approx(2 * 1.349, rel=0.05)


def test_guided_edges_hug_a_step_that_float32_cannot_see():
    values = 1.7e9 + np.arange(1000.0)
    targets = (values > 1.7e9 + 412.5)[:, np.newaxis]
    edges = Column(values).guided_edges(8, targets, np.ones(1000))
    assert {412, 413} <= set(edges - 1.7e9)


def test_target_means_are_weighted_and_leave_out_a_rows_own_target(rng):
    table = Table(np.zeros((500, 1)), rng.integers(1, 50, (500, 1)))
    y, weights = rng.normal(size=(500, 1)), rng.uniform(0.5, 2, 500)

    def means(y):
        return Designer(table, y, weights, 0)._text_lookups(np.ones(2), None)[0]

    rows, centred = (
        table.codes[:, 0] == 7,
        y[:, 0] - np.average(y[:, 0], weights=weights),
    )
    expected = weights[rows] @ centred[rows] / (weights[rows].sum() + PRIOR_ROWS)
    assert means(y).stored["table"][7, 0] == pytest.approx(expected, rel=1e-5)
    # Moving two rows of different levels apart keeps the overall mean.
    moved, own, other = y.copy(), rows.argmax(), rows.argmin()
    moved[[own, other], 0] += [99, -99] / weights[[own, other]]
    assert_allclose(means(moved).in_training[own], means(y).in_training[own], atol=1e-6)


def test_a_stored_encoding_reproduces_the_training_inputs(rng):
    numbers = np.where(rng.random((300, 3)) < 0.1, np.nan, rng.normal(size=(300, 3)))
    table, y = Table(numbers, rng.integers(5, size=(300, 2))), rng.normal(size=(300, 1))
    designer = Designer(table, y, np.ones(300), 0)
    encoding, inputs, owners = designer.design(recipe.STEPPED, rng.random(5), y)
    assert_array_equal(encode(table, encoding), inputs)
    changed = table._replace(numbers=numbers * [1, -1, 1])
    assert set(owners[(encode(changed, encoding) != inputs).any(axis=0)]) == {1}


def test_importance_finds_the_slopes_of_a_learned_line(rng):
    X = rng.normal(size=(1000, 4))
    network = MLPRegressorXW(
        activation="tanh", solver="lbfgs", hidden_layer_sizes=(8, 8), random_state=0
    )
    network.fit(X, X @ [0.3, 0.4, 1, 0])
    found = insides.importance(network, X, np.array([0, 0, 1, 2]), 3, 0)
    assert_allclose(found, np.sqrt(2) * np.array([0.5, 1, 0]), atol=0.06)


@pytest.mark.parametrize("held_out_agrees", [True, False])
def test_the_last_layer_is_solved_if_held_out_rows_gain(held_out_agrees, rng):
    X, weights = rng.normal(size=(200, 3)), rng.uniform(1, 2, 200)
    network = MLPRegressorXW(hidden_layer_sizes=6, max_iter=1, random_state=0)
    before = network.fit(X, X[:, :2]).predict(X)
    hidden = np.maximum(X @ network.coefs_[0] + network.intercepts_[0], 0)
    exact = hidden @ rng.normal(size=(6, 2)) + 3
    expected = exact if held_out_agrees else before
    insides.solve_last_layer(network, (X, exact, weights), (X, expected, weights))
    assert_allclose(network.predict(X), expected, atol=1e-4)


def test_the_regression_blend_is_the_best_on_the_simplex(rng):
    noise, weights = rng.normal(size=(3, 20_000, 2)), rng.uniform(0, 2, 20_000)
    outputs = np.array([noise[0], 2 * noise[1], 3 * noise[0] + noise[2]])
    expected = minimize(
        lambda shares: np.mean(weights @ np.tensordot(shares, outputs, 1) ** 2) / 2e4,
        np.ones(3) / 3,
        bounds=[(0, 1)] * 3,
        constraints={"type": "eq", "fun": lambda shares: shares.sum() - 1},
    ).x
    assert_allclose(
        Regression.blend(outputs, 0 * noise[0], weights), expected, atol=2e-3
    )


def test_the_classification_blend_finds_the_temperature(rng):
    logits = rng.normal(size=(2, 20_000, 3))
    labels = rng.multinomial(1, softmax(logits[0] / 2, axis=1)).argmax(axis=1)
    factors = Classification.blend(logits, labels, np.ones(20_000))
    assert_allclose(factors, [0.5, 0], atol=0.03)


def test_the_wide_network_is_for_precise_targets_that_bins_spoil():
    assert recipe.next_stage([1e-4, 2e-4]) is recipe.WIDE
    assert recipe.next_stage([2e-4, 1e-4]) is recipe.FINE
    assert recipe.next_stage([0.1, 0.2]) is recipe.FINE
