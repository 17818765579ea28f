"""Registers a function that traces a model as skl2onnx's converter for its class."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from skl2onnx import update_registered_converter
from skl2onnx.common.data_types import (
    DoubleTensorType,
    FloatTensorType,
    Int64TensorType,
    StringTensorType,
)
from skl2onnx.common.utils_classifier import get_label_classes
from sklearn.utils.validation import check_is_fitted

from sknn._tabular.features.encoding import look_up
from sknn.onnx._graph import Graph, dtype_of, real_dtype
from sknn.onnx._tensor import Tensor

Trace = Callable[[Any], list[Tensor]]
"""Takes skl2onnx's operator, checks its inputs, and returns its outputs."""

_TYPES = {
    np.dtype(np.float32): FloatTensorType,
    np.dtype(np.float64): DoubleTensorType,
    np.dtype(np.int64): Int64TensorType,
    np.dtype(object): StringTensorType,
}


def register_regressor(kind: type, trace: Callable[[Any], Tensor]) -> None:
    _register(
        kind, lambda operator: [trace(operator).astype(real_dtype(operator))], None
    )


def register_classifier(kind: type, trace: Callable[[Any], tuple[Any, Any]]) -> None:
    """`trace` returns the labels and the probabilities."""

    def outputs(operator: Any) -> list[Tensor]:
        labels, shares = trace(operator)
        output = operator.outputs[1]
        # ZipMap, which skl2onnx adds by default, takes nothing but float32.
        is_zipped = any(op.type == "SklearnZipMap" for op in output.operators_inputs_)
        return [labels, shares.astype(np.float32 if is_zipped else dtype_of(output))]

    options = {
        "zipmap": [True, False, "columns"],
        "output_class_labels": [False, True],
        "nocl": [True, False],
    }
    _register(kind, outputs, options)


def labels_of(operator: Any, places: Any) -> Any:
    """Return the classes at these places as ONNX holds them: text, or else int64."""
    classes = get_label_classes(operator.scope_inst, operator.raw_operator)
    classes = classes.astype(object if isinstance(classes[0], str) else np.int64)
    return look_up(classes, places)


def _register(kind: type, trace: Trace, options: dict | None) -> None:
    alias = f"Sknn{kind.__name__.removesuffix('XW')}"
    update_registered_converter(
        kind,
        alias,
        partial(_set_types, trace),
        partial(_convert, trace),
        options=options,
    )


def _set_types(trace: Trace, operator: Any) -> None:
    check_is_fitted(operator.raw_operator)
    for tensor, output in zip(trace(operator), operator.outputs, strict=True):
        shape = [operator.inputs[0].type.shape[0], *tensor.example.shape[1:]]
        output.set_type(_TYPES[tensor.dtype](shape))


def _convert(trace: Trace, scope: Any, operator: Any, container: Any) -> None:
    graph, tensors = Graph(scope, container), trace(operator)
    for tensor, output in zip(tensors, operator.outputs, strict=True):
        graph.add_output(tensor, output)
