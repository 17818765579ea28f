"""A stand-in for an array, which records what NumPy is asked to do with it."""

from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx.helper import np_dtype_to_tensor_dtype


class Tensor(NDArrayOperatorsMixin):
    """The result of an ONNX operator that is not yet in any graph.

    Its `example` is what NumPy gives for one row, so types and shapes follow NumPy's
    own rules. An input is a tensor, an array, or the name of one of the graph's inputs.
    """

    def __init__(
        self, example: Any, kind: str, *inputs: Any, **attributes: Any
    ) -> None:
        self.example = np.asarray(example)
        self.dtype, self.ndim = self.example.dtype, self.example.ndim
        self.kind, self.inputs, self.attributes = kind, inputs, attributes

    def then(self, kind: str, *others: Any, **attributes: Any) -> "Tensor":
        """Apply an operator that keeps the type and the shape."""
        return Tensor(self.example, kind, self, *others, **attributes)

    def astype(self, dtype: Any) -> "Tensor":
        if self.dtype == dtype:
            return self
        with np.errstate(all="ignore"):
            example = self.example.astype(dtype)
        to = np_dtype_to_tensor_dtype(example.dtype)
        return Tensor(example, "Cast", self, to=to)

    def sum(self, axis: int, keepdims: bool = False) -> "Tensor":
        return np.sum(self, axis=axis, keepdims=keepdims)

    def max(self, axis: int, keepdims: bool = False) -> "Tensor":
        return np.max(self, axis=axis, keepdims=keepdims)

    def __getitem__(self, key: tuple) -> "Tensor":
        """Take slices, new axes, and at most one number or array of positions."""
        result, axis = self, 0
        for place, part in enumerate(key):
            if part is Ellipsis:
                n_later = sum(later is not None for later in key[place + 1 :])
                axis = result.ndim - n_later - 1
            elif part is None:
                example = np.expand_dims(result.example, axis)
                result = Tensor(example, "Unsqueeze", result, integers([axis]))
            elif not (isinstance(part, slice) and part == slice(None)):
                positions = np.arange(result.example.shape[axis])[part]
                result = np.take(result, positions, axis=axis)
                axis += positions.ndim - 1
            axis += 1
        return result

    def __bool__(self) -> bool:
        raise TypeError("A graph cannot branch on the values of its input.")

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        raise TypeError("A graph's values are not known until it runs.")

    def __array_ufunc__(
        self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any
    ) -> Any:
        # `x += y` becomes `x = x + y`, as a tensor never changes.
        kwargs.pop("out", None)
        if method != "__call__":
            return NotImplemented
        return self.__array_function__(ufunc, (), inputs, kwargs)

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        # The translations make tensors, so they cannot be imported before this class.
        from sknn.onnx._functions import TRANSLATIONS

        if (translate := TRANSLATIONS.get(function.__name__)) is None:
            return NotImplemented
        with np.errstate(all="ignore"):
            example = function(*map(example_of, args), **kwargs)
        return translate(np.asarray(example), *args, **kwargs)


def example_of(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(example_of, value))
    return value.example if isinstance(value, Tensor) else value


def integers(values: Any) -> np.ndarray:
    return np.asarray(values, np.int64)


def as_type(value: Any, dtype: Any) -> Any:
    return (
        value.astype(dtype) if isinstance(value, Tensor) else np.asarray(value, dtype)
    )
