"""Carries outputs and their Jacobians through a link."""

import numpy as np
from scipy.special import softmax

from sknn._formulas.activations import LINKS

Pair = tuple[np.ndarray, np.ndarray]


def through_link(
    link: str, quantiles: tuple[float, ...], outputs: np.ndarray, jacobians: np.ndarray
) -> Pair:
    """Take (rows, outputs) and (rows, outputs, inputs). The latter is overwritten."""
    if link == "softmax":
        outputs = softmax(outputs, axis=1)
        shares = outputs.astype(jacobians.dtype, copy=False)
        jacobians -= np.einsum("ro,roi->ri", shares, jacobians)[:, np.newaxis]
        jacobians *= shares[..., np.newaxis]
    elif link != "identity":
        outputs, slopes = LINKS[link](outputs)
        jacobians *= slopes.astype(jacobians.dtype, copy=False)[..., np.newaxis]
    if len(quantiles) < 2:
        return outputs, jacobians
    # Predicted quantiles are sorted, so each slope follows its value.
    ranks = np.argsort(np.argsort(quantiles))
    order = np.arange(len(outputs))[:, np.newaxis], outputs.argsort(axis=1)[:, ranks]
    return outputs[order], jacobians[order]
