"""A pytest plugin that puts our estimators, unstandardized, in scikit-learn's place."""

from functools import partial, update_wrapper

import numpy as np
import pytest
from sklearn import neural_network

from sknn import MLPClassifierXW, MLPRegressorXW


def unstandardized(estimator):
    # Some of the tests read the class's name.
    return update_wrapper(partial(estimator, standardize=False), estimator, updated=())


neural_network.MLPClassifier = unstandardized(MLPClassifierXW)
neural_network.MLPRegressor = unstandardized(MLPRegressorXW)


@pytest.fixture(autouse=True)
def _seed_the_unseeded_tests():
    np.random.seed(0)


@pytest.fixture(autouse=True)
def _insist_on_the_swap(request):
    assert isinstance(request.module.MLPClassifier(), MLPClassifierXW)
    assert isinstance(request.module.MLPRegressor(), MLPRegressorXW)
