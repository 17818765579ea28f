"""The padded form of a trainer's state."""

from itertools import accumulate, pairwise, starmap

import numpy as np

from sknn._backends.cpu.records import SLOT_DOUBLES, Layer, Slots
from sknn._backends.interface import Network
from sknn._compiler.memory import address, aligned_zeros, padded, round_up, stride_for
from sknn._compiler.simd.target import CACHE_LINE, VECTOR_BYTES

PAGE = 4096
MAX_GRANULES = 128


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
        self._pieces = self._find_pieces()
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

    def _find_pieces(self) -> list[tuple[slice, np.ndarray]]:
        """Match runs of a plain state's columns with their padded places."""
        places = list(self._matrices)
        if self._is_single:
            last = places.pop()
            places += [last[:, 0, :1], last[:, 1]]
        stops = list(accumulate((place[0].size for place in places), initial=0))
        return list(zip(starmap(slice, pairwise(stops)), places, strict=True))

    def load(self, state: np.ndarray) -> None:
        for run, places in self._pieces:
            place = places[: len(state)]
            place[...] = state[:, run].reshape(place.shape)

    def state(self, n_rows: int | None = None) -> np.ndarray:
        n_rows = n_rows or self._n_state
        state = np.empty((n_rows, self._pieces[-1][0].stop), self._network.dtype)
        for run, places in self._pieces:
            place = places[:n_rows]
            state[:, run].reshape(place.shape)[...] = place
        return state
