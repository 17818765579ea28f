"""A pass over rows: its buffers, the data that it reads, and the loop that runs it."""

import ctypes
from itertools import pairwise
from time import perf_counter

import numpy as np

from sknn._backends.cpu.buffers import ends_in_single_unit
from sknn._backends.cpu.kernels import driver
from sknn._backends.cpu.kernels.product import SCRATCH_VECTORS
from sknn._backends.cpu.layout import (
    ROUND_CYCLES,
    SPARSE_ROW_VALUES,
    Layout,
    gap_rows,
    row_quantum,
)
from sknn._backends.cpu.pace import TRIAL_CYCLES, Pace
from sknn._backends.cpu.records import Head, Job, Layer, Source, Stage
from sknn._backends.cpu.team import Team
from sknn._backends.interface import Inputs, Network
from sknn._compiler.jit import Kernel
from sknn._compiler.memory import address, aligned_zeros, padded, round_up, stride_for
from sknn._compiler.simd.pointers import Struct
from sknn._compiler.simd.target import CACHE_LINE, lanes_of
from sknn._compiler.simd.vectors import INTERLEAVE

_NO_STAGES = Stage()


class Pass:
    """What training and prediction share. The owner points `layers` at weights.

    Kernels hold bare addresses, so whatever they point at is kept alive here.
    """

    def __init__(
        self, network: Network, is_sparse: bool, layout: Layout, is_training: bool
    ) -> None:
        self.network, self.layout = network, layout
        self.is_sparse, self.is_training = is_sparse, is_training
        self.is_single = ends_in_single_unit(network, is_sparse)
        self._real = network.dtype.name
        self._kept: dict[object, object] = {}
        nothing = ctypes.addressof(_NO_STAGES)
        self.job = job = Job(
            *[nothing] * 5,
            round_rows=layout.round_rows,
            block_rows=layout.block_rows,
            row_quantum=row_quantum(network),
            n_shards=layout.n_shards,
            work=driver.work.address(),
            dispatch=driver.work.address(),
            n_members=1,
        )
        spill = INTERLEAVE * lanes_of(network.dtype)
        if layout.is_pooled:
            self.buffer_rows = round_up(layout.round_rows, spill)
        else:
            rows = round_up(layout.block_rows, spill)
            job.member_rows = rows + round_up(gap_rows(network), spill)
            self.buffer_rows = job.member_rows * (layout.n_threads - 1) + rows
        self._drive, self._job = driver.drive.function(), ctypes.addressof(job)
        self._pace, self._row_cycles = Pace(), layout.row_cycles
        self._make_layers()

    def array(self, size: int) -> np.ndarray:
        memory = aligned_zeros(size, self.network.dtype)
        self._kept[id(memory)] = memory
        return memory

    def buffer(self, stride: int, with_ones: bool = False) -> int:
        """Return the address of zeroed rows, perhaps with a 1 before each."""
        margin = CACHE_LINE // self.network.dtype.itemsize
        memory = self.array(margin + self.buffer_rows * stride)
        if with_ones:
            memory[margin - 1 :: stride] = 1
        return address(memory) + CACHE_LINE

    def _input_buffer(self, n_columns: int) -> tuple[int, int]:
        dtype = self.network.dtype
        stride = stride_for(padded(n_columns, dtype) + lanes_of(dtype), dtype)
        return self.buffer(stride, with_ones=self.is_training), stride

    def _make_layers(self) -> None:
        sizes, dtype = self.network.sizes, self.network.dtype
        self.source = source = Source(n_columns=sizes[0])
        self.layers: list[Layer] = []
        if self.is_sparse:
            self._centred_bias = address(self.array(padded(sizes[1], dtype)))
        else:
            source.rows, source.stride = self._input_buffer(sizes[0])
            transform = np.zeros((2, padded(sizes[0], dtype)))
            source.offset, source.factor = map(address, transform)
            self._offset, self._factor = transform[:, : sizes[0]]
            self._factor[...], self._is_plain = 1, True
        rows, stride = source.rows, source.stride
        scratch = self.array(self.layout.n_threads * SCRATCH_VECTORS * lanes_of(dtype))
        for index, (n_inputs, n_units) in enumerate(pairwise(sizes)):
            layer = Layer(
                index, n_inputs, n_units, padded(n_units, dtype), rows, stride
            )
            if index < len(sizes) - 2:
                rows, stride = self._input_buffer(n_units)
            else:
                stride = 1 if self.is_single else layer.width
                rows = self.buffer(stride)
            layer.outputs, layer.stride, layer.scratch = rows, stride, address(scratch)
            self.layers.append(layer)
        self.head = Head(sizes[-1], stride, rows)

    def stage(self, kernel: Kernel, subject: Struct, *variant: object) -> Stage:
        self._kept[id(subject)] = subject
        return Stage(kernel.address(self._real, *variant), ctypes.addressof(subject))

    def program(self, stages: list[Stage]) -> int:
        program = (Stage * (len(stages) + 1))(*stages)
        self._kept[id(program)] = program
        return ctypes.addressof(program)

    def read_from(self, inputs: Inputs) -> None:
        """Point the first layer at the data, which the caller keeps alive."""
        X, offset, factor = inputs
        if self.is_sparse:
            layer = self.layers[0]
            layer.indptr, layer.indices = address(X.indptr), address(X.indices)
            layer.values, layer.centre = address(X.data), 0
            layer.centred_bias = layer.bias
            if offset is not None:
                self._kept["centre"] = centre = offset.astype(self.network.dtype)
                layer.centre, layer.centred_bias = address(centre), self._centred_bias
            self._allow_for(len(X.data) / X.shape[0])
            return
        source, (down, across), size = self.source, X.strides, X.itemsize
        source.values = address(X)
        source.row_stride, source.column_stride = down // size, across // size
        is_plain = offset is None and factor is None
        if not (is_plain and self._is_plain):
            self._offset[...] = 0 if offset is None else offset
            self._factor[...] = 1 if factor is None else factor
            self._is_plain = is_plain

    def _allow_for(self, values_per_row: float) -> None:
        """Take fewer long sparse rows at a go, or they would hold up Ctrl-C."""
        job, layout = self.job, self.layout
        excess = max(values_per_row / SPARSE_ROW_VALUES, 1)
        self._row_cycles = layout.row_cycles * excess
        if not self.is_training:
            rows = max(int(layout.round_rows / excess), 2 * layout.block_rows)
            job.batch_size = job.round_rows = rows

    def run(self, n_rows: int, team: Team | None) -> None:
        """Go through the job's rows, returning to Python often enough for Ctrl-C."""
        job, layout, row_cycles = self.job, self.layout, self._row_cycles
        job.n_rows, job.position, job.batch_stop = n_rows, 0, 0
        while (start := job.position) < n_rows:
            left, most, is_trial = n_rows - start, 1, False
            if team is not None:
                most = team.limit(layout.threads_for(left), left * row_cycles)
                size, is_trial = self._pace.choose(most) if most > 1 else (1, False)
                team.rally(job, size)
            if not self.is_training:
                job.n_shards = job.n_members
            rows = (TRIAL_CYCLES if is_trial else ROUND_CYCLES) / row_cycles
            job.pause_at = start + min(int(rows) + 1, left)
            began = perf_counter()
            self._drive(self._job)
            if most > 1:
                cycles = (job.position - start) * row_cycles
                self._pace.record(size, perf_counter() - began, cycles)
