"""Moving data and weights between raw units and the standardized problem."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sknn._backends.interface import Inputs, Network
from sknn._estimators.csr import csr_like

# A column this many scales from 0 is centred before it is narrowed or multiplied.
FAR_INPUT, FAR_TARGET = 32, 1000


class Weights(NamedTuple):
    """A network from raw X to raw y."""

    coefs: list[np.ndarray]
    intercepts: list[np.ndarray]
    precise: list[np.ndarray] | None = None
    """float32 intercepts as they were before rounding, if they hide a large offset."""

    def intercept(self, index: int) -> np.ndarray:
        """Return an intercept in float64, precise where the user has not edited it."""
        shown = self.intercepts[index]
        if self.precise and self.precise[index].shape == shown.shape:
            precise = self.precise[index]
            return np.where(precise.astype(shown.dtype) == shown, precise, shown)
        return shown.astype(np.float64)


def times(vector: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Multiply without waking BLAS threads, which spin on after a call."""
    return np.einsum("i,ij", vector, matrix)


def _far(offset: np.ndarray | None, scale: Any, limit: float) -> np.ndarray | None:
    if offset is None:
        return None
    is_far = abs(offset) > limit * scale
    return offset * is_far if is_far.any() else None


class Scaling(NamedTuple):
    """The network sees `(X - x_offset) / x_scale` and likewise y. None is no change.

    A `y_scale` with no `y_offset` belongs to counts, whose output is a logarithm.
    """

    x_offset: np.ndarray | None = None
    x_scale: np.ndarray | None = None
    y_offset: np.ndarray | None = None
    y_scale: np.ndarray | None = None

    @property
    def standardized(self) -> tuple[str, ...]:
        return ("X",) * (self.x_scale is not None) + ("y",) * (self.y_scale is not None)

    def far_offsets(self) -> tuple[np.ndarray | None, np.ndarray | None]:
        """Return the offsets of X and of y that float32 weights cannot absorb."""
        return (
            _far(self.x_offset, self.x_scale, FAR_INPUT),
            _far(self.y_offset, self.y_scale, FAR_TARGET),
        )

    def inputs(self, X: Any, dtype: np.dtype) -> Inputs:
        factor = None if self.x_scale is None else 1 / self.x_scale
        if isinstance(X, np.ndarray):
            return Inputs(X, self.x_offset, factor)
        far, _ = self.far_offsets()
        X = sparse_inputs(X, far, factor, dtype)
        if self.x_offset is None:
            return Inputs(X)
        return Inputs(X, (self.x_offset - (0 if far is None else far)) * factor)

    def targets(self, y: np.ndarray, dtype: np.dtype) -> np.ndarray:
        if self.y_scale is not None:
            y = (y if self.y_offset is None else y - self.y_offset) / self.y_scale
        return np.ascontiguousarray(y, dtype)

    def fold(self, parameters: np.ndarray, network: Network) -> Weights:
        """Turn standardized, flat parameters into raw units, and return views."""
        weights = Weights(*network.coefs_and_intercepts(parameters))
        if self.x_scale is None and self.y_scale is None:
            return weights
        coefs, intercepts, _ = weights
        biases = [bias.astype(np.float64, copy=False) for bias in intercepts]
        if self.y_scale is not None:
            if self.y_offset is None:
                biases[-1] += np.log(self.y_scale)
            else:
                coefs[-1] *= self.y_scale
                biases[-1] *= self.y_scale
                biases[-1] += self.y_offset
        if self.x_offset is not None and self.x_scale is not None:
            coefs[0] /= self.x_scale[:, np.newaxis]
            biases[0] -= times(self.x_offset, coefs[0])
        if network.dtype.itemsize == 8:
            return weights
        intercepts[0][...], intercepts[-1][...] = biases[0], biases[-1]
        is_far = any(offset is not None for offset in self.far_offsets())
        return Weights(coefs, intercepts, biases if is_far else None)

    def check_range(self, network: Network) -> None:
        """Refuse units in which the weights would leave the range of their dtype."""
        is_narrow = network.dtype.itemsize == 4
        limit = 1e30 if is_narrow else 1e300
        if len(network.sizes) == 2 and self.y_offset is not None:
            limit **= 0.5  # the only layer takes up both scales
        for name, scale in (("X", self.x_scale), ("y", self.y_scale)):
            if scale is None or 1 / limit < scale.min() <= scale.max() < limit:
                continue
            raise ValueError(
                f"The units of {name} are too large or too small for {network.dtype} "
                f"weights. Rescale it{', or use dtype=float64' * is_narrow}."
            )

    def unfold(self, weights: Weights, parameters: np.ndarray) -> None:
        """Undo `fold`, into `parameters`."""
        coefs, biases = list(weights.coefs), list(weights.intercepts)
        if weights.precise:
            biases = [weights.intercept(index) for index in range(len(coefs))]
        if self.x_offset is not None and self.x_scale is not None:
            biases[0] = biases[0] + times(self.x_offset, coefs[0])
            coefs[0] = coefs[0] * self.x_scale[:, np.newaxis]
        if self.y_scale is not None:
            if self.y_offset is None:
                biases[-1] = biases[-1] - np.log(self.y_scale)
            else:
                coefs[-1] = coefs[-1] / self.y_scale
                biases[-1] = (biases[-1] - self.y_offset) / self.y_scale
        parts = [part for layer in zip(biases, coefs, strict=True) for part in layer]
        np.concatenate(parts, axis=None, out=parameters)


def sparse_inputs(
    X: Any, far_offset: np.ndarray | None, factor: np.ndarray | None, dtype: np.dtype
) -> sparse.csr_array:
    """Return `(X - far_offset) * factor`. Far columns were nearly full already."""
    if far_offset is not None:
        ones = sparse.csr_array(np.ones((X.shape[0], 1)))
        X = X - ones @ sparse.csr_array(far_offset[np.newaxis])
    values = X.data if factor is None else X.data * factor[X.indices]
    return csr_like(X, values.astype(dtype, copy=False))
