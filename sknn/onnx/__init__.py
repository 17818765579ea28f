"""Importing this package teaches skl2onnx to convert sknn's four estimators.

A graph is traced from the NumPy expressions that the models themselves use.
"""

from sknn._estimators.classifier import MLPClassifierXW
from sknn._estimators.regressor import MLPRegressorXW
from sknn._tabular.classifier import TabularClassifierXW
from sknn._tabular.regressor import TabularRegressorXW
from sknn.onnx import _mlp, _tabular
from sknn.onnx._converters import register_classifier, register_regressor

__all__: list[str] = []

register_regressor(MLPRegressorXW, _mlp.regression)
register_classifier(MLPClassifierXW, _mlp.classification)
register_regressor(TabularRegressorXW, _tabular.regression)
register_classifier(TabularClassifierXW, _tabular.classification)
