"""Training: the state in padded buffers, and epochs over the bound data."""

from itertools import accumulate

import numpy as np

from sknn._backends.cpu.forward import ForwardPass
from sknn._backends.cpu.heads import HEAD_OF_LOSS
from sknn._backends.cpu.kernels import loss, shards
from sknn._backends.cpu.layout import look_ahead, training_layout
from sknn._backends.cpu.parameters import Parameters
from sknn._backends.cpu.passes import Pass
from sknn._backends.cpu.records import SLOT_DOUBLES, Job, Stage
from sknn._backends.cpu.stints import Stints
from sknn._backends.cpu.team import Team
from sknn._backends.interface import Dataset, Epoch, Inputs, Plan, Stint, StintPlan
from sknn._compiler.memory import address
from sknn._formulas.optimizers import OPTIMIZERS, Settings


class Trainer:
    def __init__(self, plan: Plan) -> None:
        self._plan, network, layout = plan, plan.network, training_layout(plan)
        self._pass = run = Pass(network, plan.sparse, layout, is_training=True)
        n_moments = OPTIMIZERS[plan.optimizer].n_moments
        self._parameters = held = Parameters(
            network, run.layers, n_moments, layout.n_shards
        )
        self.load, self.state, self.save = held.load, held.state, held.save
        self._head = HEAD_OF_LOSS[plan.loss](run.buffers, run.records[-1])
        self._make_tallies()
        self._plan_batches()
        self._programs: dict[tuple, tuple[int, ...]] = {}
        self._forward: ForwardPass | None = None
        self._stints: Stints | None = None
        self._team = Team()
        self._data: Dataset | None = None
        self._settings: Settings | None = None
        self._loss_setting: np.ndarray | None = None

    def _make_tallies(self) -> None:
        """Make room for each shard's sum of losses and each granule's of squares."""
        run = self._pass
        n_losses = run.layout.n_shards * SLOT_DOUBLES
        sizes = [layer.divide_rows() for layer in run.layers]
        *starts, size = accumulate(sizes, initial=n_losses)
        self._tallies = tallies = np.zeros(size)
        self._head.record.loss_sums = first = address(tallies)
        for layer, start in zip(run.records, starts, strict=True):
            layer.penalties = first + start * tallies.itemsize
        run.job.tallies, run.job.n_tallies = first, size // SLOT_DOUBLES

    def _plan_batches(self) -> None:
        """Choose every stage but those that depend on the kind of the data."""
        plan, run = self._plan, self._pass
        job, stage, program = run.job, run.buffers.stage, run.buffers.program
        job.batch_size = plan.batch_size
        job.look_ahead = look_ahead(plan.network, plan.batch_size)
        self._before_forward: list[Stage] = []
        if run.layout.n_shards > 1:
            slots = self._parameters.slots
            self._before_forward = [stage(shards.fetch_parameters, slots)]
            job.per_pair = program([stage(shards.merge_pair, slots)])
        self._loss_stages = self._head.loss(plan.loss)
        job.after_batch = program([each.update(plan.optimizer) for each in run.layers])
        self._before_batch, closing = run.layers[0].deferred_update(plan.optimizer)
        job.after_window = program(closing)

    def _plan_blocks(self, inputs: Inputs, method: str) -> tuple[int, ...]:
        """Return the programs for before a batch, for each block and for each round."""
        run, dropout = self._pass, self._plan.dropout
        run.layers[0].method = method
        before_batch, fetch = run.source.stages(inputs)
        forward = run.forward(len(run.layers), True, dropout)
        per_block = self._before_forward + fetch + forward + self._loss_stages
        sums = [run.buffers.stage(loss.sum_losses, self._head.record)]
        if run.layout.is_pooled:
            per_block, per_round = per_block + run.backward(False, dropout), sums
            for layer in reversed(run.layers):
                per_round += layer.backward(None, takes_gradient=True)
        else:
            per_block, per_round = per_block + sums + run.backward(True, dropout), []
        programs = before_batch + self._before_batch, per_block, per_round
        return tuple(map(run.buffers.program, programs))

    def bind(self, data: Dataset) -> None:
        if data is self._data:
            return
        run, job, self._data = self._pass, self._pass.job, data
        inputs, targets, weights, loss_setting = data
        run.source.read_from(inputs)
        method = run.layers[0].method_for(inputs)
        key = inputs.X.dtype, inputs.offset is None, method
        if (programs := self._programs.get(key)) is None:
            programs = self._programs[key] = self._plan_blocks(inputs, method)
        job.before_batch, job.per_block, job.per_round = programs
        if self._plan.sparse:
            window = int(run.layout.window / run.source.relative_cost) or 1
            job.window = window if inputs.offset is None else 1
        self._head.record.all_targets = address(targets)
        job.sample_weights = 0 if weights is None else address(weights)
        if loss_setting is not self._loss_setting:
            self._head.use_setting(loss_setting)
            self._loss_setting = loss_setting

    def train(self, order: np.ndarray, settings: Settings, step: int) -> Epoch:
        job = self._start(order, settings, step)
        self._pass.run(len(order), self._team)
        return Epoch(job.loss, job.penalty, job.step)

    def train_stint(
        self, plan: StintPlan, settings: Settings, step: int
    ) -> Stint | None:
        self._start(plan.order, settings, step)
        if self._stints is None:
            network = self._plan.network
            self._stints = Stints(network, self._pass, self._parameters, self._team)
        forward = self._forward_over(plan.held_out[1]) if plan.held_out else None
        return self._stints.run(plan, forward)

    def _start(self, order: np.ndarray, settings: Settings, step: int) -> Job:
        job = self._pass.job
        if settings is not self._settings and settings != self._settings:
            for name, value in zip(settings._fields, settings, strict=True):
                setattr(job, name, value)
            self._settings = settings
        job.order, job.step = address(order), step
        return job

    def outputs(self, inputs: Inputs, rows: np.ndarray) -> np.ndarray:
        run = self._forward_over(rows)
        return run.values(
            inputs, len(rows), len(run.layers) - 1, "identity", self._team
        )

    def _forward_over(self, rows: np.ndarray) -> ForwardPass:
        plan, run = self._plan, self._forward
        if run is None:
            run = ForwardPass(plan.network, plan.sparse, plan.n_threads)
            for layer in run.records:
                self._parameters.attach(layer)
            self._forward = run
        run.job.order = address(rows)
        return run

    def release(self, keeps_data: bool = False) -> None:
        self._team.dismiss(self._pass.job)
        if not keeps_data:
            self._data = None
