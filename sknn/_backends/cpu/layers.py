"""The kinds of layer. Each gives its parameters' layout and the stages that it runs.

To add a kind, derive it from `DenseLayer` and have `kind_of` choose it.
"""

from sknn._backends.cpu.buffers import Buffers
from sknn._backends.cpu.kernels import activation, dense, single, sparse
from sknn._backends.cpu.kernels.product import PANEL_DEPTH
from sknn._backends.cpu.kernels.update import update
from sknn._backends.cpu.records import Layer, Stage
from sknn._backends.cpu.sources import DenseSource, RowSource, SparseSource
from sknn._backends.interface import Dense, Network
from sknn._compiler.memory import address, padded
from sknn._formulas.activations import ACTIVATIONS


class DenseLayer:
    """A product with a matrix of weights, and an activation."""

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

    def forward(self, keeps_slopes: bool) -> list[Stage]:
        """Return the stages that write the outputs, activation included."""
        name = self.form.activation
        fused = name if ACTIVATIONS[name].piecewise_linear else "identity"
        product = self._buffers.stage(dense.forward, self.record, fused)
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
            stages.append(self._buffers.stage(dense.backward, self.record, slopes))
        return stages

    def _gradient(self) -> Stage:
        return self._buffers.stage(dense.gradient, self.record)

    def update(self, optimizer: str) -> Stage:
        return self._buffers.stage(update, self.record, optimizer, False)


class SparseInputLayer(DenseLayer):
    """A first layer that visits only the stored values of CSR rows."""

    def make_source(self) -> RowSource:
        return SparseSource(self._buffers, self.record)

    def forward(self, keeps_slopes: bool) -> list[Stage]:
        product = self._buffers.stage(sparse.sparse_forward, self.record)
        return [product, *self._activate(keeps_slopes)]

    def _gradient(self) -> Stage:
        buffers, record = self._buffers, self.record
        sums = buffers.array(buffers.layout.n_threads * record.width)
        record.delta_sums = address(sums)
        return buffers.stage(sparse.sparse_gradient, record)

    def update(self, optimizer: str) -> Stage:
        return self._buffers.stage(update, self.record, optimizer, True)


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


def kind_of(network: Network, index: int, has_sparse_rows: bool) -> type[DenseLayer]:
    """Choose the kind that runs a layer fastest."""
    if index == 0 and has_sparse_rows:
        return SparseInputLayer
    if index == len(network.layers) - 1 and network.layers[index].n_units == 1:
        return SingleUnitLayer
    return DenseLayer
