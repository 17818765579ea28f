"""On scaled data, the same seed gives scikit-learn's model."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import (
    ORIGINALS,
    SKLEARN_HAS_POISSON,
    SKLEARN_HAS_WEIGHTS,
    TASKS,
    assert_same_model,
    both_estimators,
    each_task,
    feed,
    make_model,
    original_of,
    outputs,
    raw_data,
    scaled_data,
)
from scipy import sparse

from sknn import MLPRegressorXW

TOLERANCE = 1e-9


def fit_both(model, X, y, **more):
    if model.loss == "poisson" and not SKLEARN_HAS_POISSON:
        pytest.skip("this scikit-learn has no Poisson loss")
    original = original_of(model).fit(X, y, **more)
    return model.fit(X, y, **more), original


def assert_parity(model, original, X, tolerance=TOLERANCE):
    assert_same_model(model, original, tolerance)
    assert_allclose(outputs(model, X), outputs(original, X), tolerance, tolerance)
    for name, expected in vars(original).items():
        if name.endswith("_") and name not in ("coefs_", "intercepts_"):
            if expected is None or name in ("out_activation_", "classes_"):
                assert_array_equal(getattr(model, name), expected, name)
            elif name != "t_" or model.solver != "lbfgs":
                assert_allclose(getattr(model, name), expected, tolerance, tolerance)


def random_options(generator):
    def pick(*values):
        return values[generator.integers(len(values))]

    return {
        "hidden_layer_sizes": tuple(generator.integers(1, 40, generator.integers(4))),
        "activation": pick("identity", "logistic", "tanh", "relu"),
        "solver": pick("adam", "sgd"),
        "alpha": pick(0, 1e-4, 0.3),
        "batch_size": pick("auto", 3, 16, 37),
        "learning_rate": pick("constant", "invscaling", "adaptive"),
        "learning_rate_init": pick(1e-3, 4e-3),
        "power_t": pick(0.1, 0.5),
        "shuffle": pick(True, True, False),
        "tol": pick(1e-4, 0.1),
        "n_iter_no_change": pick(1, 10),
        "momentum": pick(0, 0.5, 0.9),
        "nesterovs_momentum": pick(True, False),
        "beta_1": pick(0, 0.9),
        "beta_2": pick(0.9, 0.999),
        "epsilon": pick(1e-8, 1e-3),
    }


@pytest.mark.parametrize("seed", range(120))
def test_sweep_of_shapes_and_options(seed):
    generator, task = np.random.default_rng(seed), TASKS[seed % len(TASKS)]
    n_rows, n_features = generator.integers(50, 260), generator.integers(1, 35)
    X, y = scaled_data(task, n_rows, n_features, seed)
    more = {}
    if generator.random() < 0.3:
        X = sparse.csr_matrix(X * (generator.random(X.shape) < 0.4))
    if generator.random() < 0.3 and SKLEARN_HAS_WEIGHTS:
        more["sample_weight"] = generator.uniform(0.1, 3, n_rows)
    options = random_options(generator) | {"random_state": seed, "standardize": False}
    assert_parity(*fit_both(make_model(task, **options), X, y, **more), X)


@each_task
def test_defaults_leave_scaled_data_alone(task):
    X, y = scaled_data(task, 450)
    model, original = fit_both(make_model(task, hidden_layer_sizes=(100,)), X, y)
    assert model.standardized_ == ()
    assert_parity(model, original, X)
    assert_allclose(model.score(X, y), original.score(X, y), TOLERANCE)


def test_raw_data_with_standardizing_off():
    X, y = raw_data()
    assert_parity(*fit_both(make_model(standardize=False), X, y), X)


def test_online_learning():
    X, y = scaled_data(n_rows=60)
    assert_parity(*fit_both(make_model(batch_size=1), X, y), X)


def test_float32():
    X, y = (part.astype(np.float32) for part in scaled_data())
    model, original = fit_both(make_model(activation="tanh"), X, y)
    assert model.coefs_[0].dtype == model.predict(X).dtype == np.float32
    assert_parity(model, original, X, 1e-5)


@pytest.mark.parametrize("schedule", ["constant", "adaptive"])
def test_the_training_loss_stops_both_at_one_epoch(schedule):
    X, y = scaled_data()
    model = make_model(solver="sgd", learning_rate=schedule, tol=0.01, max_iter=500)
    model, original = fit_both(model, X, y)
    assert model.n_iter_ < 500
    assert_parity(model, original, X)


@pytest.mark.parametrize("task", ["regression", "multioutput", "counts"])
@pytest.mark.parametrize("is_weighted", [False, True][: 1 + SKLEARN_HAS_WEIGHTS])
def test_early_stopping_of_regressors(task, is_weighted):
    X, y = scaled_data(task)
    more = {"sample_weight": 1 + np.arange(len(y)) % 3} if is_weighted else {}
    model = make_model(task, early_stopping=True, learning_rate_init=0.05, max_iter=99)
    model, original = fit_both(model.set_params(n_iter_no_change=3), X, y, **more)
    assert model.n_iter_ < 99
    assert_parity(model, original, X)


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_early_stopping_of_classifiers_has_the_same_split_and_scores(task):
    # Ties in accuracy may restore another epoch, so the weights are not compared.
    X, y = scaled_data(task)
    y = (y == "yes").astype(int) if task == "binary" else y
    model = make_model(task, early_stopping=True, learning_rate_init=0.05, max_iter=8)
    model, original = fit_both(model, X, y)
    assert_allclose(model.loss_curve_, original.loss_curve_, TOLERANCE)
    assert_allclose(model.validation_scores_, original.validation_scores_, TOLERANCE)
    assert model.best_validation_score_ == original.best_validation_score_


@pytest.mark.parametrize("task", [task for task in TASKS if task != "multioutput"])
@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix])
def test_lbfgs(task, container):
    X, y = scaled_data(task)
    more = {"sample_weight": 1 + np.arange(len(y)) % 3} if SKLEARN_HAS_WEIGHTS else {}
    model = make_model(task, solver="lbfgs", activation="tanh", max_iter=10)
    model.set_params(alpha=0.1, standardize=False)
    assert_parity(*fit_both(model, container(X), y, **more), X)


@both_estimators
@pytest.mark.parametrize("early_stopping", [False, True])
def test_a_generator_ends_where_scikit_learn_leaves_it(task, early_stopping):
    X, y = scaled_data(task)
    model = make_model(task, early_stopping=early_stopping)
    original = original_of(model)
    for each in (model, original):
        each.set_params(random_state=np.random.RandomState(3)).fit(X, y).fit(X, y)
    assert_allclose(model.loss_curve_, original.loss_curve_, TOLERANCE)
    assert model.random_state.rand() == original.random_state.rand()


def test_no_seed_follows_numpy_s_global_generator():
    X, y = scaled_data()
    model = make_model(random_state=None)
    original = original_of(model)
    for each in (model, original):
        np.random.seed(5)
        each.fit(X, y).fit(X, y)
    assert_parity(model, original, X)


@both_estimators
@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_partial_fit(task, solver):
    X, y = scaled_data(task)
    model = make_model(task, solver=solver, learning_rate="invscaling", batch_size=16)
    original = original_of(model.set_params(standardize=False))
    for each in (model, original):
        each.set_params(random_state=np.random.RandomState(0))
        for rows in np.array_split(np.arange(len(y)), 5):
            feed(each, X[rows], y[rows], all_y=y)
    assert_parity(model, original, X)


@pytest.mark.skipif(not SKLEARN_HAS_POISSON, reason="`loss` came first in version 1.7")
@pytest.mark.parametrize(("ours", "theirs"), ORIGINALS.items())
@pytest.mark.parametrize("method", ["__init__", "fit", "partial_fit", "predict"])
def test_signatures_begin_with_scikit_learn_s(ours, theirs, method):
    def describe(kind):
        parameters = inspect.signature(getattr(kind, method)).parameters.values()
        return [(each.name, each.kind, each.default) for each in parameters]

    assert describe(ours)[: len(describe(theirs))] == describe(theirs)


@pytest.mark.parametrize(("ours", "theirs"), ORIGINALS.items())
def test_every_public_method_is_there(ours, theirs):
    assert {name for name in dir(theirs) if name[0] != "_"} <= set(dir(ours))


def test_the_worked_example():
    X = [[1, 2, 3, 4], [4, 5, 6, 7]]
    model = MLPRegressorXW(hidden_layer_sizes=(), max_iter=1).fit(X, np.eye(2, 3))
    model.coefs_ = [np.arange(1.0, 13).reshape(4, 3)]
    model.intercepts_ = [np.array([1.0, 2, 3])]
    assert_array_equal(model.predict(X), [[71, 82, 93], [137, 160, 183]])
