"""NumPy's functions as ONNX operators. Each takes its `result` for one row first."""

import math
from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from sknn._tabular.features.encoding import find_keys, look_up
from sknn.onnx._tensor import Tensor, as_type, example_of, integers

_ARITHMETIC = {
    "absolute": "Abs",
    "add": "Add",
    "divide": "Div",
    "exp": "Exp",
    "floor": "Floor",
    "log": "Log",
    "matmul": "MatMul",
    "minimum": "Min",
    "multiply": "Mul",
    "negative": "Neg",
    "power": "Pow",
    "sqrt": "Sqrt",
    "subtract": "Sub",
    "tanh": "Tanh",
}
_TESTS = {
    "equal": "Equal",
    "greater": "Greater",
    "isnan": "IsNaN",
    "less": "Less",
    "less_equal": "LessOrEqual",
}


def _arithmetic(kind: str, result: np.ndarray, *operands: Any) -> Tensor:
    return Tensor(result, kind, *(as_type(x, result.dtype) for x in operands))


def _test(kind: str, result: np.ndarray, *operands: Any) -> Tensor:
    dtype = np.result_type(*example_of(operands))
    return Tensor(result, kind, *(as_type(x, dtype) for x in operands))


def _where(result: np.ndarray, condition: Any, *choices: Any) -> Tensor:
    return Tensor(
        result, "Where", condition, *(as_type(x, result.dtype) for x in choices)
    )


def _maximum(result: np.ndarray, x: Any, y: Any) -> Tensor:
    # Runtimes fuse Relu into the product before it, but have none for integers.
    if np.isscalar(y) and y == 0 and result.dtype.kind == "f":
        return x.then("Relu")
    return _arithmetic("Max", result, x, y)


def _clip(_: np.ndarray, x: Any, low: Any, high: Any) -> Any:
    # A gap must stay NaN, which ONNX does not promise of Clip, Min or Max.
    return np.where(x < low, low, np.where(x > high, high, x))


def _expit(_: np.ndarray, x: Any) -> Tensor:
    # ONNX Runtime would fuse x * Sigmoid(x) into a kernel that it lacks for float64.
    return x.then("Sigmoid") if x.dtype == np.float32 else 1 / (1 + np.exp(-x))


def _ndtr(_: np.ndarray, x: Any) -> Any:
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


def _reduce(
    kind: str, result: np.ndarray, x: Tensor, axis: int, keepdims: bool = False
) -> Tensor:
    x = x.astype(result.dtype)
    return Tensor(result, kind, x, integers([axis]), keepdims=int(keepdims))


def _argmax(result: np.ndarray, x: Tensor, axis: int) -> Tensor:
    return Tensor(result, "ArgMax", x, axis=axis, keepdims=0)


def _concatenate(
    result: np.ndarray, parts: Any, axis: int, dtype: Any = None
) -> Tensor:
    filled = [as_type(part, result.dtype) for part in parts if example_of(part).size]
    return Tensor(result, "Concat", *filled, axis=axis)


def _take(
    result: np.ndarray, source: Any, positions: Any, axis: int = 0, mode: str = "raise"
) -> Tensor:
    if mode == "clip":
        positions = np.minimum(positions, example_of(source).shape[axis] - 1)
    return Tensor(result, "Gather", source, as_type(positions, np.int64), axis=axis)


def _searchsorted(_: np.ndarray, edges: np.ndarray, x: Any) -> Any:
    """Unroll a binary search. As in NumPy, NaN comes after every edge."""
    count = (x < x).astype(np.int64)
    for power in reversed(range(len(edges).bit_length())):
        edge = look_up(edges, count + (2**power - 1))
        count = np.where(x <= edge, count, count + 2**power)
    return np.minimum(count, len(edges))


def map_keys(keys: Tensor, values: dict[Any, int], default: int) -> Tensor:
    """Look up text or int64 in a dict, which must not be empty."""
    is_text = keys.dtype == object
    names = [key.encode() for key in values] if is_text else list(values)
    return Tensor(
        np.zeros(keys.example.shape, np.int64),
        "LabelEncoder",
        keys,
        op_domain="ai.onnx.ml",
        op_version=2,
        values_int64s=list(values.values()),
        default_int64=default,
        **{"keys_strings" if is_text else "keys_int64s": names},
    )


@find_keys.register
def _find_keys(keys: Tensor, known: np.ndarray) -> Tensor:
    places = {key: place for place, key in enumerate(known.tolist())}
    return map_keys(keys, places, len(known))


def _sort(result: np.ndarray, x: Any, axis: int) -> Any:
    """Sort a few columns by pairwise minima and maxima, since TopK has two outputs."""
    columns = [np.take(x, [place], axis=axis) for place in range(result.shape[axis])]
    for low, high in combinations(range(len(columns)), 2):
        pair = columns[low], columns[high]
        columns[low], columns[high] = np.minimum(*pair), np.maximum(*pair)
    return np.concatenate(columns, axis=axis)


TRANSLATIONS: dict[str, Callable] = {
    **{name: partial(_arithmetic, kind) for name, kind in _ARITHMETIC.items()},
    **{name: partial(_test, kind) for name, kind in _TESTS.items()},
    "argmax": _argmax,
    "asarray": lambda result, _: Tensor(result, "Identity", result),
    "clip": _clip,
    "concatenate": _concatenate,
    "expit": _expit,
    "floor_divide": lambda _, x, y: np.floor(x / y),
    "logaddexp": lambda _, x, y: np.maximum(x, y) + np.log(1 + np.exp(-abs(x - y))),
    "max": partial(_reduce, "ReduceMax"),
    "maximum": _maximum,
    "ndtr": _ndtr,
    "ones_like": lambda result, _: np.ones((), result.dtype),
    "searchsorted": _searchsorted,
    "sort": _sort,
    "sum": partial(_reduce, "ReduceSum"),
    "take": _take,
    "where": _where,
}
