"""A program's buffers on the GPU, the rows staged in them, and the launches."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sknn._backends.cuda import device
from sknn._backends.cuda.device import DeviceArray
from sknn._backends.cuda.kernels import gather_kernel, run_kernel, run_signature
from sknn._backends.cuda.program import Program, slab_type
from sknn._backends.interface import Network

# The most that staged rows may take, and the most that a slab's layers may take.
BUFFER_BYTES = 2**27
# One block sums a gradient over all of a slab's rows, which bounds its rounding too.
MAX_SLAB_ROWS = 2**13
# Each thread tallies a chunk's loss in the network's own precision.
MAX_CHUNK_SLABS = 2**10
# Rows times parameters in one launch: about 50 GFLOP, so that Ctrl-C and a display's
# watchdog are not kept waiting.
MAX_CHUNK_WORK = 2**33
# Fills any GPU several times over. Further work is shared among these blocks.
MAX_BLOCKS = 2**10


def slab_rows_for(network: Network, n_rows: int) -> int:
    """Return how many of `n_rows` to take through the network at a time."""
    fitting = BUFFER_BYTES // (2 * sum(network.sizes) * network.dtype.itemsize)
    affordable = MAX_CHUNK_WORK // network.n_parameters
    return max(1, min(n_rows, MAX_SLAB_ROWS, fitting, affordable))


def chunk_slabs_for(program: Program) -> int:
    network, slab_rows = program.network, program.slab_rows
    fitting = BUFFER_BYTES // (slab_rows * program.row_width * network.dtype.itemsize)
    work = max(slab_rows, program.tiling.width) * network.n_parameters
    return max(1, min(MAX_CHUNK_SLABS, fitting, MAX_CHUNK_WORK // work))


def chunks(n_rows: int, chunk_rows: int) -> Iterator[slice]:
    for start in range(0, n_rows, chunk_rows):
        yield slice(start, start + chunk_rows)


class ResidentData(NamedTuple):
    """Rows that stay on the GPU, each as its inputs and then its targets."""

    flat: DeviceArray
    width: int


class Workspace:
    """Runs a program on chunks of up to `chunk_slabs` slabs, which is 1 at first."""

    def __init__(self, program: Program) -> None:
        self.program, self.dtype = program, program.network.dtype
        dtype = self.dtype
        self._fused = device.has_grid_barrier()
        self._kernel = run_kernel(dtype, program.tiling, self._fused)
        self._n_threads = program.tiling.n_threads
        self._n_blocks = min(MAX_BLOCKS, int(np.diff(program.phase_bounds).max()))
        if self._fused:
            compiled = self._kernel.overloads[run_signature(dtype)]
            resident = compiled.max_cooperative_grid_blocks(self._n_threads)
            self._n_blocks = min(self._n_blocks, resident)

        self._allocate(1)
        self.write(program.one, np.ones(1))
        self._tiles = device.upload(program.tiles), device.upload(program.phase_bounds)
        self._tallies = device.allocate(2 * self._n_blocks * self._n_threads, dtype)

    def resize(self, chunk_slabs: int) -> None:
        """Make room for chunks of another length, and keep all but the staged rows."""
        if chunk_slabs != self.chunk_slabs:
            old = self.memory
            self._allocate(chunk_slabs)
            device.copy_start(old, self.memory, self.program.staged)

    def _allocate(self, chunk_slabs: int) -> None:
        program, dtype = self.program, self.dtype
        n_rows = chunk_slabs * program.slab_rows
        # Nothing is replaced unless the GPU has room for all.
        self.memory, self._order, self._shares, self._slabs = (
            device.allocate(program.staged + n_rows * program.row_width, dtype),
            device.allocate(n_rows, np.int64),
            device.allocate(n_rows, dtype),
            device.allocate(chunk_slabs, slab_type(dtype)),
        )
        self.chunk_slabs = chunk_slabs

    def write(self, place: int, values: np.ndarray) -> None:
        device.write(self.memory, place, values.astype(self.dtype, copy=False))

    def read(self, place: int, shape: tuple[int, int]) -> np.ndarray:
        return device.read(self.memory, place, shape)

    def stage(self, rows: np.ndarray) -> None:
        self.write(self.program.staged, rows)

    def gather(self, resident: ResidentData, rows: np.ndarray) -> None:
        """Stage some rows of the resident data."""
        device.write(self._order, 0, rows.astype(np.int64, copy=False))
        place, width = self.program.staged, self.program.row_width
        n_blocks = min(MAX_BLOCKS, -(-len(rows) * width // self._n_threads))
        arrays = self.memory, resident.flat, self._order
        arguments = *arrays, place, len(rows), width, resident.width
        device.launch(gather_kernel(self.dtype), n_blocks, self._n_threads, *arguments)

    def weigh(self, shares: np.ndarray) -> None:
        """Give each staged row its part of its minibatch's weight."""
        device.write(self._shares, 0, shares.astype(self.dtype))

    def run(self, slabs: np.ndarray) -> None:
        """Queue the program for each slab of the staged rows, and do not wait."""
        device.write(self._slabs, 0, slabs)
        arrays = self.memory, *self._tiles, self._slabs, self._shares, self._tallies
        n_phases = len(slabs) * (len(self.program.phase_bounds) - 1)
        stride = n_phases if self._fused else 1
        for start in range(0, n_phases, stride):
            arguments = *arrays, start, start + stride
            device.launch(self._kernel, self._n_blocks, self._n_threads, *arguments)

    def tallies(self) -> np.ndarray:
        """Wait for the last run, and return the sum of each of its two tallies."""
        return self._tallies.copy_to_host().reshape(2, -1).sum(axis=1, dtype=np.float64)

    def run_once(self, n_rows: int) -> None:
        """Queue the program for one slab of staged rows, with no update to make."""
        slab = np.zeros(1, slab_type(self.dtype))
        slab["n_rows"] = n_rows
        self.run(slab)

    def values(self, layer: int, n_rows: int) -> np.ndarray:
        """Wait for the last run, and return a layer's values."""
        shape = n_rows, self.program.network.layers[layer].n_units
        return self.read(self.program.values[layer], shape)
