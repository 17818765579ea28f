"""The error to expect of rows unlike those in fit, which held-out rows cannot show."""

from typing import NamedTuple

import numpy as np

from sknn._tabular.outputs.bins import ROWS_PER_LEVEL, Bins
from sknn._tabular.reading import Table

# Beyond this many ranges from the data, an interval is as good as unbounded.
FARTHEST = 1e6
# Folds disagree by up to this quantile of the training rows' ratios to the noise.
USUAL_DISAGREEMENT = 0.99
# Folds share most of their rows and all their habits, so they disagree by less than
# they err.
DISAGREEMENT_FACTOR = 2.0


class Novelty(NamedTuple):
    """All sizes are standard deviations of scaled targets."""

    low: np.ndarray
    high: np.ndarray
    """The range of each numeric column in fit."""
    per_range: np.ndarray
    """(numeric columns, targets): the error one whole range beyond the data."""
    per_unseen: np.ndarray
    """(columns of codes, targets): the error of a level that fit never saw."""
    usual_disagreement: np.ndarray
    """For each target, as a multiple of the noise."""

    def errors(
        self, table: Table, by_fold: np.ndarray, noise: np.ndarray
    ) -> np.ndarray:
        """Return (rows, targets), which is 0 for rows like those in fit."""
        beyond = np.fmax(table.numbers - self.high, self.low - table.numbers)
        with np.errstate(over="ignore"):
            ranges = beyond / np.where(
                self.high > self.low, self.high - self.low, np.inf
            )
        ranges = np.fmax(ranges, 0).clip(max=FARTHEST)
        # Between clusters, or off the line that two columns follow, no range is left.
        unusual = (by_fold.std(axis=0) - self.usual_disagreement * noise).clip(0)
        return np.sqrt(
            ranges**2 @ self.per_range**2
            + (table.codes == 0) @ self.per_unseen**2
            + (DISAGREEMENT_FACTOR * unusual) ** 2
        )


def column_effects(
    columns: list[Bins], predicted: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return (columns, targets): how the mean prediction varies along each column."""
    centred = predicted - np.average(predicted, axis=0, weights=weights)
    variances = [
        column.sums(weights) @ column.means(target, weights) ** 2 / weights.sum()
        for column in columns
        for target in centred.T
    ]
    return np.sqrt(variances).reshape(len(columns), -1)


def learn_novelty(
    table: Table, effects: np.ndarray, errors: np.ndarray, ratios: np.ndarray
) -> Novelty:
    """`errors` has each target's usual one, and `ratios` is disagreement over noise."""
    n_numbers = table.numbers.shape[1]
    # A straight line's rise over a range is the root of 12 times its spread. The rise
    # might go on past the data, or stop. A column that showed no effect may have one.
    per_range = np.maximum(np.sqrt(12) * effects[:n_numbers], errors)
    # Where held-out rows met unseen levels often, the noise already allows for them.
    is_new = np.array(
        [np.sum(np.bincount(codes) == 1) < ROWS_PER_LEVEL for codes in table.codes.T]
    )
    return Novelty(
        np.fmin.reduce(table.numbers),
        np.fmax.reduce(table.numbers),
        per_range,
        effects[n_numbers:] * is_new[:, np.newaxis],
        np.quantile(ratios, USUAL_DISAGREEMENT, axis=0),
    )
