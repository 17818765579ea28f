"""What can be had from a trained network's hidden layers."""

from typing import Any

import numpy as np

from sknn._formulas.activations import ACTIVATIONS

PROBED_ROWS = 1000
BLOCK_ROWS = 4096
# Relative to the mean eigenvalue. Below the last, float32 loses what is gained.
PENALTIES = 10.0 ** np.arange(0, -9, -2)
# A smaller gain on the held-out rows could be luck.
WORTHWHILE_ERROR = 0.98


def _forward(network: Any, inputs: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the last hidden layer's values, and every hidden layer's slopes."""
    slopes = []
    for coef, intercept in zip(network.coefs_[:-1], network.intercepts_, strict=False):
        inputs, slope = ACTIVATIONS[network.activation].formula(
            inputs @ coef + intercept
        )
        slopes.append(slope)
    return inputs, slopes


def importance(
    network: Any, inputs: np.ndarray, owners: np.ndarray, n_columns: int, seed: int
) -> np.ndarray:
    """Return how far the outputs move when a column takes another row's value.

    To first order, so it costs one backward pass however many columns there are.
    """
    generator = np.random.RandomState(seed)
    inputs = inputs[generator.permutation(len(inputs))[:PROBED_ROWS]]
    # The square of a sum with random signs estimates the sum of squares over outputs.
    signs = generator.choice([-1, 1], (len(inputs), network.n_outputs_))
    gradient = signs.astype(np.float32) @ network.coefs_[-1].T
    _, slopes = _forward(network, inputs)
    for coef, slope in zip(network.coefs_[-2::-1], slopes[::-1], strict=True):
        gradient = (gradient * slope) @ coef.T
    moves = np.zeros((n_columns, len(inputs)))
    np.add.at(moves, owners, (gradient * (inputs - np.roll(inputs, 1, axis=0))).T)
    return np.sqrt(np.mean(moves**2, axis=1))


def _last_hidden(network: Any, inputs: np.ndarray) -> np.ndarray:
    """Return the last hidden layer's values, and a column of ones."""
    hidden = np.ones((len(inputs), len(network.coefs_[-1]) + 1))
    for start in range(0, len(inputs), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        hidden[rows, :-1], _ = _forward(network, inputs[rows])
    return hidden


def solve_last_layer(
    network: Any,
    training: tuple[np.ndarray, np.ndarray, np.ndarray],
    held_out: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Correct a regressor's last layer by ridge regression, if held-out rows gain.

    Each tuple holds inputs, targets and weights. On precise targets this removes the
    error that Adam would need thousands of epochs for.
    """
    start = np.vstack([network.coefs_[-1], network.intercepts_[-1]])
    (hidden, targets), (held_hidden, held_targets) = (
        (_last_hidden(network, inputs) * roots, y * roots)
        for inputs, y, weights in (training, held_out)
        for roots in [np.sqrt(weights)[:, np.newaxis]]
    )
    values, vectors = np.linalg.eigh(hidden.T @ hidden)
    pull = vectors.T @ (hidden.T @ (targets - hidden @ start))
    layers = [start] + [
        start + vectors @ (pull / (values + penalty * values.mean())[:, np.newaxis])
        for penalty in PENALTIES
    ]
    errors = [np.sum((held_hidden @ layer - held_targets) ** 2) for layer in layers]
    if min(errors) < WORTHWHILE_ERROR * errors[0]:
        best = layers[np.argmin(errors)]
        network.coefs_[-1][...], network.intercepts_[-1][...] = best[:-1], best[-1]
