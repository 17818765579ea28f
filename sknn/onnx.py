"""Importing this module teaches skl2onnx to convert sknn's two MLP estimators.

The graph computes in float64 if any input is float64, and otherwise in float32. Its
activations are traced from the formulas that training uses.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx.helper import np_dtype_to_tensor_dtype
from skl2onnx import update_registered_converter
from skl2onnx.common.data_types import (
    DoubleTensorType,
    FloatTensorType,
    Int64TensorType,
    StringTensorType,
    guess_numpy_type,
)
from skl2onnx.common.utils_classifier import get_label_classes
from sklearn.utils.validation import check_is_fitted

from sknn._estimators.classifier import MLPClassifierXW
from sknn._estimators.regressor import MLPRegressorXW
from sknn._formulas.activations import ACTIVATIONS, LINKS
from sknn._model.predicting import dense_network

__all__: list[str] = []


class _Node(NDArrayOperatorsMixin):
    """An ONNX operator, not yet in any graph, whose result behaves like an array.

    An input is a node, a tensor's name, an array, or a number that takes `dtype`.
    """

    def __init__(self, dtype: Any, kind: str, *inputs: Any, **attributes: Any) -> None:
        self.dtype, self.kind = np.dtype(dtype), kind
        self.inputs, self.attributes = inputs, attributes
        self.name: str | None = None

    def then(self, kind: str, *others: Any, **attributes: Any) -> "_Node":
        return _Node(self.dtype, kind, self, *others, **attributes)

    def astype(self, dtype: Any) -> "_Node":
        return self if self.dtype == dtype else _cast(self, dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any) -> Any:
        return self.__array_function__(ufunc, (), inputs, {})

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        name = function.__name__
        if name in _COMPOSITES:
            return _COMPOSITES[name](*args)
        if name in _OPERATORS:
            return _Node(self.dtype, _OPERATORS[name], *args)
        return NotImplemented

    def emit(self, scope: Any, container: Any) -> str:
        """Add this node to a graph, with all that it needs, and return its name."""
        if self.name is None:
            inputs = [self._emit_input(part, scope, container) for part in self.inputs]
            self.name = scope.get_unique_variable_name(self.kind)
            container.add_node(self.kind, inputs, self.name, **self.attributes)
        return self.name

    def _emit_input(self, part: Any, scope: Any, container: Any) -> str:
        if isinstance(part, str):
            return part
        if isinstance(part, _Node):
            return part.emit(scope, container)
        array = part if isinstance(part, np.ndarray) else np.array(part, self.dtype)
        name = scope.get_unique_variable_name("constant")
        kind = np_dtype_to_tensor_dtype(array.dtype)
        container.add_initializer(name, kind, array.shape, array.ravel())
        return name


def _cast(source: _Node | str, dtype: Any) -> _Node:
    return _Node(dtype, "Cast", source, to=np_dtype_to_tensor_dtype(np.dtype(dtype)))


def _maximum(x: _Node, y: Any) -> _Node:
    # Runtimes fuse Relu into the product before it.
    return x.then("Relu") if np.isscalar(y) and y == 0 else x.then("Max", y)


def _expit(x: _Node) -> _Node:
    # ONNX Runtime would fuse x * Sigmoid(x) into a kernel that it lacks for float64.
    return x.then("Sigmoid") if x.dtype == np.float32 else 1 / (1 + np.exp(-x))


def _ndtr(x: Any) -> Any:
    if x.dtype == np.float32:
        return 0.5 + 0.5 * (x * math.sqrt(0.5)).then("Erf")
    # ONNX Runtime has no Erf for float64, so integrate the density from 0 to x. It is
    # even, so half of Gauss-Legendre's points serve. The error is below 1e-14.
    x = np.minimum(x, 8)
    points, weights = np.polynomial.legendre.leggauss(36)
    exponent = -0.5 * x * x
    terms = [
        weight / math.sqrt(2 * math.pi) * np.exp(point**2 * exponent)
        for point, weight in zip(points.tolist(), weights.tolist(), strict=True)
        if point > 0
    ]
    return np.where(x < -8, 0, 0.5 + x * sum(terms[1:], terms[0]))


_OPERATORS = {
    "absolute": "Abs",
    "add": "Add",
    "divide": "Div",
    "exp": "Exp",
    "greater": "Greater",
    "less": "Less",
    "log": "Log",
    "matmul": "MatMul",
    "minimum": "Min",
    "multiply": "Mul",
    "negative": "Neg",
    "sqrt": "Sqrt",
    "subtract": "Sub",
    "tanh": "Tanh",
    "where": "Where",
}
_COMPOSITES: dict[str, Callable] = {
    "expit": _expit,
    "logaddexp": lambda x, y: np.maximum(x, y) + np.log(1 + np.exp(-abs(x - y))),
    "maximum": _maximum,
    "ndtr": _ndtr,
    "ones_like": lambda x: 1,
}


def _narrowed(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if abs(array).max() > np.finfo(dtype).max:
        raise ValueError(
            f"This model's numbers are too large for {dtype}. Export it with float64 "
            "input."
        )
    return array.astype(dtype)


def _is_wide(operator: Any) -> bool:
    return any(isinstance(source.type, DoubleTensorType) for source in operator.inputs)


def _joined(operator: Any, dtype: Any) -> _Node:
    """Return the input as one matrix. A frame brings a tensor for each column."""
    first, *others = (_cast(source.full_name, dtype) for source in operator.inputs)
    return first.then("Concat", *others, axis=1) if others else first


def _last_layer(operator: Any) -> _Node:
    """Return the network's outputs before their link."""
    model = operator.raw_operator
    dtype = np.dtype(np.float64 if _is_wide(operator) else np.float32)
    fitted = model._network(model.__dict__)
    exact = fitted.checked_weights().in_float64()
    network = dense_network(exact.sizes, fitted.runtime.activation, dtype)

    offset, _ = fitted.scaling.suited_to(network.sizes).far_offsets
    if offset is None:
        values = _joined(operator, dtype)
    else:
        # Centre before narrowing. The intercepts take up the offset's own rounding.
        is_float32 = all(isinstance(x.type, FloatTensorType) for x in operator.inputs)
        values = _joined(operator, np.float32 if is_float32 else np.float64)
        offset = _narrowed(offset, values.dtype)
        values = (values - offset).astype(dtype)
    intercepts = exact.centred_intercepts(offset, None)
    for layer, coef, bias in zip(network.layers, exact.coefs, intercepts, strict=True):
        values = values @ _narrowed(coef, dtype) + _narrowed(bias, dtype)
        values, _ = ACTIVATIONS[layer.activation].formula(values)
    return values


def _linked(model: Any, outputs: _Node) -> _Node:
    link = model.out_activation_
    if link == "softmax":
        return outputs.then("Softmax", axis=1)
    return (LINKS.get(link) or ACTIVATIONS[link].formula)(outputs)[0]


def _regression(scope: Any, operator: Any) -> list[_Node]:
    model = operator.raw_operator
    outputs, fitted = (
        _linked(model, _last_layer(operator)),
        model._network(model.__dict__),
    )
    if len(fitted.quantiles) > 1:
        # TopK has two outputs, so sort by a network of pairwise minima and maxima.
        places = np.arange(len(fitted.quantiles)).reshape(-1, 1)
        columns = [outputs.then("Gather", place, axis=1) for place in places]
        for low, high in combinations(range(len(columns)), 2):
            pair: Any = columns[low], columns[high]
            columns[low], columns[high] = np.minimum(*pair), np.maximum(*pair)
        first, *others = (columns[rank] for rank in fitted.quantile_ranks())
        outputs = first.then("Concat", *others, axis=1)
    return [outputs]


def _classes(scope: Any, model: Any) -> np.ndarray:
    """Return the labels as ONNX holds them: strings, or else int64."""
    classes = get_label_classes(scope, model)
    return classes.astype(object if isinstance(classes[0], str) else np.int64)


def _classification(scope: Any, operator: Any) -> list[_Node]:
    model, logits = operator.raw_operator, _last_layer(operator)
    shares = _linked(model, logits)
    if model._is_multilabel:
        labels = (logits > 0).astype(np.int64)
    else:
        classes = _classes(scope, model)
        if model.n_outputs_ == 1:
            shares = (1 - shares).then("Concat", shares, axis=1)
            # Probabilities round to a tie sooner than logits do.
            logits = (-logits).then("Concat", logits, axis=1)
            classes = classes[[0, -1]]
        best = logits.then("ArgMax", axis=1, keepdims=0)
        labels = _Node(classes.dtype, "Gather", classes, best)
    return [labels, shares.astype(guess_numpy_type(operator.outputs[1].type))]


def _convert(build: Callable, scope: Any, operator: Any, container: Any) -> None:
    for node, output in zip(build(scope, operator), operator.outputs, strict=True):
        container.add_node("Identity", node.emit(scope, container), output.full_name)


def _checked_rows(operator: Any) -> int | None:
    """Check a model against its input, and return the input's rows if they are set."""
    model, name = operator.raw_operator, type(operator.raw_operator).__name__
    check_is_fitted(model)
    shapes = [list(source.type.shape) for source in operator.inputs]
    width = model._network(model.__dict__).form()[0][0]
    if [shape[1:] for shape in shapes] not in ([[width]], [[None]], [[1]] * width):
        raise ValueError(
            f"{name} takes one tensor of shape (rows, {width}), or one of shape "
            f"(rows, 1) for each column, but got {shapes}."
        )
    given = [source.raw_name for source in operator.inputs]
    fitted = list(getattr(model, "feature_names_in_", given))
    if len(given) > 1 and given != fitted:
        raise ValueError(f"{name} was fitted on the columns {fitted}, but got {given}.")
    return shapes[0][0]


def _shape_regression(operator: Any) -> None:
    shape = [_checked_rows(operator), operator.raw_operator.n_outputs_]
    real = DoubleTensorType if _is_wide(operator) else FloatTensorType
    operator.outputs[0].set_type(real(shape))


def _shape_classification(operator: Any) -> None:
    n_rows, model = _checked_rows(operator), operator.raw_operator
    labels, shares = operator.outputs
    is_text = _classes(operator.scope_inst, model).dtype == object
    shape = [n_rows, model.n_outputs_] if model._is_multilabel else [n_rows]
    labels.set_type((StringTensorType if is_text else Int64TensorType)(shape))
    # ZipMap, which skl2onnx adds by default, takes nothing but float32.
    is_zipped = any(user.type == "SklearnZipMap" for user in shares.operators_inputs_)
    real = FloatTensorType if is_zipped else type(shares.type)
    shares.set_type(real([n_rows, max(model.n_outputs_, 2)]))


update_registered_converter(
    MLPRegressorXW,
    "SknnMLPRegressor",
    _shape_regression,
    partial(_convert, _regression),
)
update_registered_converter(
    MLPClassifierXW,
    "SknnMLPClassifier",
    _shape_classification,
    partial(_convert, _classification),
    options={
        "zipmap": [True, False, "columns"],
        "output_class_labels": [False, True],
        "nocl": [True, False],
    },
)
