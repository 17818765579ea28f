"""Carries outputs and their Jacobians through a link."""

import numpy as np
from scipy.special import softmax

from sknn._formulas.activations import LINKS

Pair = tuple[np.ndarray, np.ndarray]


def through_link(link: str, outputs: np.ndarray, jacobians: np.ndarray) -> Pair:
    """Take (rows, outputs) and (rows, outputs, inputs). The latter is overwritten."""
    if link == "identity":
        return outputs, jacobians
    if link == "softmax":
        values = slopes = softmax(outputs, axis=1)
        jacobians -= np.einsum("ro,roi->ri", values, jacobians)[:, np.newaxis]
    else:
        values, slopes = LINKS[link](outputs)
    jacobians *= slopes[..., np.newaxis]
    return values, jacobians


def in_order(values: np.ndarray, jacobians: np.ndarray, ranks: np.ndarray) -> Pair:
    """Give output `k` the value of rank `ranks[k]`, as quantiles are predicted."""
    order = np.arange(len(values))[:, np.newaxis], values.argsort(axis=1)[:, ranks]
    return values[order], jacobians[order]
