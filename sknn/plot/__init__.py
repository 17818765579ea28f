"""Pictures of fitted models. This module needs matplotlib, the `plot` extra."""

from sknn.plot._explanations import ContributionsDisplay, FeatureImportanceDisplay
from sknn.plot._loss_curve import LossCurveDisplay

__all__ = ["ContributionsDisplay", "FeatureImportanceDisplay", "LossCurveDisplay"]
