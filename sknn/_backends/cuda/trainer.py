"""Training on the GPU: cutting an epoch into chunks of slabs, and feeding them rows."""

from contextlib import suppress

import numpy as np

from sknn._backends.cuda import device
from sknn._backends.cuda.program import (
    TRAINING_STATE_ROWS,
    ForwardProgram,
    TrainingProgram,
    slab_type,
)
from sknn._backends.cuda.staging import dense_rows
from sknn._backends.cuda.workspace import (
    ResidentData,
    Workspace,
    chunk_slabs_for,
    chunks,
    slab_rows_for,
)
from sknn._backends.interface import Dataset, Epoch, Inputs, Plan, StintPlan
from sknn._formulas.losses import N_SETTINGS
from sknn._formulas.optimizers import OPTIMIZERS, Settings, rate_and_shrink

# Data that would take more of the GPU's free memory than this is streamed instead.
RESIDENT_SHARE = 0.5


class Trainer:
    def __init__(self, plan: Plan) -> None:
        device.require_gpu()
        self._plan, network = plan, plan.network
        slab_rows = slab_rows_for(network, plan.batch_size)
        self._program = TrainingProgram(network, slab_rows, plan.loss, plan.optimizer)
        self._workspace = Workspace(self._program)
        self._most_slabs = chunk_slabs_for(self._program)
        self.load(np.zeros((TRAINING_STATE_ROWS, network.n_parameters), network.dtype))
        self._data: Dataset | None = None
        self._resident: ResidentData | None = None
        self._forward: Workspace | None = None

    def load(self, state: np.ndarray) -> None:
        self._workspace.write(0, state)

    def state(self, n_rows: int | None = None) -> np.ndarray:
        n_rows = n_rows or 1 + OPTIMIZERS[self._plan.optimizer].n_moments
        return self._workspace.read(0, (n_rows, self._plan.network.n_parameters))

    def save(self, parameters: np.ndarray, moments: np.ndarray) -> bool:
        state = self.state()
        is_finite = bool(np.isfinite(state).all())
        if is_finite:
            parameters[...], moments[...] = state[0], state[1:]
        return is_finite

    def bind(self, data: Dataset) -> None:
        self.release()
        self._data, network = data, self._plan.network
        setting = np.empty((N_SETTINGS, network.sizes[-1]))
        setting[...] = 1 if data.loss_setting is None else data.loss_setting
        self._workspace.write(self._program.loss_settings, setting)

        n_rows, width = len(data.targets), self._program.row_width
        n_bytes = n_rows * width * network.dtype.itemsize
        if self._plan.sparse or n_bytes > RESIDENT_SHARE * device.free_bytes():
            return
        flat = device.allocate(n_rows * width, network.dtype)
        for chunk in chunks(n_rows, self._most_slabs * self._program.slab_rows):
            device.write(flat, chunk.start * width, self._host_rows(data, chunk))
        self._resident = ResidentData(flat, width)

    def release(self, keeps_data: bool = False) -> None:
        self._data = self._resident = self._forward = None
        # A trainer may outlive its call. A GPU too full even for one slab keeps more.
        with suppress(MemoryError):
            self._workspace.resize(1)

    def outputs(self, inputs: Inputs, rows: np.ndarray) -> np.ndarray:
        network, n_layers = self._plan.network, len(self._plan.network.layers)
        if self._forward is None:
            # Every epoch asks for the same rows, so the first call's size suits all.
            slab_rows = slab_rows_for(network, len(rows))
            self._forward = Workspace(ForwardProgram(network, slab_rows, n_layers))
        forward, is_bound = self._forward, self._data and inputs is self._data.inputs
        device.copy_start(self._workspace.memory, forward.memory, network.n_parameters)
        outputs = np.empty((len(rows), network.sizes[-1]), network.dtype)
        for chunk in chunks(len(rows), forward.program.slab_rows):
            if is_bound and self._resident:
                forward.gather(self._resident, rows[chunk])
            else:
                forward.stage(dense_rows(inputs, rows[chunk], network.dtype))
            forward.run_once(len(rows[chunk]))
            outputs[chunk] = forward.values(n_layers - 1, len(rows[chunk]))
        return outputs

    def train(self, order: np.ndarray, settings: Settings, step: int) -> Epoch:
        data, workspace = self._data, self._workspace
        assert data is not None, "bind comes before train"
        order, shares, totals = _weigh(order, data.weights, self._plan.batch_size)
        if not len(order):
            return Epoch(0.0, 0.0, step)

        starts = _slab_starts(
            len(order), self._plan.batch_size, self._program.slab_rows
        )
        workspace.resize(min(len(starts) - 1, self._most_slabs))
        tallies = np.zeros(2)
        for first in range(0, len(starts) - 1, workspace.chunk_slabs):
            bounds = starts[first : first + workspace.chunk_slabs + 1]
            chunk = slice(bounds[0], bounds[-1])
            if self._resident is None:
                workspace.stage(self._host_rows(data, order[chunk]))
            else:
                workspace.gather(self._resident, order[chunk])
            workspace.weigh(shares[chunk])
            workspace.run(self._describe(bounds, len(order), totals, settings, step))
            tallies += workspace.tallies()
        loss, twice_penalty = (tallies / len(order)).tolist()
        return Epoch(loss, twice_penalty / 2, step + len(totals))

    def train_stint(self, plan: StintPlan, settings: Settings, step: int) -> None:
        """Decline, as the host shuffles the rows of each epoch."""

    def _host_rows(self, data: Dataset, rows: np.ndarray | slice) -> np.ndarray:
        inputs = dense_rows(data.inputs, rows, self._plan.network.dtype)
        return np.hstack([inputs, data.targets[rows]])

    def _describe(
        self,
        bounds: np.ndarray,
        n_rows: int,
        totals: np.ndarray,
        settings: Settings,
        step: int,
    ) -> np.ndarray:
        """Return the records of the slabs between `bounds`, in an epoch of `n_rows`."""
        batch_size = self._plan.batch_size
        slabs = np.zeros(len(bounds) - 1, slab_type(self._plan.network.dtype))
        batch, slabs["rows_before"] = np.divmod(bounds[:-1], batch_size)
        batch_rows = np.minimum(batch_size, n_rows - batch * batch_size)
        slabs["start"], slabs["n_rows"] = bounds[:-1] - bounds[0], np.diff(bounds)
        slabs["batch_rows"] = batch_rows
        slabs["ends_batch"] = slabs["rows_before"] + slabs["n_rows"] == batch_rows
        slabs["step"] = step + 1 + batch
        schedule = [rate_and_shrink(settings, n) for n in slabs["step"].tolist()]
        slabs["rate"], slabs["shrink"] = np.transpose(schedule)
        slabs["alpha"] = settings.alpha / totals[batch]
        slabs["dropout"] = settings.dropout if self._plan.dropout else 0
        for name in ("first_gain", "second_gain", "epsilon", "dropout_seed"):
            slabs[name] = getattr(settings, name)
        return slabs


def _weigh(
    order: np.ndarray, weights: np.ndarray | None, batch_size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Drop the minibatches that weigh nothing.

    Returns the rows left, each one's share of its minibatch, and each batch's total.
    Dividing here, in float64, keeps weights of any scale within float32's range.
    """
    weights = np.ones(len(order)) if weights is None else weights[order]
    totals = np.add.reduceat(weights, np.arange(0, len(order), batch_size))
    row_totals = np.repeat(totals, min(batch_size, len(order)))[: len(order)]
    kept = slice(None) if totals.all() else row_totals > 0
    return order[kept], weights[kept] / row_totals[kept], totals[totals > 0]


def _slab_starts(n_rows: int, batch_size: int, slab_rows: int) -> np.ndarray:
    """Return where each slab starts, and then `n_rows`. None spans two minibatches."""
    within_batch = np.arange(0, min(batch_size, n_rows), slab_rows)
    starts = np.add.outer(np.arange(0, n_rows, batch_size), within_batch).ravel()
    return np.append(starts[starts < n_rows], n_rows)
