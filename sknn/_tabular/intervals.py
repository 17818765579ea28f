"""Prediction intervals from held-out residuals, for one target.

A residual's score is its size over the usual size at that prediction, so intervals
are wide where the model errs more. An interval is the conformal quantile of the scores.
"""

import numpy as np

# Fewer rows would make the usual sizes too noisy to help.
ROWS_PER_KNOT, MOST_KNOTS = 60, 12

Calibration = dict[str, np.ndarray]


def calibrate(predicted: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Calibration:
    sizes = abs(y - predicted)
    n_knots = min(max(len(y) // ROWS_PER_KNOT, 1), MOST_KNOTS)
    groups = np.array_split(predicted.argsort(kind="stable"), n_knots)
    knots, usual = (
        np.array([np.average(values[rows], weights=weights[rows]) for rows in groups])
        for values in (predicted, sizes)
    )
    # Keeps a stretch without errors from dividing by 0.
    usual += 0.05 * usual.mean() or np.finfo(float).tiny
    scores = sizes / np.interp(predicted, knots, usual)
    order = scores.argsort(kind="stable")
    # A new row is one more draw, so it counts in the total.
    shares = weights[order].cumsum() / (weights.sum() + weights.mean())
    return {"knots": knots, "usual": usual, "scores": scores[order], "shares": shares}


def half_widths(
    calibration: Calibration, predicted: np.ndarray, coverage: float
) -> np.ndarray:
    rank = calibration["shares"].searchsorted(coverage)
    score = calibration["scores"].take(rank, mode="clip")
    return score * np.interp(predicted, calibration["knots"], calibration["usual"])
