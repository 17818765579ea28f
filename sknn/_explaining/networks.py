"""Gradients and contributions of a fitted network, for checked X in raw units."""

from functools import partial
from typing import Any

import numpy as np

from sknn._explaining import paths
from sknn._explaining.links import Pair, through_link
from sknn._model.fitted import FittedNetwork
from sknn._model.weights import Weights, times


def values_and_jacobians(fitted: FittedNetwork, X: Any) -> Pair:
    """Return predictions (rows, outputs) and their slopes (rows, outputs, inputs)."""
    predictor = fitted.take_predictor()
    predictor.check_link(fitted.link)
    outputs, jacobians = predictor.jacobians(X)
    fitted.return_predictor(predictor)
    return through_link(str(fitted.link), fitted.quantiles, outputs, jacobians)


def contributions(
    fitted: FittedNetwork, X: Any, baseline: np.ndarray, spread: np.ndarray | None
) -> np.ndarray:
    """Return (rows, outputs, columns + 1), given a baseline of shape (columns,)."""
    predictions, weights = fitted.outputs(X), fitted.checked_weights().in_float64()
    (n_rows, n_outputs), (first, *others) = predictions.shape, weights.coefs
    # A straight path of inputs is also straight in the first layer's sums. Where those
    # are fewer, as for text, the paths are laid there and mapped back once at the end.
    is_wide = len(first) > 2 * first.shape[1]
    coefs = [np.eye(first.shape[1]) if is_wide else first, *others]
    at_baseline = weights.intercepts[0] + times(baseline, first)
    centred = FittedNetwork.from_weights(
        Weights(coefs, [at_baseline, *weights.intercepts[1:]]), fitted.link
    )
    centred.runtime, centred.quantiles = fitted.runtime, fitted.quantiles
    function, start = partial(values_and_jacobians, centred), np.zeros(len(coefs[0]))

    results = np.empty((n_rows, n_outputs, len(first) + 1))
    start_values = fitted.outputs(baseline[np.newaxis])
    for rows in paths.blocks(n_rows, n_outputs, len(start), len(first)):
        moves = (X[rows] if isinstance(X, np.ndarray) else X[rows].toarray()) - baseline
        steps = moves @ first if is_wide else moves
        means = paths.mean_jacobians(function, start, steps, spread)
        if is_wide:
            means = np.tensordot(means, first, axes=(2, 1))
        np.multiply(means, moves[:, np.newaxis], out=results[rows, :, :-1])
        paths.complete(results[rows], start_values, predictions[rows])
    return results
