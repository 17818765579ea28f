"""The padded form of a trainer's state."""

import ctypes

import numpy as np

from sknn._backends.cpu.kernels.transfer import CHECK, LOAD, READ, copy_state
from sknn._backends.cpu.layers import DenseLayer
from sknn._backends.cpu.records import Layer, Piece, Slots, Transfer
from sknn._backends.interface import Network
from sknn._compiler.memory import address, aligned_zeros, padded, round_up, stride_for
from sknn._compiler.simd.target import CACHE_LINE

PAGE = 4096


class Parameters:
    """Parameters, moments and gradients: slots of one buffer, each with every layer."""

    def __init__(
        self, network: Network, layers: list[DenseLayer], n_moments: int, n_shards: int
    ) -> None:
        self._dtype = dtype = network.dtype
        self._shape = 1 + n_moments, network.n_parameters
        pieces, size = [], 0
        for layer in layers:
            rows, columns = layer.weight_shape(layer.form)
            stride = stride_for(padded(columns, dtype), dtype)
            pieces.append(Piece(size, stride, 1, layer.form.n_units))
            pieces.append(Piece(size + stride, stride, rows, columns))
            # The backward product transposes whole vectors of rows.
            size += round_up((1 + padded(rows, dtype)) * stride, CACHE_LINE)
        # Slots a whole number of pages apart would make loads wait on unrelated stores.
        slot_bytes = round_up(size * dtype.itemsize, PAGE) + 9 * CACHE_LINE
        slot, n_state = slot_bytes // dtype.itemsize, 1 + n_moments
        memory = aligned_zeros((n_state + n_shards) * slot, dtype)
        start, self._memory = address(memory), memory
        self.slots = Slots(start, start + n_state * slot_bytes, size, slot)

        self._pieces = (Piece * len(pieces))(*pieces)
        self._transfer = Transfer(
            ctypes.addressof(self._pieces), len(self._pieces), start, slot
        )
        self._transfer.n_parameters = network.n_parameters
        self._transfer_address = ctypes.addressof(self._transfer)
        self._copy_state = copy_state.function(dtype.type.__name__)
        self._zeros = aligned_zeros(padded(max(network.sizes), dtype), dtype)
        for layer in layers:
            self.attach(layer.record)

    def attach(self, layer: Layer) -> None:
        """Point a layer at its parameters."""
        piece, slots = self._pieces[2 * layer.index + 1], self.slots
        itemsize = self._dtype.itemsize
        layer.weights = slots.parameters + piece.start * itemsize
        layer.bias = layer.weights - piece.stride * itemsize
        layer.gradient = layer.bias + (slots.gradients - slots.parameters)
        layer.slot, layer.n_rows = slots.slot, 1 + piece.n_rows
        layer.weight_stride, layer.zeros = piece.stride, address(self._zeros)
        layer.weight_width = padded(piece.n_columns, self._dtype)

    def load(self, state: np.ndarray) -> None:
        self._copy_rows(LOAD, np.ascontiguousarray(state, self._dtype))

    def state(self, n_rows: int | None = None) -> np.ndarray:
        state = np.empty((n_rows or self._shape[0], self._shape[1]), self._dtype)
        self._copy_rows(READ, state)
        return state

    def reader(self, parameters: np.ndarray) -> tuple[int, int]:
        """Return a kernel and its argument, to read the parameters into an array."""
        transfer = self._transfer
        transfer.action, transfer.n_slots = READ, 1
        transfer.parameters = address(parameters)
        return copy_state.address(self._dtype.type.__name__), self._transfer_address

    def _copy_rows(self, action: int, state: np.ndarray) -> None:
        transfer = self._transfer
        transfer.action, transfer.n_slots = action, len(state)
        transfer.parameters = address(state)
        transfer.moments = transfer.parameters + self._shape[1] * state.itemsize
        self._copy_state(self._transfer_address)

    def save(self, parameters: np.ndarray, moments: np.ndarray) -> bool:
        transfer = self._transfer
        transfer.action, transfer.n_slots = CHECK, self._shape[0]
        transfer.parameters, transfer.moments = address(parameters), address(moments)
        self._copy_state(self._transfer_address)
        return transfer.is_finite != 0
