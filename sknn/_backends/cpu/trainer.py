"""Training: the state in padded buffers, and epochs over the bound data."""

import numpy as np

from sknn._backends.cpu import programs
from sknn._backends.cpu.buffers import Parameters
from sknn._backends.cpu.kernels import shards
from sknn._backends.cpu.kernels.update import update
from sknn._backends.cpu.layout import look_ahead, training_layout
from sknn._backends.cpu.passes import Pass
from sknn._backends.cpu.predictor import ForwardPass
from sknn._backends.cpu.records import SLOT_DOUBLES
from sknn._backends.cpu.team import Team
from sknn._backends.interface import Dataset, Epoch, Inputs, Plan
from sknn._compiler.memory import address, padded
from sknn._formulas.optimizers import OPTIMIZERS, Settings


class Trainer:
    def __init__(self, plan: Plan) -> None:
        self._plan, network, layout = plan, plan.network, training_layout(plan)
        n_moments = OPTIMIZERS[plan.optimizer].n_moments
        self._parameters = Parameters(network, plan.sparse, n_moments, layout.n_shards)
        self.load, self.state = self._parameters.load, self._parameters.state
        self._pass = run = Pass(network, plan.sparse, layout, is_training=True)
        zeros = address(run.array(padded(max(network.sizes), network.dtype)))
        for layer in run.layers:
            self._parameters.attach(layer)
            layer.zeros = zeros
        first = run.layers[0]
        if plan.sparse:
            first.delta_sums = address(run.array(layout.n_threads * first.width))
        self._loss_sums = np.zeros(layout.n_shards * SLOT_DOUBLES)
        run.head.loss_sums = address(self._loss_sums)
        self._loss_settings = run.array(run.buffer_rows * run.head.stride)
        run.head.settings = address(self._loss_settings)

        self._before_forward = []
        if layout.n_shards > 1:
            slots = self._parameters.slots
            self._before_forward = [run.stage(shards.fetch_parameters, slots)]
            run.job.per_pair = run.program([run.stage(shards.merge_pair, slots)])
        self._after_forward = programs.losses(run, plan.loss)
        per_block, per_round = programs.backward(run, plan.dropout)
        self._after_forward += per_block
        run.job.batch_size, run.job.per_round = plan.batch_size, run.program(per_round)
        run.job.look_ahead = look_ahead(network, plan.batch_size)
        run.job.after_batch = run.program(
            [
                run.stage(update, layer, plan.optimizer, plan.sparse and layer is first)
                for layer in run.layers
            ]
        )
        self._programs: dict[tuple, tuple[int, int]] = {}
        self._forward: ForwardPass | None = None
        self._team = Team()
        self._data: Dataset | None = None
        self._settings: Settings | None = None

    def bind(self, data: Dataset) -> None:
        run, job, inputs = self._pass, self._pass.job, data.inputs
        self._data = data
        run.read_from(inputs)
        dtype, is_centred = inputs.X.dtype, run.is_sparse and inputs.offset is not None
        key = dtype, is_centred
        if key not in self._programs:
            forward = programs.forward(run, dtype.name, self._plan.dropout)
            before = run.program(programs.centring(run) if is_centred else [])
            stages = self._before_forward + forward + self._after_forward
            self._programs[key] = before, run.program(stages)
        job.before_batch, job.per_block = self._programs[key]
        run.head.all_targets = address(data.targets)
        job.sample_weights = 0 if data.weights is None else address(data.weights)
        if data.loss_setting is not None:
            settings = self._loss_settings.reshape(-1, run.head.stride)
            settings[:, : run.head.n_outputs] = data.loss_setting

    def train(self, order: np.ndarray, settings: Settings, step: int) -> Epoch:
        job, penalties = self._pass.job, self._parameters.penalties
        if settings != self._settings:
            self._settings = settings
            for name, value in zip(settings._fields, settings, strict=True):
                setattr(job, name, value)
        job.order, job.step, job.rows_counted = address(order), step, 0
        self._loss_sums.fill(0)
        penalties.fill(0)
        self._pass.run(len(order), self._team)
        n_rows = job.rows_counted or 1
        loss = sum(self._loss_sums[::SLOT_DOUBLES].tolist())
        squares = sum(penalties[::SLOT_DOUBLES].tolist())
        return Epoch(loss / n_rows, 0.5 * settings.alpha * squares / n_rows, job.step)

    def outputs(self, inputs: Inputs, rows: np.ndarray) -> np.ndarray:
        if self._forward is None:
            plan, attach = self._plan, self._parameters.attach
            self._forward = ForwardPass(
                plan.network, plan.sparse, plan.n_threads, attach
            )
        self._forward.job.order = address(rows)
        return self._forward.outputs(inputs, len(rows), "identity", self._team)

    def release(self) -> None:
        self._team.dismiss(self._pass.job)
        self._data = None
