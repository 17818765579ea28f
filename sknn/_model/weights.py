"""Weights in raw units, as users see them in `coefs_` and `intercepts_`."""

from typing import Any, NamedTuple

import numpy as np

from sknn._backends.interface import FLOATS, Network

Folded = tuple[np.ndarray, list[np.ndarray] | None]
"""Flat parameters in raw units, and `Weights.precise`."""


def times(vector: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Multiply without waking BLAS threads, which spin on after a call."""
    return np.einsum("i,ij", vector, matrix)


class Weights(NamedTuple):
    """A network from raw X to raw y. Until `checked`, the lists may hold anything."""

    coefs: Any
    intercepts: Any
    precise: list[np.ndarray] | None = None
    """float32 intercepts as they were before rounding, if they hide a large offset."""

    @classmethod
    def viewing(cls, folded: Folded, network: Network) -> "Weights":
        return cls(*network.coefs_and_intercepts(folded[0]), folded[1])

    @property
    def arrays(self) -> tuple:
        return *self.coefs, *self.intercepts

    @property
    def sizes(self) -> tuple[int, ...]:
        return len(self.coefs[0]), *map(len, self.intercepts)

    @property
    def dtype(self) -> np.dtype:
        return self.coefs[0].dtype

    def intercept(self, index: int) -> np.ndarray:
        """Return an intercept in float64, precise where the user has not edited it."""
        shown = self.intercepts[index]
        if self.precise and self.precise[index].shape == shown.shape:
            precise = self.precise[index]
            return np.where(precise.astype(shown.dtype) == shown, precise, shown)
        return shown.astype(np.float64)

    def in_float64(self) -> "Weights":
        coefs = [coef.astype(np.float64) for coef in self.coefs]
        return Weights(coefs, list(map(self.intercept, range(len(coefs)))))

    def centred_intercepts(
        self, x_offset: np.ndarray | None, y_offset: np.ndarray | None
    ) -> list[np.ndarray]:
        """Return those with which `network(X - x_offset) + y_offset` is the model."""
        biases = list(map(self.intercept, range(len(self.coefs))))
        if x_offset is not None:
            far = np.flatnonzero(x_offset)
            biases[0] += times(x_offset[far], self.coefs[0][far])
        if y_offset is not None:
            biases[-1] -= y_offset
        return [bias.astype(self.dtype) for bias in biases]

    def equals(self, other: "Weights") -> bool:
        """Whether these are the same numbers, in the same dtype, as checked ones."""
        try:
            mine = self.checked()
        except ValueError:
            return False
        is_alike = (mine.sizes, mine.dtype) == (other.sizes, other.dtype)
        return is_alike and all(map(np.array_equal, mine.arrays, other.arrays))

    def checked(self) -> "Weights":
        """Return C-ordered arrays of one dtype that fit together, with few copies."""
        coefs, intercepts = (
            [] if parts is None else list(map(np.asarray, parts)) for parts in self[:2]
        )
        if not coefs or len(coefs) != len(intercepts):
            raise ValueError(
                "coefs_ and intercepts_ need one array a layer, but they hold "
                f"{len(coefs)} and {len(intercepts)}."
            )
        n_inputs = len(np.atleast_1d(coefs[0]))
        for index, (coef, bias) in enumerate(zip(coefs, intercepts, strict=True)):
            if bias.ndim != 1 or coef.shape != (n_inputs, bias.size) or not coef.size:
                raise ValueError(
                    f"coefs_[{index}] has shape {coef.shape} and intercepts_[{index}] "
                    f"has {bias.shape}; expected ({n_inputs}, units) and (units,)."
                )
            n_inputs = bias.size
        dtype = np.result_type(*coefs)
        dtype = dtype if dtype in FLOATS else FLOATS[0]
        return Weights(
            [_plain(coef, dtype) for coef in coefs],
            [_plain(bias, dtype) for bias in intercepts],
            self.precise if len(self.precise or ()) == len(coefs) else None,
        )


def _plain(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    is_plain = array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned
    return array if is_plain else array.astype(dtype, "C", casting="same_kind")
