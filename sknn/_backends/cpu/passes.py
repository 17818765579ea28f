"""A pass over rows: its layers, the order of their stages, and its outer loop."""

import ctypes
from itertools import pairwise
from time import perf_counter

from sknn._backends.cpu.buffers import Buffers
from sknn._backends.cpu.kernels import driver
from sknn._backends.cpu.layers import kind_of
from sknn._backends.cpu.layout import ROUND_CYCLES, SHARE_CYCLES, Layout, row_quantum
from sknn._backends.cpu.pace import TRIAL_CYCLES, Pace, pace_of
from sknn._backends.cpu.records import Job, Stage
from sknn._backends.cpu.team import Team
from sknn._backends.interface import Network
from sknn._compiler.memory import address
from sknn._compiler.simd.target import lanes_of

# A larger network's first steps wait for fresh memory, which would mislead later calls.
SMALL_NETWORK = 100_000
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
        self._work = network, layout
        self._own_pace = Pace() if network.n_parameters > SMALL_NETWORK else None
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

    def row_cycles(self) -> float:
        return self.layout.row_cycles * self.source.relative_cost

    def run(self, n_rows: int, team: Team | None) -> None:
        """Go through the job's rows, returning to Python often enough for Ctrl-C."""
        job = self.job
        job.n_rows, job.position = n_rows, 0
        if n_rows * self.source.relative_cost < self._fewest_rows_to_share:
            job.pause_at = n_rows
            self._drive(self._job)
            return
        row_cycles = self.row_cycles()
        try:
            while (start := job.position) < n_rows:
                left = n_rows - start
                budget = self.rally(team, left, left * row_cycles)
                self._before_stretch()
                job.pause_at = start + min(int(budget / row_cycles) + 1, left)
                began = perf_counter()
                self._drive(self._job)
                seconds = perf_counter() - began
                self.note_pace(seconds, (job.position - start) * row_cycles)
        finally:
            self.go_alone()

    def rally(self, team: Team | None, n_rows: int, cycles: float) -> float:
        """Put threads on work of so many rows a pass. Return the cycles to run now."""
        self._pace: Pace | None = None
        if team is None:
            return ROUND_CYCLES
        pace, size, is_trial = self._own_pace or pace_of(self._work), 1, False
        # Asking this first spares a short call the counting of the cores.
        if pace.is_best_alone():
            self._pace = pace
        elif (most := team.limit(self.layout.threads_for(n_rows), cycles)) > 1:
            size, job = most, self.job
            # A long window is too dear for a trial, and its hand-offs count for little.
            window = job.window * job.batch_size * self.layout.row_cycles
            if job.window == 1 or window < ROUND_CYCLES:
                self._pace, (size, is_trial) = pace, pace.choose(most)
        team.rally(self.job, size)
        return TRIAL_CYCLES if is_trial else ROUND_CYCLES

    def note_pace(self, seconds: float, cycles: float) -> None:
        if self._pace:
            self._pace.record(self.job.n_members, seconds, cycles)

    def go_alone(self) -> None:
        self.job.n_members, self.job.dispatch = 1, self.job.work

    def _before_stretch(self) -> None:
        """Suit the job to its team. Training may not: its sums have a fixed order."""
