"""Moving data and weights between raw units and the standardized problem."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from sknn._backends.interface import Inputs, Network
from sknn._data.sparse import csr_like
from sknn._host.folding import Folder
from sknn._model.weights import Folded, Weights, times

# A column this many scales from 0 is centred before it is narrowed or multiplied.
FAR_INPUT, FAR_TARGET = 32, 1000


def _far(offset: np.ndarray | None, scale: Any, limit: float) -> np.ndarray | None:
    if offset is None:
        return None
    is_far = abs(offset) > limit * scale
    return offset * is_far if is_far.any() else None


@dataclass(frozen=True, eq=False)
class Scaling:
    """The network sees `(X - x_offset) / x_scale`. None stands for no change.

    Its outputs `u` become `y_offset + y_scale * u`, and then go through the link.
    """

    x_offset: np.ndarray | None = None
    x_scale: np.ndarray | None = None
    y_offset: np.ndarray | None = None
    y_scale: np.ndarray | None = None

    @cached_property
    def standardized(self) -> tuple[str, ...]:
        return ("X",) * (self.x_scale is not None) + ("y",) * (self.y_scale is not None)

    @cached_property
    def far_offsets(self) -> tuple[np.ndarray | None, np.ndarray | None]:
        """The offsets of X and of y that float32 weights cannot absorb."""
        return (
            _far(self.x_offset, self.x_scale, FAR_INPUT),
            _far(self.y_offset, self.y_scale, FAR_TARGET),
        )

    @cached_property
    def _x_factor(self) -> np.ndarray | None:
        return None if self.x_scale is None else 1 / self.x_scale

    def suited_to(self, sizes: tuple[int, ...]) -> "Scaling":
        """Return no scaling if a user has changed the number of inputs or outputs."""
        suits_x = self.x_scale is None or len(self.x_scale) == sizes[0]
        suits_y = self.y_scale is None or len(self.y_scale) in (1, sizes[-1])
        return self if suits_x and suits_y else UNSCALED

    def inputs(self, X: Any, dtype: np.dtype) -> Inputs:
        factor = self._x_factor
        if isinstance(X, np.ndarray):
            return Inputs(X, self.x_offset, factor)
        far, _ = self.far_offsets
        X = sparse_inputs(X, far, factor, dtype)
        if self.x_offset is None:
            return Inputs(X)
        return Inputs(X, (self.x_offset - (0 if far is None else far)) * factor)

    @cached_property
    def _folders(self) -> dict[tuple[int, ...], Folder]:
        return {}

    def fold(self, parameters: np.ndarray, network: Network) -> Folded:
        """Return standardized, flat parameters as a new array in raw units."""
        if not self.standardized:
            return parameters.copy(), None
        sizes = network.sizes
        if (folder := self._folders.get(sizes)) is None:
            scales = self.x_offset, self.x_scale, self.y_offset, self.y_scale
            folder = self._folders[sizes] = Folder(sizes, network.n_parameters, scales)
        folded, biases = folder.fold(parameters)
        if folded.itemsize == 8 or all(offset is None for offset in self.far_offsets):
            return folded, None
        _, intercepts = network.coefs_and_intercepts(folded)
        precise = [intercept.astype(np.float64) for intercept in intercepts]
        precise[0], precise[-1] = biases[: sizes[1]], biases[-sizes[-1] :]
        return folded, precise

    def unfold(self, weights: Weights) -> np.ndarray:
        """Undo `fold`, in float64."""
        coefs = list(weights.coefs)
        biases = [weights.intercept(index) for index in range(len(coefs))]
        if self.x_offset is not None and self.x_scale is not None:
            biases[0] = biases[0] + times(self.x_offset, coefs[0])
            coefs[0] = coefs[0] * self.x_scale[:, np.newaxis]
        if self.y_offset is not None:
            coefs[-1] = coefs[-1] / self.y_scale
            biases[-1] = (biases[-1] - self.y_offset) / self.y_scale
        parts = [part for layer in zip(biases, coefs, strict=True) for part in layer]
        return np.concatenate(parts, axis=None, dtype=np.float64)

    def check_range(self, network: Network) -> None:
        """Refuse units in which the weights would leave the range of their dtype."""
        is_narrow = network.dtype.itemsize == 4
        limit = 1e30 if is_narrow else 1e300
        if len(network.layers) == 1 and self.y_offset is not None:
            limit **= 0.5  # The only layer takes up both scales.
        for name, scale in (("X", self.x_scale), ("y", self.y_scale)):
            if scale is None or 1 / limit < scale.min() <= scale.max() < limit:
                continue
            raise ValueError(
                f"The units of {name} are too large or too small for {network.dtype} "
                f"weights. Rescale it{', or use dtype=float64' * is_narrow}."
            )


UNSCALED = Scaling()


def sparse_inputs(
    X: Any, far_offset: np.ndarray | None, factor: np.ndarray | None, dtype: np.dtype
) -> sparse.csr_array:
    """Return `(X - far_offset) * factor`. Far columns were nearly full already."""
    if far_offset is not None:
        ones = sparse.csr_array(np.ones((X.shape[0], 1)))
        X = X - ones @ sparse.csr_array(far_offset[np.newaxis])
    values = X.data if factor is None else X.data * factor[X.indices]
    return csr_like(X, values.astype(dtype, copy=False))
