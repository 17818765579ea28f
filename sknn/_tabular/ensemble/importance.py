"""Which columns matter, and the gains on their inputs that follow from that."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sknn._backends.interface import Inputs
from sknn._tabular.ensemble.members import Examples, Member
from sknn._tabular.ensemble.recipe import Stage

# With more columns than this, a first network would not sort them out by itself.
MANY_COLUMNS = 50
# These bound the time of the screen, which is rows × inputs² for each target.
SCREENED_ROWS, MOST_PAIRED_INPUTS, SCREENED_TARGETS = 10_000, 2000, 3
# Bounds the memory of one fold's columns × held-out rows × outputs.
PROBED_CELLS, FEWEST_PROBED_ROWS = 2**20, 50
# With fewer rows for each column, chance would make some of them look useful on the
# held-out rows, and choosing those would flatter the held-out score.
ROWS_A_JUDGED_COLUMN = 50
# A selective stage keeps part of a column's gain from this many standard errors, and
# all of it from one more.
LEAST_Z, LEAST_SHARE = 1.5, 0.5
# In its place where columns cannot be judged. It all but silences the weak ones.
SHARP_POWER = 1.7
# Powers fall to this on precise targets of few columns, where even weak ones count.
MILD_POWER = 0.4
# Leaves an overlooked column a way back. It falls past a hundred columns, so that all
# floors together do not outweigh the signal.
FLOOR, FLOOR_COLUMNS = 0.05, 100
# Gains are as large in all as this many columns of gain 1, so that many weak columns
# do not drown the first layer.
FULL_COLUMNS = 8


def screen(
    inputs: np.ndarray, targets: np.ndarray, owners: np.ndarray, n_columns: int
) -> np.ndarray:
    """Return how far beyond chance each column, or a product with it, tracks a target.

    Inputs are centred. Targets are centred and weighted. Products reveal interactions
    whose columns have no effect alone.
    """
    step = len(inputs) // SCREENED_ROWS + 1
    inputs, n_inputs = inputs[::step], len(owners)
    squares, excess = inputs**2, np.zeros(n_inputs)
    for target in targets[::step, :SCREENED_TARGETS].T.astype(np.float32):
        # The largest of k squared z-scores of noise is about 2 log k.
        alone = (target @ inputs) ** 2 / (target**2 @ squares + 1e-20)
        excess = np.maximum(excess, alone - np.log(n_inputs))
        if n_inputs <= MOST_PAIRED_INPUTS:
            sums = (inputs.T * target) @ inputs
            paired = sums**2 / ((squares.T * target**2) @ squares + 1e-20)
            excess = np.maximum(excess, paired.max(axis=1) - 4 * np.log(n_inputs))
    importance = np.zeros(n_columns)
    np.maximum.at(importance, owners, np.sqrt(excess))
    return importance


class Reliance(NamedTuple):
    """Means over a fold's held-out rows, for each column."""

    size: np.ndarray
    """The square of its contribution to the outputs, as the loss feels it."""
    worth: np.ndarray
    """How hard the loss pulls a removed contribution back. That is `size` if the
    contribution is right, and 0 if it was learned from noise."""
    variance: np.ndarray
    """Of `worth`."""


def measure_reliance(
    member: Member, held_out: Examples, owners: np.ndarray, n_columns: int
) -> Reliance:
    """Remove each column's first-order contribution, and see how the loss answers."""
    n_outputs = member.network.sizes[-1]
    n_rows = max(PROBED_CELLS // (n_columns * n_outputs), FEWEST_PROBED_ROWS)
    rows = slice(None, None, len(held_out.inputs) // n_rows + 1)
    inputs, objective = held_out.inputs[rows], held_out.objective.take(rows)
    by_column = sparse.eye_array(n_columns, format="csc")[:, owners]
    contributions = np.empty((n_columns, len(inputs), n_outputs))
    for output in range(n_outputs):
        deltas = np.zeros((len(inputs), n_outputs))
        deltas[:, output] = 1
        gradients = member.predictor.input_gradients(Inputs(inputs), deltas)
        contributions[..., output] = by_column @ (gradients * inputs).T
    outputs = member.outputs(inputs)
    # Under a log link, one steep row would otherwise overflow.
    without = objective.slopes(outputs - contributions.clip(-30, 30))
    worth, size = (
        np.einsum("cro,cro->rc", contributions, slopes)
        for slopes in (-without, objective.slopes(outputs) - without)
    )
    mean = objective.mean(worth)
    shares = objective.weights / objective.weights.sum()
    return Reliance(objective.mean(size).clip(0), mean, shares**2 @ (worth - mean) ** 2)


def column_gains(
    stage: Stage, reliances: list[Reliance], n_rows: int, noise: float
) -> np.ndarray:
    """Return (folds, columns), from how an earlier stage relied on the columns.

    `n_rows` counts the distinct rows that were held out. `noise` is `recipe.noise`.
    """
    sizes, worths, variances = np.moveaxis(np.array(reliances), 1, 0)
    is_judged = n_rows >= ROWS_A_JUDGED_COLUMN * sizes.shape[1]
    # Where each fold has only its own network to go by, selection is by degree.
    is_sharp = stage.is_selective and not is_judged
    power = SHARP_POWER if is_sharp else stage.power
    if sizes.shape[1] <= MANY_COLUMNS:
        power = MILD_POWER + noise * (power - MILD_POWER)
    if not is_judged:
        return gains_of(np.sqrt(sizes), power, 0 if is_sharp else FLOOR)
    worth = worths.sum(axis=0)
    share = np.clip(worth / (sizes.sum(axis=0) + 1e-300), 0, 1)
    gains = gains_of(np.sqrt(sizes * share), power)
    z = worth / np.sqrt(variances.sum(axis=0) + 1e-300)
    # If less than half of a contribution is right, the loss is lower without it.
    passes = np.clip(z - LEAST_Z, 0, 1) * np.clip(4 * (share - LEAST_SHARE), 0, 1)
    return _normalized(gains * passes) if stage.is_selective and passes.any() else gains


def gains_of(importance: np.ndarray, power: float, floor: float = FLOOR) -> np.ndarray:
    """Turn importances into gains, along the last axis."""
    top = importance.max(axis=-1, keepdims=True)
    relative = np.divide(importance, top, out=np.ones_like(importance), where=top > 0)
    floor *= np.sqrt(min(FLOOR_COLUMNS / importance.shape[-1], 1))
    return _normalized(relative**power + floor)


def _normalized(gains: np.ndarray) -> np.ndarray:
    n_full = np.minimum((gains > 0).sum(axis=-1, keepdims=True), FULL_COLUMNS)
    return gains * np.sqrt(n_full / (gains**2).sum(axis=-1, keepdims=True))
