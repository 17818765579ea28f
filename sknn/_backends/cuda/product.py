"""One tile of a matrix product, by one block, through shared memory and registers."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numba import cuda

from sknn._backends.cuda.device import DeviceArray, device_function
from sknn._backends.cuda.program import Tiling

Factor: TypeAlias = tuple[int, int, int, int]
"""The place of a tile's first line (a row on the left, a column on the right), the
step to the next line, the step to the next term, and the number of lines left."""

# Lines that are stored term by term would otherwise fall in one memory bank. Four
# keeps each thread's elements aligned for vector loads.
_PADDING = 4
# Numba checks a signed index for wrapping round, which costs more than the product.
_unsigned = np.uint64


def shared_length(tiling: Tiling) -> int:
    """Room for a panel of each factor, and afterwards for the tile."""
    return max(2 * tiling.depth * (tiling.width + _PADDING), tiling.width**2)


def make_multiply(real: Any, tiling: Tiling) -> Callable:
    side, share, panel_depth = tiling
    width, n_threads = tiling.width, tiling.n_threads
    pitch = width + _PADDING
    right_panel = panel_depth * pitch
    n_loads, n_sums = width * panel_depth // n_threads, share * share

    @device_function
    def locate(factor: Factor) -> tuple[int, int, int, int]:
        """Return the line and term of a thread's first load, and the jumps to its next.

        Neighbouring threads read neighbouring memory, whichever way the factor lies.
        """
        thread = cuda.threadIdx.x % n_threads  # This tells the compiler its range.
        if factor[2] == 1:
            line, term = thread // panel_depth, thread % panel_depth
            return line, term, n_threads // panel_depth, 0
        return thread % width, thread // width, 0, n_threads // width

    @device_function
    def fetch(
        memory: DeviceArray, factor: Factor, first: int, depth: int, loads: DeviceArray
    ) -> None:
        """Fill `loads` from the panel that begins at term `first`. Outside is 0."""
        place, step, term_step, n_lines = factor
        line, term, line_jump, term_jump = locate(factor)
        place += line * step + (first + term) * term_step
        lines_left, terms_left = n_lines - line, depth - first - term
        for load in range(n_loads):
            inside = lines_left > 0 and terms_left > 0
            loads[load] = memory[_unsigned(place)] if inside else real(0)
            place += line_jump * step + term_jump * term_step
            lines_left, terms_left = lines_left - line_jump, terms_left - term_jump

    @device_function
    def store(
        shared: DeviceArray, panel: int, factor: Factor, loads: DeviceArray
    ) -> None:
        line, term, line_jump, term_jump = locate(factor)
        place, jump = panel + term * pitch + line, term_jump * pitch + line_jump
        for load in range(n_loads):
            shared[_unsigned(place + load * jump)] = loads[load]

    @device_function
    def accumulate(
        shared: DeviceArray, term: int, row: int, column: int, sums: DeviceArray
    ) -> None:
        """Add one term to each of a thread's sums."""
        left, right = term * pitch + row, right_panel + term * pitch + column
        for element in range(n_sums):
            sums[element] += (
                shared[_unsigned(left + element // share)]
                * shared[_unsigned(right + element % share)]
            )

    @device_function
    def multiply(
        memory: DeviceArray,
        shared: DeviceArray,
        left: Factor,
        right: Factor,
        depth: int,
    ) -> None:
        """Leave the tile in `shared` as (width, width), ready for any thread to read.

        The whole block must call this with the same arguments, as it holds barriers.
        """
        row = cuda.threadIdx.x // side % side * share
        column = cuda.threadIdx.x % side * share
        left_loads = cuda.local.array(n_loads, real)
        right_loads = cuda.local.array(n_loads, real)
        sums = cuda.local.array(n_sums, real)
        for element in range(n_sums):
            sums[element] = 0

        fetch(memory, left, 0, depth, left_loads)
        fetch(memory, right, 0, depth, right_loads)
        for first in range(0, depth, panel_depth):
            cuda.syncthreads()  # The last panels, or the last tile, have been read.
            store(shared, 0, left, left_loads)
            store(shared, right_panel, right, right_loads)
            cuda.syncthreads()  # The panels are whole.
            # The next panels travel while these are multiplied.
            fetch(memory, left, first + panel_depth, depth, left_loads)
            fetch(memory, right, first + panel_depth, depth, right_loads)
            for term in range(0, min(depth - first, panel_depth), 4):
                # The compiler will not unroll this itself. The panels end in zeros.
                accumulate(shared, term, row, column, sums)
                accumulate(shared, term + 1, row, column, sums)
                accumulate(shared, term + 2, row, column, sums)
                accumulate(shared, term + 3, row, column, sums)

        cuda.syncthreads()  # The last panels, or the last tile, have been read.
        for element in range(n_sums):
            place = (row + element // share) * width + column + element % share
            shared[_unsigned(place)] = sums[element]
        cuda.syncthreads()  # The tile is whole.

    return multiply
