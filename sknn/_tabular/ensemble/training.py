"""Trains the stages in turn, each on all folds side by side, and blends them."""

from functools import partial
from typing import NamedTuple

import numpy as np

from sknn._backends.interface import Network
from sknn._tabular.ensemble import importance, recipe
from sknn._tabular.ensemble.interface import Fold, Settings, Task, Workers
from sknn._tabular.ensemble.members import Examples, train_member
from sknn._tabular.ensemble.objective import Objective
from sknn._tabular.ensemble.predicting import FoldEnsemble, Stack, apply_link
from sknn._tabular.features.design import Design, Designer, Part
from sknn._tabular.features.encoding import Encoding
from sknn._tabular.reading import Table

# Means of targets follow this many outputs or classes, or mixtures of more.
GUIDING_TARGETS = 12


class FoldResult(NamedTuple):
    network: Network
    layers: list[np.ndarray]
    """The bias and then the weights, for the inputs as the encoding gives them."""
    outputs: np.ndarray
    """For the held-out rows, before the link."""
    reliance: importance.Reliance | None
    residuals: np.ndarray | None
    """Of the guiding targets, for all rows."""


class StageResult(NamedTuple):
    name: str
    encoding: Encoding
    chosen: np.ndarray
    folds: list[FoldResult]

    def outputs(self) -> np.ndarray:
        return np.concatenate([fold.outputs for fold in self.folds])


def train_ensemble(
    table: Table, task: Task, folds: list[Fold], settings: Settings, workers: Workers
) -> tuple[FoldEnsemble, list[np.ndarray]]:
    """Return the ensemble, and each fold's predictions for its held-out rows."""
    objective = Objective.of(task)
    is_used = np.zeros(len(task.weights), bool)
    for fold in folds:
        is_used[fold.training] = is_used[fold.held_out] = True
    if not is_used.all():
        rows, places = np.flatnonzero(is_used), is_used.cumsum() - 1
        table, objective = table.take(rows), objective.take(rows)
        folds = [
            Fold(places[first], places[second], seed) for first, second, seed in folds
        ]
    trainer = StageTrainer(table, objective, folds, settings, workers)
    for _ in range(recipe.N_STAGES):
        trainer.add_stage()
    stages, head = trainer.stages, objective.head
    outputs = np.array([stage.outputs() for stage in stages])
    factors = trainer.held_out.blend(outputs)
    blended = apply_link(np.tensordot(factors, outputs, 1), head.link, head.quantiles)
    if settings.verbose:
        _report(stages, folds, objective)
    # The first folds of a time series have few rows, and count for less.
    sizes = np.array([len(fold.training) for fold in folds])
    ensemble = FoldEnsemble(
        *_stacked(stages, factors), sizes / sizes.sum(), head.link, head.quantiles
    )
    ends = np.cumsum([len(fold.held_out) for fold in folds])
    return ensemble, np.split(blended, ends[:-1])


class StageTrainer:
    """Holds what one stage passes on to the next."""

    def __init__(
        self,
        table: Table,
        objective: Objective,
        folds: list[Fold],
        settings: Settings,
        workers: Workers,
    ) -> None:
        self._objective, self._folds = objective, folds
        self._settings, self._workers = settings, workers
        rows = np.concatenate([fold.held_out for fold in folds])
        self.held_out, self._n_held_out = objective.take(rows), len(np.unique(rows))
        targets = objective.matrix()
        self._guides = _guides(targets, np.random.RandomState(folds[0].seed))
        self._targets = targets @ self._guides
        self._designer = Designer(table, self._targets, objective.weights)
        self._generators = [np.random.RandomState(fold.seed) for fold in folds]
        self._scaled: dict[float, Part] = {}
        self._residual_means: list[Part] = []
        self._errors: list[float] = []
        self.stages: list[StageResult] = []

    def add_stage(self) -> None:
        stage, designer = recipe.next_stage(self._errors), self._designer
        gains = np.ones((len(self._folds), designer.n_columns))
        noise = recipe.noise(min(self._errors, default=1.0))
        if self.stages:
            best = self.stages[np.argmin(self._errors)]
            reliances = [fold.reliance for fold in best.folds if fold.reliance]
            gains = importance.column_gains(stage, reliances, self._n_held_out, noise)
        shares = gains.sum(axis=0) / gains.sum()
        n_bins = np.minimum(recipe.ALL_BINS * shares, stage.most_bins).round()
        parts = [
            self._scaled.setdefault(stage.limit, designer.scaled(stage.limit)),
            *designer.categorical,
            *designer.ramps(n_bins.astype(int), stage.ramp_gain),
            *(self._residual_means if stage.has_residual_means else ()),
        ]
        design = Design(designer, parts, shares > 0)
        # One plan serves all folds, so that their networks can be stacked.
        n_rows = min(len(fold.training) for fold in self._folds)
        training = recipe.training(
            stage, n_rows, len(design.owners), noise, self._settings
        )
        train = partial(self._train_fold, design, gains, training)
        folds = self._workers.map(train, range(len(self._folds)))
        self.stages.append(
            StageResult(stage.name, design.encoding, design.chosen, folds)
        )
        self._errors.append(self.held_out.unexplained(self.stages[-1].outputs()))
        if residuals := [one.residuals for one in folds if one.residuals is not None]:
            # One table of means is stored, so all folds must learn from the same ones.
            self._residual_means = designer.residual_means(np.mean(residuals, axis=0))

    def _train_fold(
        self, design: Design, gains: np.ndarray, training: recipe.Training, number: int
    ) -> FoldResult:
        fold, generator = self._folds[number], self._generators[number]
        rows, n_training = np.append(fold.training, fold.held_out), len(fold.training)
        inputs, offset, gain = design.for_fold(
            rows, n_training, gains[number], generator
        )
        examples = Examples(inputs[:n_training], self._objective.take(fold.training))
        held_out = Examples(inputs[n_training:], self._objective.take(fold.held_out))
        n_columns = self._designer.n_columns
        if not self.stages and n_columns > importance.MANY_COLUMNS:
            screened = self._screened_gains(examples, fold.training, design.owners)
            inputs *= screened
            gain *= screened
        earlier = [stage.folds[number].outputs for stage in self.stages]
        member = train_member(
            training,
            examples,
            held_out,
            np.mean(earlier, axis=0) if earlier else None,
            generator.randint(2**31 - 1),
            self._workers.stop,
        )
        reliance = residuals = None
        if len(self.stages) < recipe.N_STAGES - 1:
            reliance = importance.measure_reliance(
                member, held_out, design.owners, n_columns
            )
        if not self.stages:
            slopes = self._objective.take(rows).slopes(member.outputs(inputs))
            residuals = np.zeros(self._targets.shape, np.float32)
            residuals[rows] = -slopes @ self._guides
        first, *others = member.network.split(member.parameters)
        weights = (first[1:] * gain[:, np.newaxis]).astype(np.float32)
        first = np.vstack([first[0] - offset.astype(np.float64) @ weights, weights])
        outputs = member.outputs(held_out.inputs)
        return FoldResult(
            member.network, [first, *others], outputs, reliance, residuals
        )

    def _screened_gains(
        self, examples: Examples, rows: np.ndarray, owners: np.ndarray
    ) -> np.ndarray:
        inputs, objective = examples
        targets = self._targets[rows] - objective.mean(self._targets[rows])
        if not objective.has_classes:
            # A product of three columns shows in no pair, but in the target's size.
            sizes = abs(targets[:, :1])
            targets = np.hstack([sizes - objective.mean(sizes), targets])
        targets *= objective.weights[:, np.newaxis]
        found = importance.screen(inputs, targets, owners, self._designer.n_columns)
        return importance.gains_of(found, recipe.SMOOTH.power)[owners].astype(
            np.float32
        )


def _guides(targets: np.ndarray, generator: np.random.RandomState) -> np.ndarray:
    """Return what to multiply targets by, for a few that still tell all apart."""
    n_targets = targets.shape[1]
    if n_targets <= GUIDING_TARGETS:
        return np.eye(n_targets)[:, np.argsort(-targets.var(axis=0), kind="stable")]
    return np.linalg.qr(generator.standard_normal((n_targets, GUIDING_TARGETS)))[0]


def _stacked(
    stages: list[StageResult], factors: np.ndarray
) -> tuple[Encoding, list[Stack]]:
    """Return one encoding that holds each group once, and the stacks that read it."""
    medians = stages[0].encoding.medians
    groups, places, n_inputs, stacks = [], {}, 0, []
    for stage, factor in zip(stages, factors, strict=True):
        if not factor:
            continue
        for group in stage.encoding.groups:
            if id(group) not in places:
                size = len(group.owners(len(medians)))
                places[id(group)] = np.arange(n_inputs, n_inputs := n_inputs + size)
                groups.append(group)
        inputs = np.concatenate([places[id(group)] for group in stage.encoding.groups])
        by_fold = (fold.layers for fold in stage.folds)
        layers = [np.array(layer, np.float64) for layer in zip(*by_fold, strict=True)]
        layers[-1] *= factor
        stack = Stack(
            inputs[stage.chosen],
            [layer[:, 1:] for layer in layers],
            [layer[:, :1].copy() for layer in layers],
            [layer.activation for layer in stage.folds[0].network.layers],
        )
        # Rounded as in a pickle, so that a stored model predicts exactly the same.
        stacks.append(stack.astype(np.float32).astype(np.float64))
    return Encoding(medians, tuple(groups)), stacks


def _report(stages: list[StageResult], folds: list[Fold], objective: Objective) -> None:
    for number, fold in enumerate(folds):
        held_out = objective.take(fold.held_out)
        shares = ", ".join(
            f"{stage.name} {held_out.unexplained(stage.folds[number].outputs):.3g}"
            for stage in stages
        )
        print(f"Fold {number + 1} of {len(folds)}, held-out error: {shares}")
