"""A pass over rows: its layers, the order of their stages, and its outer loop."""

import ctypes
from itertools import pairwise
from time import perf_counter

from sknn._backends.cpu.buffers import Buffers
from sknn._backends.cpu.kernels import driver
from sknn._backends.cpu.layers import kind_of
from sknn._backends.cpu.layout import ROUND_CYCLES, SHARE_CYCLES, Layout, row_quantum
from sknn._backends.cpu.pace import TRIAL_CYCLES, Pace
from sknn._backends.cpu.records import Job, Stage
from sknn._backends.cpu.team import Team
from sknn._backends.interface import Network
from sknn._compiler.memory import address
from sknn._compiler.simd.target import lanes_of

_NO_STAGES = Stage()


class Pass:
    """What training and prediction share. The owner points `layers` at weights."""

    def __init__(
        self, network: Network, sparse: bool, layout: Layout, is_training: bool
    ) -> None:
        self.layout = layout
        self.buffers = buffers = Buffers(network, layout, is_training)
        self.layers = [
            kind_of(network, index, sparse, layout.uses_bfloat16)(
                buffers, network, index
            )
            for index in range(len(network.layers))
        ]
        self.records = records = [layer.record for layer in self.layers]
        self.source = self.layers[0].make_source()
        for below, above in pairwise(records):
            above.inputs, above.input_stride = below.outputs, below.stride
        n_vectors = max(layer.scratch_vectors for layer in self.layers)
        size = n_vectors * lanes_of(network.dtype)
        scratch = address(buffers.array(layout.n_threads * size))
        for record in records:
            record.scratch, record.scratch_size = scratch, size

        nothing, work = ctypes.addressof(_NO_STAGES), driver.work.address()
        self.job = job = Job(*[nothing] * 6)
        job.round_rows, job.block_rows = layout.round_rows, layout.block_rows
        job.member_rows, job.row_quantum = buffers.member_rows, row_quantum(network)
        job.n_shards, job.n_members, job.window = layout.n_shards, 1, 1
        job.work = job.dispatch = work
        self._drive, self._job = driver.drive.function(), ctypes.addressof(job)
        self._pace = Pace()
        self._fewest_rows_to_share = 2 * SHARE_CYCLES / layout.row_cycles

    def forward(
        self, n_layers: int, keeps_slopes: bool = False, dropout: bool = False
    ) -> list[Stage]:
        """Return the stages that take a block through the first `n_layers`."""
        stages = []
        for layer in self.layers[:n_layers]:
            stages += layer.forward(keeps_slopes)
            if dropout and layer.is_hidden:
                stages.append(layer.dropout())
        return stages

    def backward(
        self, takes_gradients: bool, dropout: bool = False, to_inputs: bool = False
    ) -> list[Stage]:
        """Return the stages that carry the last layer's deltas down the layers."""
        stages = []
        for above, below in pairwise(reversed(self.layers)):
            slopes = below.take_deltas_from(above, dropout)
            stages += above.backward(slopes, takes_gradients)
        first_slopes = "identity" if to_inputs else None
        return stages + self.layers[0].backward(first_slopes, takes_gradients)

    def run(self, n_rows: int, team: Team | None) -> None:
        """Go through the job's rows, returning to Python often enough for Ctrl-C."""
        job, relative_cost = self.job, self.source.relative_cost
        job.n_rows, job.position, job.batch_stop, job.window_stop = n_rows, 0, 0, 0
        if n_rows * relative_cost < self._fewest_rows_to_share:
            job.pause_at = n_rows
            self._drive(self._job)
            return
        try:
            self._run_in_stretches(team, self.layout.row_cycles * relative_cost)
        finally:
            job.n_members, job.dispatch = 1, job.work

    def _run_in_stretches(self, team: Team | None, row_cycles: float) -> None:
        job, layout, n_rows = self.job, self.layout, self.job.n_rows
        while (start := job.position) < n_rows:
            left, most, is_trial = n_rows - start, 1, False
            if team is not None:
                most = team.limit(layout.threads_for(left), left * row_cycles)
                size, is_trial = self._pace.choose(most) if most > 1 else (1, False)
                team.rally(job, size)
            self._before_stretch()
            rows = (TRIAL_CYCLES if is_trial else ROUND_CYCLES) / row_cycles
            job.pause_at = start + min(int(rows) + 1, left)
            began = perf_counter()
            self._drive(self._job)
            if most > 1:
                cycles = (job.position - start) * row_cycles
                self._pace.record(size, perf_counter() - began, cycles)

    def _before_stretch(self) -> None:
        """Suit the job to its team. Training may not: its sums have a fixed order."""
