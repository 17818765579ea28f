"""Prediction intervals from held-out residuals.

A residual's score is its size over the usual size at that prediction, so intervals
are wide where the model errs more. An interval is the conformal quantile of the scores.
"""

import numpy as np

# Fewer rows would make the usual sizes too noisy to help.
ROWS_PER_KNOT, MOST_KNOTS = 60, 12
# Held-out rows chose the epochs and the blend, so their residuals are too small by up
# to this over the root of their number. Narrowing applies only beyond that.
OPTIMISM = 3.0
# On a target value as common as this, such as 0, the residual is just the prediction's
# distance from it. Its score is then the same for a fold and for the ensemble.
COMMON_SHARE = 0.2
TINY = np.finfo(float).tiny

Calibration = dict[str, np.ndarray]


def effective_rows(weights: np.ndarray) -> float:
    """Return how many rows of equal weight would give as steady a mean (Kish)."""
    return float(weights.sum() ** 2 / np.sum(weights**2))


def scatter(
    predicted: np.ndarray, is_seen: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return each target's mean absolute deviation among folds that saw a row.

    `predicted` is (folds, rows, targets) and `is_seen` is (folds, rows). Folds differ
    more on new rows, so this is a lower bound for those.
    """
    n_seen = is_seen.sum(axis=0)
    if not (rows := n_seen > 1).any():
        return np.zeros(predicted.shape[2])
    predicted, where = predicted[:, rows], is_seen[:, rows, np.newaxis]
    deviations = abs(predicted - predicted.mean(axis=0, where=where))
    unbiased = np.sqrt(n_seen[rows] / (n_seen[rows] - 1))[:, np.newaxis]
    return np.average(
        deviations.mean(axis=0, where=where) * unbiased, axis=0, weights=weights[rows]
    )


def narrowing(
    scatters: np.ndarray, sizes: np.ndarray, shares: np.ndarray, n_rows: float
) -> np.ndarray:
    """Return each target's ratio of the ensemble's errors to one fold's, of `sizes`.

    Averaging by `shares` cancels most of the folds' scatter. On a precise target that
    is most of the error, and intervals would be far too wide.
    """
    cancelled = (scatters / np.maximum(sizes, scatters).clip(TINY)) ** 2
    factors = np.sqrt(1 - (1 - np.sum(shares**2)) * cancelled)
    return np.minimum(factors * (1 + OPTIMISM / np.sqrt(n_rows)), 1)


def calibrate(
    predicted: np.ndarray, y: np.ndarray, weights: np.ndarray, factor: float
) -> Calibration:
    """Describe one target's residuals, as if they were `factor` times as large."""
    sizes = abs(y - predicted)
    n_rows = effective_rows(weights)
    n_knots = min(max(int(n_rows / ROWS_PER_KNOT), 1), MOST_KNOTS)
    groups = np.array_split(predicted.argsort(kind="stable"), n_knots)
    knots, usual = (
        np.array([np.average(values[rows], weights=weights[rows]) for rows in groups])
        for values in (predicted, sizes)
    )
    # Keeps a stretch without errors from dividing by 0.
    usual += 0.05 * usual.mean() or TINY
    _, values = np.unique(y, return_inverse=True)
    is_common = np.bincount(values, weights)[values] > COMMON_SHARE * weights.sum()
    scores = np.where(is_common, 1, factor) * sizes / np.interp(predicted, knots, usual)
    order = scores.argsort(kind="stable")
    # A new row is one more draw, so it counts in the total.
    shares = weights[order].cumsum() / (weights.sum() * (1 + 1 / n_rows))
    return {"knots": knots, "usual": usual, "scores": scores[order], "shares": shares}


def half_widths(
    calibration: Calibration, predicted: np.ndarray, coverage: float
) -> np.ndarray:
    rank = calibration["shares"].searchsorted(coverage)
    score = calibration["scores"].take(rank, mode="clip")
    return score * np.interp(predicted, calibration["knots"], calibration["usual"])
