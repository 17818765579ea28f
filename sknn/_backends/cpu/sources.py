"""How the first layer reaches the caller's rows, which the caller keeps alive."""

from typing import Protocol

import numpy as np

from sknn._backends.cpu.buffers import Buffers
from sknn._backends.cpu.kernels import rows, sparse
from sknn._backends.cpu.layout import SPARSE_ROW_VALUES
from sknn._backends.cpu.records import Layer, Source, Stage
from sknn._backends.interface import Inputs
from sknn._compiler.memory import address, padded


class RowSource(Protocol):
    relative_cost: float
    """How many times dearer the present rows are than the layout took them to be."""

    def read_from(self, inputs: Inputs) -> None:
        """Point the first layer at the data."""

    def stages(self, inputs: Inputs) -> tuple[list[Stage], list[Stage]]:
        """Return the stages that precede each batch, and each block's first layer.

        They serve all inputs of one dtype that have an offset, or all that have none.
        """

    def was_finite(self) -> bool:
        """Say whether all that has been read of the present data was finite."""


class DenseSource:
    """Gathers each block of rows into a buffer, and standardizes it on the way."""

    relative_cost = 1.0

    def __init__(self, buffers: Buffers, first: Layer) -> None:
        self._buffers, n_columns = buffers, first.n_inputs
        self._record = record = Source(n_columns=n_columns)
        record.rows, record.stride = buffers.input_rows(n_columns)
        first.inputs, first.input_stride = record.rows, record.stride
        transform = np.zeros((2, padded(n_columns, buffers.dtype)))
        record.offset = address(transform)
        record.factor = record.offset + transform.strides[0]
        self._transform = transform[:, :n_columns]
        self._transform[1] = 1
        self._offset: np.ndarray | None = None
        self._factor: np.ndarray | None = None

    def read_from(self, inputs: Inputs) -> None:
        X, offset, factor = inputs
        record, (down, across), size = self._record, X.strides, X.itemsize
        record.values, record.non_finite = address(X), 0
        record.row_stride, record.column_stride = down // size, across // size
        if offset is not self._offset:
            self._transform[0], self._offset = 0 if offset is None else offset, offset
        if factor is not self._factor:
            self._transform[1], self._factor = 1 if factor is None else factor, factor

    def stages(self, inputs: Inputs) -> tuple[list[Stage], list[Stage]]:
        dtype = inputs.X.dtype.name
        return [], [self._buffers.stage(rows.gather, self._record, dtype)]

    def was_finite(self) -> bool:
        return not self._record.non_finite


class SparseSource:
    """Lets the first layer read CSR rows where they lie."""

    def __init__(self, buffers: Buffers, first: Layer) -> None:
        self._buffers, self._first, self.relative_cost = buffers, first, 1.0
        self._centred_bias = address(buffers.array(first.width))
        self._offset: np.ndarray | None = None

    def read_from(self, inputs: Inputs) -> None:
        (X, offset, _), first = inputs, self._first
        first.indptr, first.indices = address(X.indptr), address(X.indices)
        first.values = address(X.data)
        if offset is None:
            first.centre, first.centred_bias = 0, first.bias
        else:
            if offset is not self._offset:
                self._centre, self._offset = offset.astype(self._buffers.dtype), offset
            first.centre, first.centred_bias = address(self._centre), self._centred_bias
        self.relative_cost = max(len(X.data) / X.shape[0] / SPARSE_ROW_VALUES, 1)

    def stages(self, inputs: Inputs) -> tuple[list[Stage], list[Stage]]:
        if inputs.offset is None:
            return [], []
        return [self._buffers.stage(sparse.centre_bias, self._first)], []

    def was_finite(self) -> bool:
        """Stored values are checked before they reach a backend."""
        return True
