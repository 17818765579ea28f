"""The private names of scikit-learn that sknn uses, for the versions that it tests."""

from functools import cache
from typing import Any

from sklearn import get_config
from sklearn.utils._param_validation import (
    HasMethods,
    Interval,
    Options,
    StrOptions,
    validate_parameter_constraints,
)
from sklearn.utils.fixes import parse_version
from sklearn.utils.metadata_routing import process_routing

__all__ = [
    "HasMethods",
    "Interval",
    "Options",
    "StrOptions",
    "parse_version",
    "validate_parameter_constraints",
]

CALLBACKS = "_skl_callbacks"
"""The attribute that an estimator has while it has callbacks."""


class RemembersSignature:
    """Reads the constructor's signature once. A search asks for it at every clone."""

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        return super()._get_param_names()  # type: ignore[misc]


def callback_context(model: Any, n_subtasks: int) -> Any:
    return model._init_callback_context(max_subtasks=n_subtasks)


def callback_metadata(model: Any, method: str, given: dict[str, Any]) -> Any:
    """Return, by hook, which of a call's keyword arguments the callbacks get."""
    weights = given["sample_weight"]
    if not hasattr(model, "_get_manual_callback_params"):  # before version 1.10
        shared = {} if weights is None else {"sample_weight": weights}
        return dict.fromkeys(("on_fit_task_begin", "on_fit_task_end"), shared)
    if get_config()["enable_metadata_routing"]:
        return process_routing(model, method, **given).callback
    return model._get_manual_callback_params(weights)


def had_sparse_labels(classifier: Any) -> bool:
    return classifier._label_binarizer.sparse_input_


def complete_mlp(mlp: Any, binarizer: Any) -> None:
    """Set what `predict`, `partial_fit` and warm starts of their MLPs read."""
    mlp._no_improvement_count = 0
    mlp._best_coefs = [coef.copy() for coef in mlp.coefs_]
    mlp._best_intercepts = [intercept.copy() for intercept in mlp.intercepts_]
    if binarizer is not None:
        mlp._label_binarizer = binarizer
