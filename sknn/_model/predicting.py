"""A backend's predictor, kept bound to weights that users may edit or replace."""

from operator import is_
from typing import Any, NamedTuple

import numpy as np

from sknn._backends import get_backend
from sknn._backends.interface import Inputs, Network, jacobians
from sknn._formulas.activations import LINKS
from sknn._model.scaling import Scaling, sparse_inputs
from sknn._model.weights import Weights

TOO_LARGE = "Input X contains a value too large for float32."


class Runtime(NamedTuple):
    """The parameters that predictions follow, even if they change after training."""

    activation: str | tuple[str, ...] = "relu"
    device: str = "cpu"
    n_threads: int | None = None


def dense_network(sizes: tuple[int, ...], activation: Any, dtype: Any) -> Network:
    if not isinstance(activation, str) and len(activation) != len(sizes) - 2:
        raise ValueError(
            f"activation has {len(activation)} names, for {len(sizes) - 2} hidden "
            "layer(s). Give one name for each layer, or a single name for all."
        )
    return Network.dense(sizes, activation, dtype)


class BoundPredictor:
    """One thread uses it at a time.

    float32 weights cannot absorb a large offset. Such a model runs as
    `network(X - x_offset) + y_offset`, with those two sums in float64.
    """

    def __init__(self) -> None:
        self._form: tuple = ()
        self._sources: tuple = ()
        self._centred: Weights | None = None
        self._x_offset = self._y_offset = None

    def _is_bound_to(self, sources: tuple) -> bool:
        bound = self._sources
        return len(sources) == len(bound) and all(map(is_, sources, bound))

    def _prepare(self, sizes: tuple[int, ...], dtype: Any, runtime: Runtime) -> None:
        self._sources, self._centred = (), None
        self._x_offset = self._y_offset = None
        if (sizes, dtype, runtime) != self._form:
            activation, device, n_threads = runtime
            self.network = dense_network(sizes, activation, dtype)
            self.backend = get_backend(device).Predictor(self.network, n_threads)
            self._form = sizes, dtype, runtime

    def bind_flat(self, parameters: Any, network: Any, runtime: Runtime) -> None:
        """Run flat parameters in raw units, which nobody can edit."""
        bound = self._sources
        if not (bound and bound[0] is parameters and bound[1] is runtime):
            self._prepare(network.sizes, network.dtype, runtime)
            self.backend.bind_flat(parameters)
            self._sources = parameters, runtime

    def bind(self, weights: Weights, scaling: Scaling, runtime: Runtime) -> None:
        """Run checked weights."""
        if self._is_bound_to(sources := (weights, runtime)):
            return
        self._prepare(weights.sizes, weights.dtype, runtime)
        intercepts = weights.intercepts
        if weights.precise:
            offsets: Any = scaling.suited_to(weights.sizes).far_offsets
            self._x_offset, self._y_offset = offsets
            intercepts = self._intercepts = weights.centred_intercepts(*offsets)
            self._centred, self._contents = weights, self._centred_from(weights)
        self.backend.bind(weights.coefs, intercepts)
        self._sources = sources

    def follow(self, weights: Weights, scaling: Scaling, runtime: Runtime) -> None:
        """Run weights that a user holds, as they are now."""
        arrays = (*weights.coefs, None, *(weights.intercepts or ()))
        if not self._is_bound_to(sources := (runtime, *arrays)):
            checked = weights.checked()
            self.bind(checked, scaling, runtime)
            # A converted copy would not follow edits, so it serves for one call only.
            is_live = all(map(_is_view_of, checked.arrays, weights.arrays))
            self._sources = sources if is_live else ()
        elif self._centred is not None:
            self._renew_intercepts(self._centred)

    def _centred_from(self, weights: Weights) -> list[bytes]:
        far = np.flatnonzero(0 if self._x_offset is None else self._x_offset)
        parts = weights.coefs[0].take(far, axis=0), *weights.intercepts
        return list(map(np.ndarray.tobytes, parts))

    def _renew_intercepts(self, weights: Weights) -> None:
        if (contents := self._centred_from(weights)) != self._contents:
            fresh = weights.centred_intercepts(self._x_offset, self._y_offset)
            for bound, values in zip(self._intercepts, fresh, strict=True):
                bound[...] = values
            self._contents = contents

    def inputs(self, X: Any) -> Inputs:
        """Return a checked array or CSR matrix in the form that the backend takes."""
        network = self.network
        if X.shape[1] != network.sizes[0]:
            raise ValueError(
                f"X has {X.shape[1]} features, but coefs_[0] has "
                f"{network.sizes[0]} rows."
            )
        if isinstance(X, np.ndarray):
            return Inputs(X, self._x_offset)
        with np.errstate(over="ignore"):
            rows = sparse_inputs(X, self._x_offset, None, network.dtype)
        if rows.dtype != X.dtype and not np.isfinite(rows.data).all():
            raise ValueError(TOO_LARGE)
        return Inputs(rows)

    def check_link(self, link: Any) -> None:
        if link not in LINKS and (link != "softmax" or self.network.sizes[-1] == 1):
            raise ValueError(
                f"out_activation_ is {link!r}. It must be one of {sorted(LINKS)}, or "
                "'softmax' for several outputs."
            )

    def outputs(self, X: Any, link: Any) -> np.ndarray:
        if link not in LINKS:
            self.check_link(link)
        y_offset = self._y_offset
        first_link = link if y_offset is None else "identity"
        outputs = self.backend.predict(self.inputs(X), first_link)
        if outputs is None:
            raise ValueError(TOO_LARGE)
        return outputs if y_offset is None else LINKS[link](outputs + y_offset)[0]

    def hidden(self, X: Any, layer: int) -> np.ndarray:
        n_hidden = len(self.network.layers) - 1
        if not -n_hidden <= layer < n_hidden:
            raise ValueError(f"layer is {layer}, for {n_hidden} hidden layer(s).")
        if (values := self.backend.hidden(self.inputs(X), layer % n_hidden)) is None:
            raise ValueError(TOO_LARGE)
        return values

    def jacobians(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the outputs before the link, and (rows, outputs, inputs) of slopes."""
        if (found := jacobians(self.backend, self.network, self.inputs(X))) is None:
            raise ValueError(TOO_LARGE)
        outputs, slopes = found
        return outputs if self._y_offset is None else outputs + self._y_offset, slopes


def _is_view_of(array: np.ndarray, source: Any) -> bool:
    return array is source or array.base is source
