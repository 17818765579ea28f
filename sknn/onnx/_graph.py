"""Tensors from the inputs of an skl2onnx operator, and back into its graph."""

from typing import Any

import numpy as np
from onnx.helper import np_dtype_to_tensor_dtype, tensor_dtype_to_np_dtype

from sknn.onnx._tensor import Tensor


def dtype_of(variable: Any) -> np.dtype:
    return tensor_dtype_to_np_dtype(variable.type.to_onnx_type().tensor_type.elem_type)


def input_tensor(variable: Any, width: int) -> Tensor:
    example = np.zeros((1, width), dtype_of(variable))
    return Tensor(example, "Identity", variable.full_name)


def widths_of(variables: list, n_features: int, n_inputs: int) -> list[int]:
    """Check that the inputs are one matrix of features, or so many single columns."""
    shapes = [list(variable.type.shape) for variable in variables]
    widths = [shape[1:] for shape in shapes]
    if widths == [[1]] * n_inputs:
        return [1] * n_inputs
    if widths in ([[n_features]], [[None]]):
        return [n_features]
    raise ValueError(
        f"This model takes one tensor of shape (rows, {n_features}), or one of shape "
        f"(rows, 1) for each column, but got {shapes}."
    )


def real_dtype(operator: Any) -> np.dtype:
    """Return float64 if any input is float64, and otherwise float32."""
    is_wide = any(dtype_of(variable) == np.float64 for variable in operator.inputs)
    return np.dtype(np.float64 if is_wide else np.float32)


class Graph:
    """Adds tensors to skl2onnx's container, each once and with all that it needs."""

    def __init__(self, scope: Any, container: Any) -> None:
        self._scope, self._container = scope, container
        self._names: dict[Any, str] = {}

    def add_output(self, tensor: Tensor, variable: Any) -> None:
        self._container.add_node("Identity", self._name(tensor), variable.full_name)

    def _name(self, part: Any) -> str:
        if isinstance(part, str):
            return part
        is_tensor = isinstance(part, Tensor)
        key = id(part) if is_tensor else (part.dtype, part.shape, part.tobytes())
        if key not in self._names:
            self._names[key] = (
                self._add_node(part) if is_tensor else self._add_array(part)
            )
        return self._names[key]

    def _add_node(self, tensor: Any) -> str:
        inputs = list(map(self._name, tensor.inputs))
        name = self._new_name(tensor.kind)
        self._container.add_node(
            tensor.kind, inputs, name, name=name, **tensor.attributes
        )
        return name

    def _add_array(self, array: Any) -> str:
        name, kind = self._new_name("constant"), np_dtype_to_tensor_dtype(array.dtype)
        self._container.add_initializer(name, kind, array.shape, array.ravel())
        return name

    def _new_name(self, seed: str) -> str:
        # skl2onnx counts up from 1 for each repeat of a seed, which is quadratic.
        return self._scope.get_unique_variable_name(f"{seed}_{len(self._names)}")
