"""Folding scales into a layer. A stream that predicts does this after every call."""

import ctypes

import numpy as np

from sknn._compiler.jit import kernel
from sknn._compiler.memory import address
from sknn._compiler.simd.pointers import Doubles, Reals, Struct, address_of, struct


@struct
class Fold(Struct):
    """Flat parameters, and the scales of their first and last layers, or nulls."""

    parameters: Reals
    biases: Doubles
    n_inputs: int
    n_units: int
    last_start: int
    n_last_inputs: int
    n_outputs: int
    x_offset: Doubles
    x_scale: Doubles
    y_offset: Doubles
    y_scale: Doubles


@kernel
def fold_scales(task: Fold) -> None:
    """Fold in place. Leave the first and last biases, unrounded, in `biases` too."""
    first, last = task.parameters, task.parameters + task.last_start
    n_units, n_outputs = task.n_units, task.n_outputs
    # With no hidden layer the two are one.
    last_bias = task.biases + (n_units if task.last_start else 0)
    for j in range(n_units):
        task.biases[j] = first[j]
    for j in range(n_outputs):
        last_bias[j] = last[j]
    if address_of(task.y_scale):
        for j in range(n_outputs):
            last_bias[j] = last_bias[j] * task.y_scale[j] + task.y_offset[j]
        for i in range(1, task.n_last_inputs + 1):
            for j in range(n_outputs):
                last[i * n_outputs + j] *= task.y_scale[j]
    if address_of(task.x_scale):
        for i in range(task.n_inputs):
            row, offset, scale = (
                first + (i + 1) * n_units,
                task.x_offset[i],
                task.x_scale[i],
            )
            for j in range(n_units):
                row[j] /= scale
            for j in range(n_units):
                task.biases[j] -= offset * row[j]
    for j in range(n_units):
        first[j] = task.biases[j]
    for j in range(n_outputs):
        last[j] = last_bias[j]


class Folder:
    """Folds one set of scales into the parameters of networks of one shape."""

    def __init__(
        self, sizes: tuple[int, ...], n_parameters: int, scales: tuple
    ) -> None:
        """`scales` are the offset and scale of X and of y. Each pair may be None."""
        widths = sizes[0], sizes[0], sizes[-1], sizes[-1]
        # Broadcasting also makes sure that the kernel reads within the arrays.
        self._scales = [
            None if array is None else np.array(np.broadcast_to(array, width), float)
            for array, width in zip(scales, widths, strict=True)
        ]
        addresses = [0 if array is None else address(array) for array in self._scales]
        last_start = n_parameters - (sizes[-2] + 1) * sizes[-1]
        self._fields = *sizes[:2], last_start, *sizes[-2:], *addresses
        self._n_biases = sizes[1] + sizes[-1] * (last_start > 0)

    def fold(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return new parameters, and their first and last biases in float64."""
        folded, biases = parameters.copy(), np.empty(self._n_biases)
        task = Fold(address(folded), address(biases), *self._fields)
        real = "float64" if folded.itemsize == 8 else "float32"
        fold_scales.function(real)(ctypes.addressof(task))
        return folded, biases
