"""Aligned memory for kernels, and the padded form of a trainer's state."""

from ctypes import c_size_t
from itertools import pairwise

import numpy as np

from sknn._backends.cpu.layout import round_up
from sknn._backends.cpu.records import SLOT_DOUBLES, Layer, Slots
from sknn._backends.cpu.simd.target import CACHE_LINE, VECTOR_BYTES, lanes_of
from sknn._backends.interface import Network

PAGE = 4096
MAX_GRANULES = 128


def address(array: np.ndarray) -> int:
    """`array.ctypes.data`, ten times faster: in NumPy's ABI it follows the header."""
    return c_size_t.from_address(id(array) + object.__basicsize__).value


def aligned_zeros(size: int, dtype: np.dtype) -> np.ndarray:
    spare = CACHE_LINE // dtype.itemsize
    memory = np.zeros(size + spare, dtype)
    start = -address(memory) % CACHE_LINE // dtype.itemsize
    return memory[start : start + size]


def padded(count: int, dtype: np.dtype) -> int:
    return round_up(count, lanes_of(dtype))


def stride_for(width: int, dtype: np.dtype) -> int:
    """Avoid strides that would put a column into a few sets of the cache."""
    if width * dtype.itemsize % (8 * CACHE_LINE) == 0:
        return width + CACHE_LINE // dtype.itemsize
    return width


def ends_in_single_unit(network: Network, sparse: bool) -> bool:
    """Whether the last layer takes the path of `kernels.single`."""
    return network.sizes[-1] == 1 and not (sparse and len(network.sizes) == 2)


class Parameters:
    """Parameters, moments and gradients: slots of one buffer, each with every layer."""

    def __init__(
        self, network: Network, sparse: bool, n_moments: int, n_shards: int
    ) -> None:
        self._network, dtype = network, network.dtype
        self._is_single = ends_in_single_unit(network, sparse)
        self._shapes = list(pairwise(network.sizes))
        if self._is_single:
            self._shapes[-1] = 1, network.sizes[-2]
        strides = [
            stride_for(padded(columns, dtype), dtype) for _, columns in self._shapes
        ]
        # The backward product transposes whole vectors of rows.
        sizes = [
            round_up((1 + padded(rows, dtype)) * stride, CACHE_LINE)
            for (rows, _), stride in zip(self._shapes, strides, strict=True)
        ]
        # Slots a whole number of pages apart would make loads wait on unrelated stores.
        self._slot = (
            round_up(sum(sizes) * dtype.itemsize, PAGE) + 9 * CACHE_LINE
        ) // dtype.itemsize
        self._n_state = 1 + n_moments
        memory = aligned_zeros((self._n_state + n_shards) * self._slot, dtype)
        slots, start = memory.reshape(-1, self._slot), 0
        self.slots = Slots(
            address(memory), address(slots[self._n_state]), sum(sizes), self._slot
        )
        self._matrices = []
        for (rows, columns), stride, size in zip(
            self._shapes, strides, sizes, strict=True
        ):
            matrix = slots[:, start : start + (1 + rows) * stride]
            self._matrices.append(matrix.reshape(len(slots), -1, stride)[..., :columns])
            start += size
        self._granules = [self._granule(*shape) for shape in self._shapes]
        counts = [
            -(-(1 + rows) // granule) * SLOT_DOUBLES
            for (rows, _), granule in zip(self._shapes, self._granules, strict=True)
        ]
        self._penalty_starts = np.cumsum([0, *counts])
        self.penalties = np.zeros(sum(counts))

    def _granule(self, rows: int, columns: int) -> int:
        """Enough rows that summing their squares across lanes costs little."""
        vectors = -(-columns * self._network.dtype.itemsize // VECTOR_BYTES)
        return max(
            -(-16 // vectors), -(-(1 + rows) // MAX_GRANULES), 2 if rows == 1 else 1
        )

    def attach(self, layer: Layer) -> None:
        """Point a layer at its parameters."""
        matrix, itemsize = self._matrices[layer.index], self._network.dtype.itemsize
        _, layer.n_rows, columns = matrix.shape
        layer.slot, layer.weight_stride = self._slot, matrix.strides[1] // itemsize
        layer.weight_width = padded(columns, self._network.dtype)
        layer.bias = address(matrix)
        layer.weights = layer.bias + matrix.strides[1]
        layer.gradient = layer.bias + self._n_state * matrix.strides[0]
        layer.granule = self._granules[layer.index]
        layer.penalties = address(self.penalties[self._penalty_starts[layer.index] :])

    def _pairs(self, state: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Match the parts of a plain state with their padded places."""
        n = len(state)
        places = [matrix[:n] for matrix in self._matrices]
        pairs = list(zip(self._network.split(state), places, strict=True))
        if self._is_single:
            plain, place = pairs.pop()
            pairs += [(plain[:, 0], place[:, 0, :1]), (plain[:, 1:, 0], place[:, 1])]
        return pairs

    def load(self, state: np.ndarray) -> None:
        for plain, place in self._pairs(state):
            place[...] = plain

    def state(self, n_rows: int | None = None) -> np.ndarray:
        network = self._network
        state = np.empty((n_rows or self._n_state, network.n_parameters), network.dtype)
        for plain, place in self._pairs(state):
            plain[...] = place
        return state
