"""The fitted attributes, which show what a learner holds under scikit-learn's names."""

from typing import Any

from sknn._model.fitted import FittedNetwork
from sknn._model.weights import Weights
from sknn._training.config import Config
from sknn._training.learner import Learner

CURVES = ("loss_curve_", "validation_scores_", "validation_loss_curve_")
# By name, so that a subclass keeps what it has fitted itself.
_FITTED = {
    *CURVES,
    *("n_layers_", "n_outputs_", "standardized_", "n_iter_", "t_", "loss_"),
    *("best_loss_", "best_validation_score_", "n_features_in_", "feature_names_in_"),
    *("classes_", "feature_importances_", "_has_sparse_labels", "_learner", "_checked"),
}


def fitted(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name in _FITTED}


def unfitted(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in _FITTED}


def record_call(fields: dict[str, Any], learner: Learner, config: Config) -> None:
    """Set all the attributes that follow from a call of the learner."""
    network: Any = learner.fitted
    history, sizes = learner.history, network.network.sizes
    fields.update(
        _learner=learner,
        n_layers_=len(sizes),
        n_outputs_=sizes[-1],
        standardized_=network.scaling.standardized,
        best_validation_score_=None,
    )
    if history.importances is None:
        fields.pop("feature_importances_", None)
    else:
        fields["feature_importances_"] = history.importances
    record_progress(fields, learner)
    if config.early_stopping and config.solver != "lbfgs":
        fields.update(best_loss_=None, best_validation_score_=learner.memory.best_score)
    curves = history.validation_scores, history.validation_losses
    for name, curve in zip(CURVES[1:], curves, strict=True):
        earlier = fields.get(name)
        fields[name] = [*(earlier or ()), *curve] if curve else earlier


def record_progress(fields: dict[str, Any], learner: Learner) -> None:
    """Set those that change from one call of a stream to the next."""
    history = learner.history
    losses = history.losses
    fields["n_iter_"], fields["best_loss_"] = len(losses), learner.memory.best_loss
    fields["t_"] = fields.get("t_", 0) + history.n_rows_trained
    fields["loss_"] = losses[-1] if losses else history.first_loss
    if fields.get("loss_curve_") is None:
        fields["loss_curve_"] = []
    # In place, as copies would make a long stream quadratic.
    fields["loss_curve_"] += losses


class _OfNetwork:
    """An attribute that the fitted network holds. A model can be built from them."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def _read(self, network: FittedNetwork) -> Any:
        raise NotImplementedError

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        if model is None:
            return self
        learner = model.__dict__.get("_learner")
        if learner is None or (value := self._read(learner.fitted)) is None:
            raise AttributeError(
                f"{type(model).__name__!r} object has no attribute {self._name!r}"
            )
        return value

    def __delete__(self, model: Any) -> None:
        model.__dict__ = unfitted(model.__dict__)

    def _network(self, model: Any) -> FittedNetwork:
        if "_learner" not in model.__dict__:
            model._learner = Learner(FittedNetwork.from_weights(Weights(None, None)))
        return model._learner.fitted


class WeightList(_OfNetwork):
    def __init__(self, field: str) -> None:
        self._field = field

    def _read(self, network: FittedNetwork) -> Any:
        return getattr(network.lend(), self._field)

    def __set__(self, model: Any, arrays: Any) -> None:
        self._network(model).lend(**{self._field: arrays})


class Link(_OfNetwork):
    def _read(self, network: FittedNetwork) -> Any:
        return network.link

    def __set__(self, model: Any, link: str) -> None:
        self._network(model).link = link
