"""The graphs of the two MLPs. They compute in float64 only if an input is float64."""

from typing import Any

import numpy as np

from sknn._formulas.activations import ACTIVATIONS, LINKS
from sknn._model.predicting import dense_network
from sknn.onnx._converters import labels_of
from sknn.onnx._graph import dtype_of, input_tensor, real_dtype, widths_of
from sknn.onnx._tensor import Tensor


def regression(operator: Any) -> Any:
    model = operator.raw_operator
    outputs, fitted = _linked(model, _last_layer(operator)), _fitted(model)
    if len(fitted.quantiles) > 1:
        return np.sort(outputs, axis=1)[:, fitted.quantile_ranks()]
    return outputs


def classification(operator: Any) -> tuple[Any, Any]:
    model, logits = operator.raw_operator, _last_layer(operator)
    shares = _linked(model, logits)
    if model._is_multilabel:
        return (logits > 0).astype(np.int64), shares
    if model.n_outputs_ > 1:
        return labels_of(operator, np.argmax(logits, axis=1)), shares
    # Probabilities round to a tie sooner than logits do. With one class, it is both.
    places = (logits[:, 0] > 0).astype(np.int64) * (len(model.classes_) - 1)
    return labels_of(operator, places), np.concatenate([1 - shares, shares], axis=1)


def _fitted(model: Any) -> Any:
    return model._network(model.__dict__)


def _narrowed(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if abs(array).max() > np.finfo(dtype).max:
        raise ValueError(
            f"This model's numbers are too large for {dtype}. Export it with float64 "
            "input."
        )
    return array.astype(dtype)


def _joined(operator: Any, n_features: int, dtype: Any) -> Any:
    """Return the input as one matrix. A frame brings a tensor for each column."""
    model, variables = operator.raw_operator, operator.inputs
    widths = widths_of(variables, n_features, n_features)
    given = [variable.raw_name for variable in variables]
    fitted = list(getattr(model, "feature_names_in_", given))
    if len(given) > 1 and given != fitted:
        name = type(model).__name__
        raise ValueError(f"{name} was fitted on the columns {fitted}, but got {given}.")
    parts = [part.astype(dtype) for part in map(input_tensor, variables, widths)]
    return np.concatenate(parts, axis=1) if len(parts) > 1 else parts[0]


def _last_layer(operator: Any) -> Any:
    """Return the network's outputs before their link."""
    fitted, dtype = _fitted(operator.raw_operator), real_dtype(operator)
    exact = fitted.checked_weights().in_float64()
    network = dense_network(exact.sizes, fitted.runtime.activation, dtype)

    offset, _ = fitted.scaling.suited_to(network.sizes).far_offsets
    if offset is None:
        values = _joined(operator, network.sizes[0], dtype)
    else:
        # Centre before narrowing. The intercepts take up the offset's own rounding.
        is_float32 = all(dtype_of(part) == np.float32 for part in operator.inputs)
        wide = np.float32 if is_float32 else np.float64
        values = _joined(operator, network.sizes[0], wide)
        offset = _narrowed(offset, values.dtype)
        values = (values - offset).astype(dtype)
    intercepts = exact.centred_intercepts(offset, None)
    for layer, coef, bias in zip(network.layers, exact.coefs, intercepts, strict=True):
        values = values @ _narrowed(coef, dtype) + _narrowed(bias, dtype)
        values, _ = ACTIVATIONS[layer.activation].formula(values)
    return values


def _linked(model: Any, outputs: Tensor) -> Any:
    link = model.out_activation_
    if link == "softmax":
        return outputs.then("Softmax", axis=1)
    return LINKS[link](outputs)[0]
