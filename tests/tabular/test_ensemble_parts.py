"""Members, their weighing of columns and their blend, against independent oracles."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import softmax

from sknn._backends.interface import Network
from sknn._tabular.ensemble import importance, members, recipe
from sknn._tabular.ensemble.interface import Fold, Settings, Task
from sknn._tabular.ensemble.members import Examples, Member
from sknn._tabular.ensemble.objective import Objective
from sknn._tabular.ensemble.predicting import FoldEnsemble
from sknn._tabular.ensemble.training import train_ensemble
from sknn._tabular.reading import Table
from sknn._tabular.threads import make_workers

SQUARED = {"loss": "squared_error"}
TASKS = {
    "squared": (0, SQUARED),
    "poisson": (0, {"loss": "poisson"}),
    "quantiles": (0, {"loss": "quantile", "quantile": (0.9, 0.1, 0.5)}),
    "two classes": (2, {}),
    "three classes": (3, {}),
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def squared(y, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    return Objective.of(Task(y, weights, 0, SQUARED))


def make_task(name, signal, rng):
    n_classes, loss = TASKS[name]
    y = np.argsort(np.argsort(signal)) / len(signal)
    y = (y * n_classes).astype(int) if n_classes else y[:, None]
    return Task(y, rng.uniform(0.5, 1.5, len(y)), n_classes, loss)


@pytest.mark.parametrize("name", TASKS)
def test_slopes_are_those_of_the_loss(name, rng):
    objective = Objective.of(make_task(name, rng.normal(size=30), rng))
    outputs, way = rng.normal(size=(2, 30, objective.head.n_outputs))
    change = objective.loss(outputs + 1e-6 * way) - objective.loss(outputs - 1e-6 * way)
    slopes = objective.mean(objective.slopes(outputs) * way)
    total = slopes.mean() if objective.head.averages_outputs else slopes.sum()
    assert total == pytest.approx(change / 2e-6, rel=1e-5)


@pytest.mark.parametrize("name", TASKS)
def test_the_stored_ensemble_repeats_what_the_backend_predicted(name, rng):
    # With so few values there are no means, which are stored from all folds together.
    numbers = rng.choice([np.nan, *range(40, 60)], (400, 3))
    table = Table(numbers, rng.integers(5, size=(400, 2)))
    task = make_task(name, np.nan_to_num(numbers[:, 0]) + 9 * table.codes[:, 1], rng)
    # The last rows are in no fold.
    first, second = np.arange(250), np.arange(250, 380)
    folds = [Fold(first, second, 0), Fold(second, first, 1)]
    settings = Settings(0.1, None, "cpu", False)
    ensemble, held_out = train_ensemble(table, task, folds, settings, make_workers(1))
    by_fold = FoldEnsemble.from_state(ensemble.state()).predict_folds(table)
    assert_array_equal(by_fold, ensemble.predict_folds(table))
    for fold, predicted, expected in zip(folds, by_fold, held_out, strict=True):
        assert_allclose(predicted[fold.held_out], expected, atol=2e-5)
    assert_allclose(ensemble.predict(table), np.average(by_fold, 0, [250, 130]))


def test_reliance_tells_a_right_slope_from_one_learned_from_noise(rng):
    X = rng.normal(size=(20_000, 4))
    line = Network.dense((4, 1), "identity", np.float64)
    member = Member(line, np.array([0, 0.3, 0.4, 1, 0]), "cpu")
    held_out = Examples(X, squared(X @ [[0.3], [0.4], [0], [0]]))
    found = importance.measure_reliance(member, held_out, np.array([0, 0, 1, 2]), 3)
    assert_allclose(found.size, [0.25, 1, 0], atol=0.03)
    assert_allclose(found.worth, [0.25, 0, 0], atol=0.03)
    (gains,) = importance.column_gains(recipe.SELECTIVE, [found], len(X), 1)
    assert_array_equal(gains > 0, [True, False, False])


def test_the_screen_finds_columns_that_matter_only_in_a_product(rng):
    X = rng.normal(size=(500, 200))
    y = X[:, [7]] * X[:, [150]] + rng.normal(size=(500, 1))
    found = importance.screen(X, y, np.arange(200), 200)
    assert set(found.argsort()[-2:]) == {7, 150}


def test_shrinking_rows_is_the_proximal_step_of_the_group_lasso(rng):
    weights = rng.normal(size=(3, 4)) * [[2], [0.01], [0]]
    start = weights.copy()
    members.shrink_rows(weights, 0.3)
    best = minimize(
        lambda row: np.mean((row - start[0]) ** 2) / 2 + 0.3 * np.mean(row**2) ** 0.5,
        start[0],
    )
    assert_allclose(weights, [best.x, np.zeros(4), np.zeros(4)], atol=1e-4)


@pytest.mark.parametrize("held_out_agrees", [True, False])
def test_the_last_layer_is_solved_if_held_out_rows_gain(held_out_agrees, rng):
    X, weights = rng.normal(size=(200, 3)), rng.uniform(1, 2, 200)
    network = Network.dense((3, 6, 2), "relu", np.float64)
    member = Member(network, rng.normal(size=network.n_parameters), "cpu")
    first = network.split(member.parameters)[0]
    exact = np.maximum(X @ first[1:] + first[0], 0) @ rng.normal(size=(6, 2)) + 3
    expected = exact if held_out_agrees else member.outputs(X)
    members.solve_last_layer(
        member, *(Examples(X, squared(y, weights)) for y in (exact, expected))
    )
    assert_allclose(member.outputs(X), expected, atol=1e-4)


@pytest.mark.parametrize("unit", [1, 1e-5])
def test_the_regression_blend_is_the_best_on_the_simplex(unit, rng):
    noise, weights = rng.normal(size=(3, 20_000, 2)), rng.uniform(0, 2, 20_000)
    outputs = unit * np.array([noise[0], 2 * noise[1], 3 * noise[0] + noise[2]])
    # Independent errors are weighted by their inverse variances.
    found = squared(0 * noise[0], weights).blend(outputs)
    assert_allclose(found, [0.8, 0.2, 0], atol=0.01)


def test_the_classification_blend_finds_the_temperature(rng):
    logits = rng.normal(size=(2, 20_000, 3))
    labels = rng.multinomial(1, softmax(logits[0] / 2, axis=1)).argmax(axis=1)
    objective = Objective.of(Task(labels, np.ones(20_000), 3, {}))
    assert_allclose(objective.blend(logits), [0.5, 0], atol=0.03)


def test_the_wide_network_is_for_precise_targets_that_bins_spoil():
    assert recipe.next_stage([1e-4, 2e-4]) is recipe.WIDE
    assert recipe.next_stage([2e-4, 1e-4]) is recipe.SELECTIVE
    assert recipe.next_stage([0.3, 0.4]) is recipe.SELECTIVE
