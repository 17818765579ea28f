"""Fitted models to and from scikit-learn's own."""

from copy import deepcopy
from typing import Any

import numpy as np
from sklearn import neural_network
from sklearn.base import is_classifier
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils.validation import check_is_fitted

from sknn._sklearn_internals import complete_mlp, had_sparse_labels

_SHARED_ATTRIBUTES = (
    "classes_",
    "n_features_in_",
    "feature_names_in_",
    "n_layers_",
    "n_outputs_",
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
    "loss": ("absolute_error", "huber", "quantile", "gamma", "tweedie"),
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
    model.coefs_, model.intercepts_ = deepcopy((fitted.coefs_, fitted.intercepts_))
    model.out_activation_ = fitted.out_activation_
    if is_classifier(model):
        model._has_sparse_labels = had_sparse_labels(fitted)
    return model


def _single_activation(names: Any) -> str:
    distinct = {names} if isinstance(names, str) else set(names) or {"relu"}
    distinct = {_ACTIVATIONS.get(name, name) for name in distinct}
    if len(distinct) > 1:
        raise _needs_onnx("one activation for all hidden layers")
    if (name := distinct.pop()) not in _ACTIVATIONS:
        raise _needs_onnx(f"no {name!r} activation, only {sorted(_ACTIVATIONS)}")
    return name


def _needs_onnx(lack: str) -> ValueError:
    return ValueError(f"scikit-learn has {lack}. Export this model with sknn.onnx.")


def to_sklearn(model: Any) -> Any:
    fitted = model._network(model.__dict__)
    result = getattr(neural_network, model._sklearn_class)()
    names, link = result.get_params(), fitted.link
    if len(fitted.quantiles) > 1:
        raise _needs_onnx("no way to keep quantiles from crossing")
    if link == "exp" and "loss" not in names:
        raise ValueError("A model with a log link needs scikit-learn 1.7 or later.")
    for name in names:
        if getattr(model, name) not in _OWN_VALUES.get(name, ()):
            setattr(result, name, deepcopy(getattr(model, name)))
    if link == "exp":
        result.loss = "poisson"
    result.activation = _single_activation(model.activation)
    is_their_link = link in ("exp", "softmax")
    result.out_activation_ = link if is_their_link else _single_activation(link)
    _copy_attributes(model, result)
    weights = fitted.checked_weights()
    # float32 intercepts cannot hold a large offset.
    weights = weights.in_float64() if weights.precise else deepcopy(weights)
    result.coefs_, result.intercepts_, _ = weights
    result.n_layers_, binarizer = len(weights.sizes), None
    if is_classifier(model):
        labels = np.eye(model.n_outputs_) if model._is_multilabel else model.classes_
        binarizer = LabelBinarizer().fit(labels)
        binarizer.sparse_input_ = model._has_sparse_labels
    complete_mlp(result, binarizer)
    return result
