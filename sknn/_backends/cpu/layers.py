"""The kinds of layer. Each gives its parameters' layout and the stages that it runs.

To add a kind, derive it from `DenseLayer` and have `kind_of` choose it.
"""

import ctypes

import numpy as np

from sknn._backends.cpu.buffers import Buffers
from sknn._backends.cpu.kernels import (
    activation,
    backlog,
    dense,
    paired,
    single,
    sparse,
)
from sknn._backends.cpu.kernels.product import PANEL_DEPTH, SCRATCH_VECTORS
from sknn._backends.cpu.kernels.update import update
from sknn._backends.cpu.records import SLOT_DOUBLES, Layer, LoggedStep, Stage
from sknn._backends.cpu.sources import DenseSource, RowSource, SparseSource
from sknn._backends.interface import Dense, Inputs, Network
from sknn._compiler.memory import address, padded
from sknn._compiler.simd.target import lanes_of
from sknn._formulas.activations import ACTIVATIONS

MAX_GRANULES = 128
# In a narrower layer, rounding the factors takes about the time that it saves.
BFLOAT16_WIDTH = 64
# Skipping zeros pays with so many inputs and vectors of units, and with less than this
# share of other values.
SKIPPING_INPUTS, SKIPPING_VECTORS, SKIPPING_SHARE = 32, 6, 0.55
SAMPLED_ROWS = 32


class DenseLayer:
    """A product with a matrix of weights, and an activation."""

    method = "plain"
    """Which of `dense.PRODUCTS` its stages use."""
    scratch_vectors = SCRATCH_VECTORS

    def __init__(self, buffers: Buffers, network: Network, index: int) -> None:
        self.form = form = network.layers[index]
        self.is_hidden, self._buffers = index < len(network.layers) - 1, buffers
        width = padded(form.n_units, buffers.dtype)
        self.record = record = Layer(index, form.n_inputs, form.n_units, width)
        record.outputs, record.stride = self._make_outputs()
        has_shortcut = ACTIVATIONS[form.activation].slope_of_value is not None
        self._slope_source = form.activation if has_shortcut else dense.STORED
        """The activation, if its slopes follow from its values, or else `STORED`."""

    @staticmethod
    def weight_shape(form: Dense) -> tuple[int, int]:
        """Return the rows and columns that the weights take, below the row of bias."""
        return form.n_inputs, form.n_units

    def _make_outputs(self) -> tuple[int, int]:
        if self.is_hidden:
            return self._buffers.input_rows(self.form.n_units)
        return self._buffers.rows(self.record.width), self.record.width

    def make_source(self) -> RowSource:
        """Take the caller's rows as inputs, which only the first layer does."""
        return DenseSource(self._buffers, self.record)

    def method_for(self, inputs: Inputs) -> str:
        """Name the fastest product for a first layer that trains on these rows."""
        X, record = inputs.X, self.record
        if (
            X.shape[0] < 2 * SAMPLED_ROWS
            or inputs.offset is not None
            or record.n_inputs < SKIPPING_INPUTS
            or record.width < SKIPPING_VECTORS * lanes_of(self._buffers.dtype)
            or not isinstance(X, np.ndarray)
        ):
            return type(self).method
        sample = X[:: len(X) // SAMPLED_ROWS]
        skips = np.count_nonzero(sample) < SKIPPING_SHARE * sample.size
        return "skipping" if skips else type(self).method

    def forward(self, keeps_slopes: bool) -> list[Stage]:
        """Return the stages that write the outputs, activation included."""
        name = self.form.activation
        fused = name if ACTIVATIONS[name].piecewise_linear else "identity"
        product = self._buffers.stage(dense.forward, self.record, fused, self.method)
        return [product] if fused == name else [product, *self._activate(keeps_slopes)]

    def _activate(self, keeps_slopes: bool) -> list[Stage]:
        if self.form.activation == "identity":
            return []
        stores = keeps_slopes and self._slope_source == dense.STORED
        variant = self.form.activation, stores
        return [self._buffers.stage(activation.activate, self.record, *variant)]

    def dropout(self) -> Stage:
        return self._buffers.stage(activation.drop, self.record, self._slope_source)

    def take_deltas_from(self, above: "DenseLayer", dropout: bool) -> str:
        """Give the next layer a place for this one's deltas, and name their slopes."""
        buffers, record = self._buffers, self.record
        source = dense.STORED if dropout else self._slope_source
        is_stored = source == dense.STORED
        record.slopes = buffers.rows(record.stride) if is_stored else record.outputs
        # Once its gradient is taken, a layer's inputs can make way for their deltas,
        # which halves what the cache holds. Partial sums must not overwrite slopes.
        reuses = not buffers.layout.is_pooled and above.form.n_units <= PANEL_DEPTH
        record.deltas = record.outputs if reuses else buffers.rows(record.stride)
        above.record.input_slopes = record.slopes
        above.record.input_deltas = record.deltas
        return source

    def backward(self, slopes: str | None, takes_gradient: bool) -> list[Stage]:
        """Return the stages that use the deltas.

        Given what makes the slopes below, they write the deltas of the inputs. If
        `takes_gradient`, they add to the gradient of the parameters.
        """
        stages = [self._gradient()] if takes_gradient else []
        if slopes:
            variant = slopes, self.method
            stages.append(self._buffers.stage(dense.backward, self.record, *variant))
        return stages

    def _gradient(self) -> Stage:
        return self._buffers.stage(dense.gradient, self.record, self.method)

    def update(self, optimizer: str) -> Stage:
        return self._buffers.stage(update, self.record, optimizer)

    def deferred_update(self, optimizer: str) -> tuple[list[Stage], list[Stage]]:
        """Return any stages of the update that begin a batch, and that end a window."""
        return [], []

    def divide_rows(self) -> int:
        """Choose the granule, and return the room that the penalty sums take."""
        # A granule has enough rows that summing their squares across lanes costs
        # little, and a lone row of weights shares one with its bias.
        record, n_rows = self.record, self.record.n_rows
        vectors = record.weight_width // lanes_of(self._buffers.dtype)
        fewest = 2 if n_rows == 2 else 1
        record.granule = max(-(-16 // vectors), -(-n_rows // MAX_GRANULES), fewest)
        return -(-n_rows // record.granule) * SLOT_DOUBLES


class BFloat16Layer(DenseLayer):
    """A layer whose three products round their factors to bfloat16."""

    method, scratch_vectors = "paired", paired.SCRATCH_VECTORS


class SparseInputLayer(DenseLayer):
    """A first layer that visits only the stored values of CSR rows."""

    def make_source(self) -> RowSource:
        return SparseSource(self._buffers, self.record)

    def forward(self, keeps_slopes: bool) -> list[Stage]:
        product = self._buffers.stage(sparse.sparse_forward, self.record)
        return [product, *self._activate(keeps_slopes)]

    def _gradient(self) -> Stage:
        return self._buffers.stage(backlog.sparse_gradient, self.record)

    def divide_rows(self) -> int:
        """Leave only the bias to `update`, and give the weights a backlog."""
        record, buffers = self.record, self._buffers
        record.n_rows = record.granule = 1
        vectors = record.width // lanes_of(buffers.dtype)
        record.strip_shift = ((backlog.STRIP_VECTORS - 1) // vectors).bit_length()
        n_strips = -(-record.n_inputs >> record.strip_shift)
        self._last_read = np.zeros(n_strips, np.int64)
        self._log = (LoggedStep * buffers.layout.window)()
        record.last_read = address(self._last_read)
        record.log = ctypes.addressof(self._log)
        return backlog.N_BUCKETS * SLOT_DOUBLES

    def deferred_update(self, optimizer: str) -> tuple[list[Stage], list[Stage]]:
        stage, record = self._buffers.stage, self.record
        record.replay = stage(backlog.replay, record, optimizer).kernel
        before_batch = [stage(backlog.prepare_batch, record)]
        return before_batch, [stage(backlog.close_window, record)]


class SingleUnitLayer(DenseLayer):
    """A last layer of one unit. Its vectors run along the inputs, wasting no lanes."""

    @staticmethod
    def weight_shape(form: Dense) -> tuple[int, int]:
        return 1, form.n_inputs

    def _make_outputs(self) -> tuple[int, int]:
        return self._buffers.rows(1), 1

    def forward(self, keeps_slopes: bool) -> list[Stage]:
        return [self._buffers.stage(single.single_forward, self.record)]

    def backward(self, slopes: str | None, takes_gradient: bool) -> list[Stage]:
        if not (slopes or takes_gradient):
            return []
        variant = slopes, takes_gradient
        return [self._buffers.stage(single.single_backward, self.record, *variant)]


def kind_of(
    network: Network, index: int, has_sparse_rows: bool, uses_bfloat16: bool
) -> type[DenseLayer]:
    """Choose the kind that runs a layer fastest."""
    if index == 0 and has_sparse_rows:
        return SparseInputLayer
    n_inputs, n_units, _ = network.layers[index]
    if index == len(network.layers) - 1 and n_units == 1:
        return SingleUnitLayer
    if uses_bfloat16 and min(n_inputs, n_units) >= BFLOAT16_WIDTH:
        return BFloat16Layer
    return DenseLayer
