"""The two kernels: one runs a program's tiles, and one stages rows for it."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda import types
from numba.cuda.np.numpy_support import from_dtype

from sknn._backends.cuda.device import SIMULATED, DeviceArray, Kernel, device_function
from sknn._backends.cuda.finishing import finish
from sknn._backends.cuda.product import make_multiply, shared_length
from sknn._backends.cuda.program import SLAB_ROWS, TILE, Tiling, slab_type

# Lets a thread read its share of a panel in one instruction. The simulator refuses it.
_ALIGNMENT = None if SIMULATED else 16


def _signature(arrays: list[Any], n_integers: int) -> tuple:
    """A launch does not check its arguments against this, so a test does."""
    vectors = [types.Array(from_dtype(np.dtype(dtype)), 1, "C") for dtype in arrays]
    return (*vectors, *[types.int64] * n_integers)


def run_signature(dtype: np.dtype) -> tuple:
    return _signature([dtype, TILE, np.int64, slab_type(dtype), dtype, dtype], 2)


def gather_signature(dtype: np.dtype) -> tuple:
    return _signature([dtype, dtype, np.int64], 4)


@cache
def _make_run_tile(dtype: np.dtype, tiling: Tiling) -> Callable:
    real, width, n_threads = dtype.type, tiling.width, tiling.n_threads
    multiply = make_multiply(real, tiling)

    @device_function
    def run_tile(
        memory: DeviceArray,
        shares: DeviceArray,
        shared: DeviceArray,
        tile: Any,
        slab: Any,
    ) -> tuple[float, float]:
        """Work out one tile, and return this thread's sums of what `finish` gives."""
        loss, penalty = real(0), real(0)
        n_rows = slab.n_rows if tile.n_rows == SLAB_ROWS else tile.n_rows
        depth = slab.n_rows if tile.depth == SLAB_ROWS else tile.depth
        first_row, first_column = tile.first_row, tile.first_column
        n_rows = min(n_rows - first_row, width)
        n_columns = min(tile.n_columns - first_column, width)
        if n_rows <= 0:  # A short slab. The whole block leaves together.
            return loss, penalty

        left = tile.left + slab.start * tile.left_drift + first_row * tile.left_step
        right = tile.right + first_column * tile.right_step
        multiply(
            memory,
            shared,
            (left, tile.left_step, tile.left_term_step, n_rows),
            (right, tile.right_step, tile.right_term_step, n_columns),
            depth,
        )
        for element in range(cuda.threadIdx.x, n_rows * n_columns, n_threads):
            row, column = divmod(element, n_columns)
            total = shared[row * width + column]
            row, column = first_row + row, first_column + column
            terms = finish(memory, shares, tile, slab, row, column, total)
            loss, penalty = loss + terms[0], penalty + terms[1]
        return loss, penalty

    return run_tile


@cache
def run_kernel(dtype: np.dtype, tiling: Tiling, fused: bool) -> Kernel:
    """Compile the kernel that runs a program.

    If `fused`, it holds a barrier across the grid, so one launch may run many phases,
    but all its blocks must fit on the GPU at once. Otherwise a launch runs one phase.
    """
    real, n_shared = dtype.type, shared_length(tiling)
    run_tile = _make_run_tile(dtype, tiling)

    def run(
        memory: DeviceArray,
        tiles: DeviceArray,
        phase_bounds: DeviceArray,
        slabs: DeviceArray,
        shares: DeviceArray,
        tallies: DeviceArray,
        start: int,
        stop: int,
    ) -> None:
        """Run the phases from `start` to `stop`, counted on from slab to slab.

        `shares` has each staged row's part of its minibatch's weight. Writes `memory`
        and `tallies`, which is (2, threads in the grid): each thread's running sums
        of the loss and of twice the penalty, times the rows of their minibatches.
        """
        shared = cuda.shared.array(n_shared, real, alignment=_ALIGNMENT)
        loss_at = cuda.grid(1)
        penalty_at = loss_at + cuda.gridsize(1)
        loss, penalty = real(0), real(0)
        if start:
            loss, penalty = tallies[loss_at], tallies[penalty_at]

        n_phases = len(phase_bounds) - 1
        slab_number, phase = divmod(start, n_phases)
        for _ in range(start, stop):
            slab = slabs[slab_number]
            first = phase_bounds[phase] + cuda.blockIdx.x
            for tile in range(first, phase_bounds[phase + 1], cuda.gridDim.x):
                terms = run_tile(memory, shares, shared, tiles[tile], slab)
                loss += slab.batch_rows * terms[0]
                penalty += slab.batch_rows * terms[1]
            if fused:
                cuda.cg.this_grid().sync()  # The next phase reads any block's results.
            phase += 1
            if phase == n_phases:
                slab_number, phase = slab_number + 1, 0
        tallies[loss_at], tallies[penalty_at] = loss, penalty

    # Unless told that one block a multiprocessor will do, the assembler spills
    # registers to fit two.
    options = {} if SIMULATED else {"launch_bounds": (tiling.n_threads, 1)}
    return cuda.jit(run_signature(dtype), **options)(run)


@cache
def gather_kernel(dtype: np.dtype) -> Kernel:
    def gather(
        memory: DeviceArray,
        resident: DeviceArray,
        rows: DeviceArray,
        place: int,
        n_rows: int,
        row_width: int,
        resident_width: int,
    ) -> None:
        """Write the first `n_rows` of `resident[rows]` to `memory`, from `place` on.

        Each row is cut to `row_width`.
        """
        for element in range(cuda.grid(1), n_rows * row_width, cuda.gridsize(1)):
            row, column = divmod(element, row_width)
            memory[place + element] = resident[rows[row] * resident_width + column]

    return cuda.jit(gather_signature(dtype))(gather)
