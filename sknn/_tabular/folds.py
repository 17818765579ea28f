"""Cuts the rows into folds, and trains the networks of one fold."""

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import check_cv

from sknn._tabular import recipe
from sknn._tabular.design import Designer
from sknn._tabular.encoding import encode
from sknn._tabular.insides import importance
from sknn._tabular.reading import Table
from sknn._tabular.tasks import Task, unexplained

# Bins and target means follow this many outputs or classes, or mixtures of more.
GUIDING_TARGETS = 12
SEEDS = 2**31 - 1


class Fold(NamedTuple):
    training: np.ndarray
    held_out: np.ndarray
    seed: int


class Trained(NamedTuple):
    members: list[dict[str, Any]]
    """Each stage's "encoding" and "network"."""
    outputs: np.ndarray
    """(stages, held-out rows, outputs)."""
    errors: list[float]
    """The share of the held-out rows' variance that each stage left unexplained."""


def make_folds(
    cv: Any,
    n_repeats: int,
    data: tuple[Any, np.ndarray, Any],
    strata: np.ndarray,
    weights: np.ndarray,
    generator: np.random.RandomState,
) -> list[Fold]:
    """Split `data`, which is X, y and groups. Rows of no weight are in no fold."""
    counts, folds = weights > 0, []
    if not isinstance(cv, Integral):
        cv = list(check_cv(cv).split(*data))
        if not cv:
            raise ValueError("cv gave no splits. A generator serves for one fit only.")
    for _ in range(n_repeats):
        splits = cv
        if isinstance(cv, Integral):
            splits = _own_splits(int(cv), strata, data[2], counts, generator)
        for split in splits:
            training, held_out = (np.arange(len(counts))[rows] for rows in split)
            training, held_out = training[counts[training]], held_out[counts[held_out]]
            if len(training) and len(held_out):
                folds.append(Fold(training, held_out, generator.randint(SEEDS)))
    if not folds:
        raise ValueError(
            "No fold has both rows to train on and rows to hold out. That takes more "
            f"than 1 sample, and more than 1 group, with weight; X has {counts.sum()}."
        )
    return folds


def _own_splits(
    n_folds: int,
    strata: np.ndarray,
    groups: Any,
    counts: np.ndarray,
    generator: np.random.RandomState,
) -> Iterable[tuple[np.ndarray, np.ndarray]]:
    """Deal out rows in order of their targets, or groups in order of their sizes.

    Unlike StratifiedKFold, this suits real targets and classes of any rarity.
    """
    rows = np.flatnonzero(counts)
    units, keys = np.arange(len(rows)), strata[rows]
    if groups is not None:
        _, units, keys = np.unique(
            groups[rows], return_inverse=True, return_counts=True
        )
    order = np.lexsort([generator.random_sample(len(keys)), keys])
    hands = generator.random_sample((-(-len(keys) // n_folds), n_folds)).argsort(axis=1)
    numbers = hands.ravel()[order.argsort()][units]
    return [(rows[numbers != fold], rows[numbers == fold]) for fold in range(n_folds)]


def _guides(targets: np.ndarray, generator: np.random.RandomState) -> np.ndarray:
    """Return what to multiply targets by, for a few that still tell all apart."""
    n_targets = targets.shape[1]
    if n_targets <= GUIDING_TARGETS:
        order = np.argsort(-targets.var(axis=0), kind="stable")
        return np.eye(n_targets, dtype=targets.dtype)[:, order]
    mixtures, _ = np.linalg.qr(generator.standard_normal((n_targets, GUIDING_TARGETS)))
    return mixtures.astype(targets.dtype)


def train_fold(
    fold: Fold,
    table: Table,
    task: Task,
    weights: np.ndarray,
    make_network: Callable[[dict[str, Any], int], Any],
) -> Trained:
    """Train the stages in turn. Their inputs are chosen on the training rows alone."""
    training = task.targets[fold.training], weights[fold.training]
    held_out = task.targets[fold.held_out], weights[fold.held_out]
    matrix, held_table = task.as_matrix(training[0]), table.take(fold.held_out)
    generator = np.random.RandomState(fold.seed)
    guides = _guides(matrix, generator)
    designer = Designer(
        table.take(fold.training),
        matrix @ guides,
        training[1],
        generator.randint(SEEDS),
    )
    members, outputs, reliance, residuals = [], [], designer.screen(), None
    errors: list[float] = []
    for name in recipe.STAGE_NAMES:
        stage = recipe.next_stage(errors)
        encoding, inputs, owners = designer.design(stage, reliance, residuals)
        settings = recipe.settings(
            stage, len(inputs), len(owners), min(errors, default=1)
        )
        network = make_network(settings, seed := generator.randint(SEEDS))
        held_inputs = encode(held_table, encoding)
        task.train(network, (inputs, *training), (held_inputs, *held_out))
        members.append({"encoding": encoding, "network": network})
        outputs.append(task.outputs(network, held_inputs))
        expected = task.expected(outputs[-1])
        errors.append(unexplained(task.as_matrix(held_out[0]), expected, held_out[1]))
        if residuals is None:
            fitted = task.expected(task.outputs(network, inputs))
            residuals = (matrix - fitted) @ guides
        if name != recipe.STAGE_NAMES[-1]:
            reliance = importance(network, inputs, owners, designer.n_columns, seed)
        del inputs, held_inputs  # or two stages' inputs would be held at once
    return Trained(members, np.array(outputs), errors)
