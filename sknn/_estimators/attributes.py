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


def after_training(
    learner: Learner, config: Config, fields: dict[str, Any]
) -> dict[str, Any]:
    """Return the attributes that a call sets, and extend the curves among `fields`."""
    network: Any = learner.fitted
    history, memory, sizes = learner.history, learner.memory, network.network.sizes
    losses, stops_early = (
        history.losses,
        config.early_stopping and config.solver != "lbfgs",
    )
    found = {
        "_learner": learner,
        "n_layers_": len(sizes),
        "n_outputs_": sizes[-1],
        "standardized_": network.scaling.standardized,
        "n_iter_": len(losses),
        "t_": fields.get("t_", 0) + history.n_rows_trained,
        "loss_": losses[-1] if losses else history.first_loss,
        "best_loss_": None if stops_early else memory.best_loss,
        "best_validation_score_": memory.best_score if stops_early else None,
    }
    if history.importances is None:
        fields.pop("feature_importances_", None)
    else:
        found["feature_importances_"] = history.importances
    curves = losses, history.validation_scores, history.validation_losses
    for name, curve in zip(CURVES, curves, strict=False):
        if fields.get(name) is None:
            found[name] = list(curve) if curve or curve is losses else None
        else:
            # In place, as copies would make a long stream quadratic.
            fields[name] += curve
    return found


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
