"""Multilayer perceptrons for scikit-learn users, compiled with Numba."""

__version__ = "0.1.0"
