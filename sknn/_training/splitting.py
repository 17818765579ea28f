"""Which rows of a fit train, and which validate."""

import math

import numpy as np
from sklearn.model_selection import train_test_split

from sknn._backends.interface import Dataset
from sknn._host.shuffles import shuffle_in_place
from sknn._model.heads import Head
from sknn._model.scaling import Scaling
from sknn._training.config import Config
from sknn._training.problem import Problem, dataset
from sknn._training.randomness import generator_of, state_of
from sknn._training.run import Memory
from sknn._training.validation import Validation


def fraction_to_hold_out(config: Config, problem: Problem) -> float:
    """Return the share of the rows that early stopping takes, or False for none."""
    if not config.early_stopping or config.solver == "lbfgs" or problem.held_out:
        return False
    y, fraction = problem.rows.y, float(config.validation_fraction)
    n_rows, n_held_out = len(y), math.ceil(fraction * len(y))
    if n_held_out == 1 and (strata := problem.head.strata(y)) is not None:
        # This fails with a better message: it names a class that is too rare.
        _stratified_split(n_rows, fraction, strata, np.random.RandomState(0))
    if not 2 <= n_held_out < n_rows:
        raise ValueError(
            f"The validation set is too {'small' if n_held_out < 2 else 'large'}: "
            f"validation_fraction={fraction} of {n_rows} rows holds out {n_held_out}. "
            "A score needs 2 rows, and training needs 1."
        )
    return fraction


def split(
    config: Config,
    problem: Problem,
    data: Dataset,
    scaling: Scaling,
    memory: Memory,
    fraction: float,
) -> tuple[np.ndarray, Validation | None]:
    """Return the rows of `data` to train on, and any validation."""
    rows, head, held_out = problem
    if fraction:
        order, validating = _split_rows(memory, rows.y, head, fraction)
        if data.weights is not None and not data.weights[order].any():
            raise ValueError("The sample weights of the training rows are all zero.")
        return order, Validation(data, validating, head)
    order = np.arange(len(rows.y), dtype=np.int64)
    if held_out is None or config.solver == "lbfgs":
        return order, None
    held = dataset(held_out, head, scaling, data.loss_setting, data.targets.dtype)
    return order, Validation(held, np.arange(len(held_out.y)), head)


def _stratified_split(
    n_rows: int,
    fraction: float,
    strata: np.ndarray,
    generator: np.random.RandomState,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the training rows and the validation rows."""
    training, validation = train_test_split(
        np.arange(n_rows, dtype=np.int64),
        test_size=fraction,
        stratify=strata,
        random_state=generator,
    )
    return training, validation


def _split_rows(
    memory: Memory, y: np.ndarray, head: Head, fraction: float
) -> tuple[np.ndarray, np.ndarray]:
    """Draw a model's first split, or the same one for a warm start on the same rows."""
    state = memory.shuffler if memory.splitter is None else memory.splitter
    if (strata := head.strata(y)) is None:
        # These are the draws of `train_test_split`, whose checks take far longer.
        rows, after = np.arange(len(y), dtype=np.int64), np.array(state)
        shuffle_in_place(rows, after)
        n_held_out = math.ceil(fraction * len(y))
        parts = rows[n_held_out:], rows[:n_held_out]
    else:
        generator = generator_of(state)
        parts = _stratified_split(len(y), fraction, strata, generator)
        after = state_of(generator)
    if memory.splitter is None:
        memory.splitter, memory.shuffler = state, after
    return parts
