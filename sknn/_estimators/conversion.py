"""Fitted models to and from scikit-learn's own."""

from copy import deepcopy
from typing import Any

import numpy as np
from sklearn import neural_network
from sklearn.base import is_classifier
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils.validation import check_is_fitted

from sknn._estimators.serving import checked_weights

_SHARED_ATTRIBUTES = (
    "coefs_",
    "intercepts_",
    "classes_",
    "n_features_in_",
    "feature_names_in_",
    "n_layers_",
    "n_outputs_",
    "out_activation_",
    "n_iter_",
    "t_",
    "loss_",
    "loss_curve_",
    "best_loss_",
    "validation_scores_",
    "best_validation_score_",
)
_ACTIVATIONS = {name: name for name in ("identity", "logistic", "tanh", "relu")}
_ACTIVATIONS["sigmoid"] = "logistic"
# Our values of scikit-learn's parameters that only training reads.
_OWN_VALUES = {
    "loss": ("absolute_error", "huber", "quantile"),
    "learning_rate": ("cosine",),
    "batch_size": ("full",),
}


def _copy_attributes(source: Any, target: Any) -> None:
    for name in _SHARED_ATTRIBUTES:
        if hasattr(source, name):
            setattr(target, name, deepcopy(getattr(source, name)))


def from_sklearn(cls: Any, fitted: Any) -> Any:
    if not isinstance(fitted, getattr(neural_network, cls._sklearn_class)):
        raise TypeError(
            f"{cls.__name__}.from_sklearn takes a fitted {cls._sklearn_class}, "
            f"not a {type(fitted).__name__}."
        )
    check_is_fitted(fitted, "coefs_")
    names = set(cls._parameter_constraints) & set(fitted.get_params())
    model = cls(**deepcopy({name: getattr(fitted, name) for name in names}))
    model.standardize, model.standardized_ = False, ()
    # scikit-learn never records the first of these, and its L-BFGS records none.
    model.validation_loss_curve_ = model.validation_scores_ = None
    model.best_validation_score_, model.loss_curve_ = None, []
    model.best_loss_ = np.inf
    _copy_attributes(fitted, model)
    if is_classifier(model):
        model._has_sparse_labels = fitted._label_binarizer.sparse_input_
    return model


def to_sklearn(model: Any) -> Any:
    check_is_fitted(model)
    result = getattr(neural_network, model._sklearn_class)()
    names, link = result.get_params(), model.out_activation_
    for activation in {model.activation, link} - {"exp", "softmax"}:
        if activation not in _ACTIVATIONS:
            raise ValueError(
                f"scikit-learn has no {activation!r} activation. Train with one of "
                f"{sorted(_ACTIVATIONS)}, or export this model with sknn.onnx."
            )
    if link == "exp" and "loss" not in names:
        raise ValueError("A Poisson model needs scikit-learn 1.7 or later.")
    for name in names:
        if getattr(model, name) not in _OWN_VALUES.get(name, ()):
            setattr(result, name, deepcopy(getattr(model, name)))
    result.activation = _ACTIVATIONS[model.activation]
    _copy_attributes(model, result)
    weights, network = checked_weights(model)
    result.out_activation_ = _ACTIVATIONS.get(link, link)
    result.n_layers_ = len(network.sizes)
    # float32 intercepts cannot hold a large offset.
    dtype = np.float64 if weights.precise else network.dtype
    result.coefs_ = [coef.astype(dtype) for coef in weights.coefs]
    result.intercepts_ = [
        weights.intercept(i).astype(dtype) for i in range(len(weights.coefs))
    ]

    # What its `predict`, `partial_fit` and warm start read.
    result._no_improvement_count = 0
    result._best_coefs = deepcopy(result.coefs_)
    result._best_intercepts = deepcopy(result.intercepts_)
    if is_classifier(model):
        labels = np.eye(model.n_outputs_) if model._is_multilabel else model.classes_
        result._label_binarizer = LabelBinarizer().fit(labels)
        result._label_binarizer.sparse_input_ = model._has_sparse_labels
    return result
