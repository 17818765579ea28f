"""Our estimators inside scikit-learn's tools, and as people extend them."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from samples import (
    assert_same_model,
    both_estimators,
    make_learner,
    make_model,
    original_of,
    raw_data,
    scaled_data,
)
from sklearn import ensemble, model_selection
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from sknn import MLPRegressorXW

WRAPPERS = [
    ("regression", lambda model: make_pipeline(StandardScaler(), model)),
    (
        "regression",
        lambda m: TransformedTargetRegressor(m, transformer=StandardScaler()),
    ),
    ("regression", lambda model: ensemble.BaggingRegressor(model, 3, random_state=0)),
    ("regression", lambda m: ensemble.AdaBoostRegressor(m, n_estimators=3)),
    ("regression", lambda m: ensemble.StackingRegressor([("mlp", m)], cv=2)),
    ("multioutput", MultiOutputRegressor),
    ("binary", lambda model: ensemble.BaggingClassifier(model, 3, random_state=0)),
    ("binary", lambda model: ensemble.AdaBoostClassifier(model, n_estimators=3)),
    ("multiclass", lambda m: ensemble.StackingClassifier([("mlp", m)], cv=2)),
    ("multiclass", lambda model: CalibratedClassifierCV(model, cv=2)),
    ("multiclass", OneVsRestClassifier),
]


@pytest.mark.parametrize(("task", "wrap"), WRAPPERS)
def test_wrapped_models_learn_raw_data(task, wrap):
    np.random.seed(0)
    model = wrap(make_learner(task)).fit(*raw_data(task, 400))
    assert model.score(*raw_data(task, seed=1)) > 0.85


@both_estimators
def test_a_grid_search_scores_as_it_does_with_scikit_learn(task):
    def scores(model):
        pipeline = Pipeline([("scale", StandardScaler()), ("mlp", model)])
        grid = {"mlp__alpha": [0, 10], "mlp__hidden_layer_sizes": [(3,), (5, 4)]}
        search = model_selection.GridSearchCV(pipeline, grid, cv=2, error_score="raise")
        return search.fit(*scaled_data(task)).cv_results_["mean_test_score"]

    model = make_model(task)
    assert_allclose(scores(model), scores(original_of(model)), 1e-9)


def test_halving_over_epochs_finds_the_rate_that_learns():
    search = model_selection.HalvingGridSearchCV(
        make_learner(),
        {"learning_rate_init": np.array([1e-7, 1e-6, 1e-2])},
        resource="max_iter",
        min_resources=5,
        max_resources=15,
        cv=2,
    )
    assert search.fit(*raw_data()).best_params_["learning_rate_init"] == 1e-2


def test_cross_validation_in_other_processes():
    alone, shared = (
        model_selection.cross_validate(make_model(), *raw_data(), cv=2, n_jobs=n_jobs)
        for n_jobs in (1, 2)
    )
    assert_array_equal(alone["test_score"], shared["test_score"])


def test_inspection_finds_the_inputs_that_matter():
    X, y = raw_data(n_rows=400)
    model = make_learner().fit(X, y)
    importance = permutation_importance(model, X, y, random_state=0).importances_mean
    assert importance[:2].min() > 20 * importance[2:].max()
    dependence = partial_dependence(model, X, [0], grid_resolution=5)
    slope = np.polyfit(dependence["grid_values"][0], dependence["average"][0], 1)[0]
    assert slope == pytest.approx(300 * 0.7 / 1e4, rel=0.1)


@both_estimators
def test_metadata_routing_delivers_sample_weights(task):
    (X, y), weights = raw_data(task), np.linspace(0, 2, 200)
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_model(task).set_fit_request(sample_weight=True)
        model.set_score_request(sample_weight=False)
        search = model_selection.GridSearchCV(model, {"alpha": [1e-4]}, cv=2)
        search.fit(X, y, sample_weight=weights)
    assert_same_model(search.best_estimator_, make_model(task).fit(X, y, weights))


@both_estimators
def test_a_pipeline_transforms_the_validation_rows(task):
    (X, y), (X_val, y_val) = raw_data(task), raw_data(task, 50, seed=1)
    held_out = {"y_val": y_val, "sample_weight_val": np.linspace(0, 1, 50)}
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_model(task, early_stopping=True)
        model.set_fit_request(X_val=True, y_val=True, sample_weight_val=True)
        steps = [("scale", scaler := StandardScaler()), ("mlp", model)]
        Pipeline(steps, transform_input=["X_val"]).fit(X, y, X_val=X_val, **held_out)
    X, X_val = scaler.transform(X), scaler.transform(X_val)
    expected = clone(model).fit(X, y, X_val=X_val, **held_out)
    assert model.validation_loss_curve_ == expected.validation_loss_curve_


class Clipped(MLPRegressorXW):
    _parameter_constraints = MLPRegressorXW._parameter_constraints | {"margin": [float]}

    def __init__(self, margin=0.0, max_iter=3):
        super().__init__(max_iter=max_iter, random_state=0)
        self.margin = margin

    def fit(self, X, y):
        self.ceiling_ = np.median(y) + self.margin
        return super().fit(X, y)

    def predict(self, X):
        return super().predict(X).clip(max=self.ceiling_)


def test_a_subclass_keeps_its_own_parameters_and_attributes():
    X, y = raw_data()
    model = clone(Clipped(margin=1.0)).fit(X, y)
    assert model.predict(X).max() == np.median(y) + 1
    with pytest.raises(ValueError, match="'margin' parameter of Clipped"):
        Clipped(margin=1).fit(X, y)


def test_threads_can_share_one_fitted_model():
    X, y = raw_data(n_rows=2000)
    model = make_model(hidden_layer_sizes=(64, 64), max_iter=1).fit(X, y)
    parts = [X[start : start + size] for start in range(50) for size in (1, 30, 1500)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model.predict, parts))
    for part, result in zip(parts, results, strict=True):
        assert_array_equal(result, model.predict(part))


def test_threads_can_fit_models_of_their_own():
    def fit(seed):
        return make_learner(random_state=seed).fit(*raw_data())

    with ThreadPoolExecutor(4) as pool:
        for seed, model in enumerate(pool.map(fit, range(8))):
            assert_same_model(model, fit(seed))


@pytest.mark.parametrize("warm_start", [False, True])
def test_a_thread_that_predicts_during_a_refit_gets_the_old_or_the_new(warm_start):
    X, y = raw_data("multiclass")
    model = make_model("multiclass", warm_start=warm_start).fit(X, y)
    labels, seen = y if warm_start else y.astype(str), []
    old = model.predict_proba(X[:2]), model.predict(X[:2])

    def predict(frame, event, argument):
        # Another thread can take over wherever this hook is called.
        if event == "return" and "sknn" in frame.f_code.co_filename:
            seen.append((model.predict_proba(X[:2]), model.predict(X[:2])))

    sys.setprofile(predict)
    try:
        model.fit(X, labels)
    finally:
        sys.setprofile(None)
    new = model.predict_proba(X[:2]), model.predict(X[:2])
    assert {str(pair) for pair in seen} == {str(old), str(new)}
