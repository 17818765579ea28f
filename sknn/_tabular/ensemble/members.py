"""Trains the networks of one fold."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sknn._tabular.ensemble import recipe
from sknn._tabular.ensemble.insides import importance
from sknn._tabular.ensemble.interface import Fold
from sknn._tabular.ensemble.tasks import Task, unexplained
from sknn._tabular.features.design import Designer
from sknn._tabular.features.encoding import encode
from sknn._tabular.reading import Table

# Bins and target means follow this many outputs or classes, or mixtures of more.
GUIDING_TARGETS = 12
SEEDS = 2**31 - 1


class Trained(NamedTuple):
    members: list[dict[str, Any]]
    """Each stage's "encoding" and "network"."""
    outputs: np.ndarray
    """(stages, held-out rows, outputs)."""
    errors: list[float]
    """The share of the held-out rows' variance that each stage left unexplained."""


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
