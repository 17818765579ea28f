"""A pytest plugin that puts our estimators, unstandardized, in scikit-learn's place."""

from functools import partial

import numpy as np
import pytest
from sklearn import neural_network

from sknn import MLPClassifierXW, MLPRegressorXW

neural_network.MLPClassifier = partial(MLPClassifierXW, standardize=False)
neural_network.MLPRegressor = partial(MLPRegressorXW, standardize=False)


@pytest.fixture(autouse=True)
def _seed_the_unseeded_tests():
    np.random.seed(0)


@pytest.fixture(autouse=True)
def _insist_on_the_swap(request):
    assert isinstance(request.module.MLPClassifier(), MLPClassifierXW)
    assert isinstance(request.module.MLPRegressor(), MLPRegressorXW)
