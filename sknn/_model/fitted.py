"""The fitted network: the one owner of a model's weights and scaling."""

from dataclasses import fields
from functools import cached_property
from typing import Any

import numpy as np

from sknn._backends.interface import Network
from sknn._model.predicting import BoundPredictor, Runtime
from sknn._model.scaling import UNSCALED, Scaling
from sknn._model.weights import Folded, Weights


class FittedNetwork:
    """Maps raw X to outputs. Training makes a new one, and leaves the old one whole.

    Its parameters are in standardized units, and are never edited. They are folded
    into raw `weights` when those are first needed. Once the weights are lent to a
    user, who may edit them at any time, they are what counts.
    """

    _is_lent = False

    def __init__(
        self,
        network: Any,
        parameters: np.ndarray | None,
        scaling: Scaling,
        link: str | None,
        runtime: Runtime,
        quantiles: tuple[float, ...] = (),
        earlier: "FittedNetwork | None" = None,
    ) -> None:
        """`network` and `parameters` are None for weights that were not trained here.

        `earlier` hands on its predictors, whose buffers are slow to set up.
        """
        self.network, self.parameters, self.scaling = network, parameters, scaling
        self.link, self.runtime, self.quantiles = link, runtime, quantiles
        self._idle: list[BoundPredictor] = [] if earlier is None else earlier._idle

    @classmethod
    def from_weights(
        cls, weights: Weights, link: str | None = None, scaling: Scaling = UNSCALED
    ) -> "FittedNetwork":
        """Wrap weights that come from a user or another library."""
        fitted = cls(None, None, scaling, link, Runtime())
        fitted.weights, fitted._is_lent = weights, True
        return fitted

    def _folded(self) -> Folded:
        if (folded := self.__dict__.get("_raw")) is None:
            # Of two threads that fold at once, both must end up with the same array.
            folded = self.__dict__.setdefault("_raw", self._fold(self.parameters))
        return folded

    def _fold(self, parameters: Any) -> Folded:
        return self.scaling.fold(parameters, self.network)

    @cached_property
    def weights(self) -> Weights:
        """For reading only: see `lend`."""
        views = Weights.viewing(self._folded(), self.network)
        return self.__dict__.setdefault("weights", views)

    def lend(self, **replaced: Any) -> Weights:
        """Return the weights for a user to keep and edit, with any lists replaced."""
        weights, self._is_lent = self.weights, True
        if replaced:
            self.weights = weights = weights._replace(**replaced)
        return weights

    def is_edited(self) -> bool:
        """Whether the weights are other than training left them."""
        if not self._is_lent:
            return False
        if self.parameters is None:
            return True
        trained = Weights.viewing(self._fold(self.parameters), self.network)
        return not self.weights.equals(trained)

    def checked_weights(self) -> Weights:
        return self.weights.checked() if self._is_lent else self.weights

    def form(self) -> tuple[tuple[int, ...], np.dtype]:
        """Return the sizes of the layers and their dtype, as they are now."""
        if self._is_lent:
            weights = self.weights.checked()
            return weights.sizes, weights.dtype
        return self.network.sizes, self.network.dtype

    def parameters_under(self, scaling: Scaling) -> np.ndarray:
        """Return flat parameters that, with `scaling`, predict as this network does."""
        if self.parameters is None or self.is_edited():
            return scaling.unfold(self.weights.checked())
        if scaling is self.scaling:
            return self.parameters
        exact = self.parameters.astype(np.float64, copy=False)
        return scaling.unfold(Weights.viewing(self._fold(exact), self.network))

    def take_predictor(self) -> BoundPredictor:
        """Return one that this thread alone may use, until `return_predictor`."""
        try:
            predictor = self._idle.pop()
        except IndexError:
            predictor = BoundPredictor()
        if self._is_lent:
            predictor.follow(self.weights, self.scaling, self.runtime)
        elif not self.scaling.standardized:
            predictor.bind_flat(self.parameters, self.network, self.runtime)
        elif (folded := self._folded())[1] is None:
            predictor.bind_flat(folded[0], self.network, self.runtime)
        else:
            predictor.bind(self.weights, self.scaling, self.runtime)
        return predictor

    def return_predictor(self, predictor: BoundPredictor) -> None:
        self._idle.append(predictor)

    def outputs(self, X: Any, link: str | None = None) -> np.ndarray:
        """Return (rows, outputs) after `link`, which defaults to the network's own.

        X is a checked array or CSR matrix, in raw units.
        """
        predictor = self.take_predictor()
        outputs = predictor.outputs(X, link or self.link)
        self.return_predictor(predictor)
        if len(self.quantiles) > 1:
            # Sorting keeps quantiles from crossing, and can only lower their loss.
            return np.sort(outputs)[:, self.quantile_ranks()]
        return outputs

    def hidden(self, X: Any, layer: int) -> np.ndarray:
        """Return (rows, units) of a hidden layer, which may be counted from the end."""
        predictor = self.take_predictor()
        values = predictor.hidden(X, layer)
        self.return_predictor(predictor)
        return values

    def quantile_ranks(self) -> np.ndarray:
        return np.argsort(np.argsort(self.quantiles))

    def to_plain(self) -> dict[str, Any]:
        """Return builtins and arrays, so that no pickle names one of our classes."""
        scaling = {f.name: getattr(self.scaling, f.name) for f in fields(Scaling)}
        plain = {"scaling": scaling, "link": self.link, "quantiles": self.quantiles}
        if self.is_edited():
            return plain | {"weights": self.weights._asdict()}
        activations = tuple(layer.activation for layer in self.network.layers[:-1])
        return plain | {
            "sizes": self.network.sizes,
            "activations": activations,
            "parameters": self.parameters,
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "FittedNetwork":
        scaling, link = Scaling(**plain["scaling"]), plain["link"]
        if "weights" in plain:
            fitted = cls.from_weights(Weights(**plain["weights"]), link, scaling)
        else:
            parameters, activations = plain["parameters"], plain["activations"]
            network = Network.dense(plain["sizes"], activations, parameters.dtype)
            # A loader may give unaligned memory, which kernels must not read.
            parameters = np.require(parameters, requirements=["C", "A"])
            fitted = cls(network, parameters, scaling, link, Runtime(activations))
        fitted.quantiles = tuple(plain["quantiles"])
        return fitted
