"""Integrated gradients: a function's change along a straight path, split by column."""

from collections.abc import Callable

import numpy as np

Differentiable = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Maps points to their values (rows, outputs) and Jacobians (rows, outputs, inputs)."""

REMAINDER_SHARE = 0.01
"""How much of the target's spread the integration may leave unexplained."""
# Where the spread is unknown, ten of them are taken to be more than a path covers.
SPREADS_IN_A_PATH = 10
# A path starts as this many intervals, and each round halves this many of the worst.
N_INTERVALS = 8
# These halvings find a step that takes up a billionth of its path, and some to spare.
MOST_ROUNDS = 48
# The numbers in one round's Jacobians, all of which are kept until a block is done.
BLOCK_CELLS = 2**18


def blocks(n_rows: int, n_outputs: int, n_inputs: int, n_columns: int) -> list[slice]:
    """Cut rows into blocks for `mean_jacobians`, whose paths run through `n_inputs`."""
    row_cells = n_outputs * max(N_INTERVALS * n_inputs, n_columns // N_INTERVALS)
    step = max(BLOCK_CELLS // row_cells, 1)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def mean_jacobians(
    function: Differentiable,
    start: np.ndarray,
    steps: np.ndarray,
    spread: np.ndarray | None,
) -> np.ndarray:
    """Average the Jacobian over each path from `start` to `start + steps[row]`.

    This is the trapezoid rule. The function's values show how wrong it is on each
    interval, so points go where they are needed: at kinks, and at steep stretches.
    """
    n_rows, n_inputs = steps.shape
    rows, rounds = np.arange(n_rows), []
    weights = np.zeros((n_rows, 1 + N_INTERVALS * MOST_ROUNDS))
    new_times = np.tile(np.linspace(0, 1, 1 + N_INTERVALS), (n_rows, 1))
    known: list[np.ndarray] = []
    for _ in range(MOST_ROUNDS):
        points = start + new_times[..., np.newaxis] * steps[rows, np.newaxis]
        values, jacobians = function(points.reshape(-1, n_inputs))
        values = values.reshape(*new_times.shape, -1)
        jacobians = jacobians.reshape(*values.shape, n_inputs)
        rounds.append((rows, jacobians))
        new = [new_times, values, np.einsum("rtoi,ri->rto", jacobians, steps[rows])]
        known = list(map(np.hstack, zip(known, new, strict=True))) if known else new
        order = np.arange(len(rows))[:, np.newaxis], known[0].argsort(axis=1)
        times, values, slopes = (array[order] for array in known)
        weights[rows[order[0]], order[1]] = _trapezoid_weights(times)
        new_times, is_open = _refine(times, values, slopes, spread)
        if not is_open.any():
            break
        rows, new_times, *known = (a[is_open] for a in (rows, new_times, *known))

    means, first = np.zeros((n_rows, *jacobians.shape[2:])), 0
    for rows, jacobians in rounds:
        stop = first + jacobians.shape[1]
        means[rows] += np.einsum("rt,rtoi->roi", weights[rows, first:stop], jacobians)
        first = stop
    return means


def _trapezoid_weights(times: np.ndarray) -> np.ndarray:
    padded = np.hstack([times[:, :1], times, times[:, -1:]])
    return (padded[:, 2:] - padded[:, :-2]) / 2


def _refine(
    times: np.ndarray, values: np.ndarray, slopes: np.ndarray, spread: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the midpoints of each path's worst intervals, and if it needs them."""
    lengths = np.diff(times)
    rises = lengths[..., np.newaxis] * (slopes[:, 1:] + slopes[:, :-1]) / 2
    if spread is None:
        spread = np.ptp(values, axis=1, keepdims=True) / SPREADS_IN_A_PATH
    # No number of points removes the rounding of the values.
    rounding = 16 * np.spacing(abs(values).max(axis=1, keepdims=True))
    errors = (np.diff(values, axis=1) - rises) / (REMAINDER_SHARE * spread + rounding)
    # Errors that cancel in the total by luck would not do so in each column.
    sizes = np.maximum(abs(errors.sum(axis=1)), np.linalg.norm(errors, axis=1))
    worst = abs(errors).max(axis=2).argsort(axis=1)[:, -N_INTERVALS:]
    midpoints = np.take_along_axis(times[:, :-1] + lengths / 2, worst, axis=1)
    return midpoints, (sizes > 1).any(axis=1)


def complete(
    contributions: np.ndarray, baseline: np.ndarray, predictions: np.ndarray
) -> None:
    """Make (rows, outputs, columns + 1) add up to the predictions, in place.

    The last entry becomes the baseline. The remainder is shared in proportion to the
    columns' parts, so that a column which did nothing gets none of it.
    """
    parts = contributions[..., :-1]
    contributions[..., -1] = baseline
    remainders = predictions - contributions.sum(axis=2)
    sizes = abs(parts)
    sizes[~sizes.any(axis=2)] = 1
    sizes /= sizes.sum(axis=2, keepdims=True)
    parts += remainders[..., np.newaxis] * sizes
