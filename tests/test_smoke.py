"""A small fit of each estimator: the least that must work on any platform."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.neural_network import MLPClassifier, MLPRegressor

from sknn import (
    MLPClassifierXW,
    MLPRegressorXW,
    TabularClassifierXW,
    TabularRegressorXW,
)

X = np.random.default_rng(0).normal(size=(240, 3))
y = X[:, 0] - np.abs(X[:, 1])


def targets_for(model):
    return np.where(y > np.median(y), "high", "low") if is_classifier(model) else y


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(MLPRegressorXW, MLPRegressor), (MLPClassifierXW, MLPClassifier)],
)
def test_an_mlp_has_scikit_learn_s_losses(ours, theirs):
    options = {"hidden_layer_sizes": (20,), "max_iter": 5, "random_state": 0}
    model, original = ours(standardize=False, **options), theirs(**options)
    targets = targets_for(model)
    expected = original.fit(X, targets).loss_curve_
    assert_allclose(model.fit(X, targets).loss_curve_, expected, rtol=1e-9)
    assert_allclose(model.score(X, targets), original.score(X, targets), rtol=1e-9)


@pytest.mark.parametrize("estimator", [TabularRegressorXW, TabularClassifierXW])
def test_a_tabular_estimator_learns_and_is_stored(estimator):
    model = estimator(cv=2, random_state=0)
    targets = targets_for(model)
    model.fit(X[:160], targets[:160])
    assert model.score(X[160:], targets[160:]) > 0.8
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
