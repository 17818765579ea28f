"""Prediction from `coefs_` and `intercepts_`, which users may edit or replace."""

from operator import is_
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sknn._backends import get_backend
from sknn._backends.interface import FLOATS, Inputs, Network
from sknn._estimators.inputs import check_features, check_finite, ready_array
from sknn._estimators.parameters import plain
from sknn._estimators.scaling import Weights, sparse_inputs, times
from sknn._formulas.activations import ACTIVATIONS, LINKS

_OVERFLOW = "Input X contains a value too large for float32."


def checked_weights(model: Any) -> tuple[Weights, Network]:
    """Return a model's weights as C-ordered arrays of one dtype that fit together."""
    coefs, intercepts = (
        list(map(np.asarray, parts)) for parts in (model.coefs_, model.intercepts_)
    )
    if not coefs or len(coefs) != len(intercepts):
        raise ValueError(
            "coefs_ and intercepts_ need one array a layer, but they hold "
            f"{len(coefs)} and {len(intercepts)}."
        )
    sizes = [getattr(model, "n_features_in_", len(np.atleast_1d(coefs[0])))]
    for index, (coef, intercept) in enumerate(zip(coefs, intercepts, strict=True)):
        if (
            intercept.ndim != 1
            or coef.shape != (sizes[-1], intercept.size)
            or not coef.size
        ):
            raise ValueError(
                f"coefs_[{index}] has shape {coef.shape} and intercepts_[{index}] has "
                f"shape {intercept.shape}; expected ({sizes[-1]}, units) and (units,)."
            )
        sizes.append(len(intercept))
    if sizes[-1] != getattr(model, "n_outputs_", sizes[-1]):
        raise ValueError(
            f"coefs_[-1] has shape {coefs[-1].shape}, for {model.n_outputs_} outputs."
        )
    dtype = np.result_type(*coefs)
    dtype = dtype if dtype in FLOATS else FLOATS[0]
    coefs, intercepts = (
        [_plain(part, dtype) for part in parts] for parts in (coefs, intercepts)
    )
    precise = model._state.suited_to(tuple(sizes)).precise_intercepts
    weights = Weights(
        coefs, intercepts, precise if len(precise or ()) == len(coefs) else None
    )
    return weights, Network.dense(tuple(sizes), model.activation, dtype)


def _plain(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    is_plain = array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned
    return array if is_plain else array.astype(dtype, "C", casting="same_kind")


class Centred(NamedTuple):
    """A model as `network(X - x_offset) + y_offset`, the sums being in float64.

    The offsets are None, unless the model is float32 and would lose accuracy to them.
    """

    weights: Weights
    x_offset: np.ndarray | None
    y_offset: np.ndarray | None

    def far_columns(self) -> np.ndarray:
        return np.flatnonzero(0 if self.x_offset is None else self.x_offset)

    def intercepts(self) -> list[np.ndarray]:
        """Return the intercepts that go with the offsets and the present weights."""
        weights = self.weights
        biases = [weights.intercept(index) for index in range(len(weights.coefs))]
        if self.x_offset is not None:
            far = self.far_columns()
            biases[0] += times(self.x_offset[far], weights.coefs[0][far])
        if self.y_offset is not None:
            biases[-1] -= self.y_offset
        return [bias.astype(weights.coefs[0].dtype) for bias in biases]


def centred(model: Any, weights: Weights) -> Centred:
    offsets = model._state.scaling.far_offsets() if weights.precise else (None, None)
    return Centred(weights, *offsets)


class Server:
    """A predictor that stays bound to a model's arrays for as long as they last."""

    def __init__(self) -> None:
        self._sources: tuple = ()
        self._setup: tuple = ()
        self._contents: list[bytes] = []

    def outputs(self, model: Any, X: Any, link: str | None) -> np.ndarray:
        """Return (rows, outputs) after `link`, which defaults to the model's own."""
        data = ready_array(model, X) if self._setup else None
        if data is None:
            check_is_fitted(model, "coefs_")
            data = check_features(model, X, reset=False)
        sources = (
            model.activation,
            model.out_activation_,
            model.n_threads,
            model.device,
            model._state,
            len(model.coefs_),
            *model.coefs_,
            *model.intercepts_,
        )
        if len(sources) != len(self._sources) or not all(
            map(is_, sources, self._sources)
        ):
            self._bind(model, sources)
        if data.shape[1] != self._n_features:
            raise ValueError(
                f"X has {data.shape[1]} features, but coefs_[0] has "
                f"{self._n_features} rows."
            )
        weights, x_offset, y_offset = self._centred
        if weights.precise:
            self._follow_edits()
        if type(data) is np.ndarray:
            inputs = Inputs(data, x_offset)
        else:
            with np.errstate(over="ignore"):
                rows = sparse_inputs(data, x_offset, None, weights.coefs[0].dtype)
            if rows.dtype != data.dtype and not np.isfinite(rows.data).all():
                raise ValueError(_OVERFLOW)
            inputs = Inputs(rows)
        outputs = self._predictor.predict(inputs, link or model.out_activation_)
        if outputs is None:
            check_finite(data, "X", X)
            raise ValueError(_OVERFLOW)
        return outputs if y_offset is None else outputs + y_offset

    def _follow_edits(self) -> None:
        """Renew the centred intercepts if what they are made of has been edited."""
        weights = self._centred.weights
        parts = weights.coefs[0].take(self._far_columns, axis=0), *weights.intercepts
        contents = list(map(np.ndarray.tobytes, parts))
        if contents != self._contents:
            for bound, fresh in zip(
                self._intercepts, self._centred.intercepts(), strict=True
            ):
                bound[...] = fresh
            self._contents = contents

    def _bind(self, model: Any, sources: tuple) -> None:
        self._sources = ()
        weights, network = checked_weights(model)
        _check_link(model.out_activation_, network.sizes[-1])
        setup = network, model.n_threads, model.device
        if setup != self._setup:
            model._check_parameters()
            self._predictor = get_backend(model.device).Predictor(
                network, plain(model.n_threads)
            )
            self._setup, self._n_features = setup, network.sizes[0]
        self._centred, self._intercepts = centred(model, weights), weights.intercepts
        if weights.precise:
            # `_follow_edits` fills these before their first use.
            self._intercepts = list(map(np.empty_like, weights.intercepts))
            self._far_columns, self._contents = self._centred.far_columns(), []
        self._predictor.bind(weights.coefs, self._intercepts)
        # A converted copy would not follow edits, so it serves for one call only.
        arrays = *weights.coefs, *weights.intercepts
        if all(map(_is_view_of, arrays, sources[-len(arrays) :])):
            self._sources = sources


def _is_view_of(array: np.ndarray, source: Any) -> bool:
    return array is source or array.base is source


def _check_link(link: Any, n_outputs: int) -> None:
    known = {*LINKS, *ACTIVATIONS} | ({"softmax"} if n_outputs > 1 else set())
    if link not in known:
        raise ValueError(
            f"out_activation_ is {link!r}; for {n_outputs} output(s) it must be one of "
            f"{sorted(known)}."
        )
