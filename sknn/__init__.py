"""Multilayer perceptrons for scikit-learn users, compiled with Numba."""

from sknn._estimators.classifier import MLPClassifierXW
from sknn._estimators.regressor import MLPRegressorXW
from sknn._tabular.classifier import TabularClassifierXW
from sknn._tabular.regressor import TabularRegressorXW

__version__ = "0.1.0"
__all__ = [
    "MLPClassifierXW",
    "MLPRegressorXW",
    "TabularClassifierXW",
    "TabularRegressorXW",
]
