"""The trained ensemble: one encoding, and each stage's networks as stacked arrays.

Predicting is plain NumPy on whole arrays, so that the ONNX export can trace it. It is
in float64, so that a row's result hardly depends on the rows beside it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from sknn._formulas.activations import ACTIVATIONS
from sknn._tabular.features.encoding import Encoding
from sknn._tabular.reading import Table

# Keeps a log link finite, far beyond any target of about unit size.
LARGEST_LOG = 100.0


def _silu(u: np.ndarray) -> np.ndarray:
    half = 0.5 * u
    return half + half * np.tanh(half)


# The formulas also give slopes, which would double the time of the recipe's own layers.
_VALUES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    name: lambda u, formula=activation.formula: formula(u)[0]  # type: ignore[misc]
    for name, activation in ACTIVATIONS.items()
} | {"identity": lambda u: u, "relu": lambda u: np.maximum(u, 0.0), "silu": _silu}


class Stack(NamedTuple):
    """One stage's network in every fold. Gains and the blend are in its weights."""

    chosen: np.ndarray
    """Which inputs of the encoding it reads."""
    coefs: list[np.ndarray]
    """(folds, inputs, units) for each layer."""
    intercepts: list[np.ndarray]
    """(folds, 1, units) for each layer."""
    activations: list[str]
    """The last is "identity"."""

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        """Return (folds, rows, outputs), before the link."""
        values = inputs[:, self.chosen]
        for coef, intercept, name in zip(*self[1:], strict=True):
            values = _VALUES[name](values @ coef + intercept)
        return values

    def astype(self, dtype: Any) -> Self:
        """Convert the coefs. The intercepts hold offsets, and stay in float64."""
        return self._replace(coefs=[coef.astype(dtype) for coef in self.coefs])


def apply_link(outputs: np.ndarray, link: str, quantiles: tuple) -> np.ndarray:
    """Return targets, or a probability for every class, along the last axis."""
    if link == "logistic":
        outputs = outputs * np.array([0.0, 1.0])
    if link in ("logistic", "softmax"):
        odds = np.exp(outputs - outputs.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)
    if len(quantiles) > 1:
        # Sorting keeps quantiles from crossing, and can only lower their loss.
        return np.sort(outputs, axis=-1)[..., np.argsort(np.argsort(quantiles))]
    return np.exp(np.minimum(outputs, LARGEST_LOG)) if link == "exp" else outputs


class FoldEnsemble(NamedTuple):
    """The `Ensemble` that `train_ensemble` makes. A fold adds up its stages."""

    encoding: Encoding
    stacks: list[Stack]
    shares: np.ndarray
    link: str
    quantiles: tuple[float, ...]

    def predict(self, table: Table) -> np.ndarray:
        return self.predict_inputs(self.encoding.encode(table))

    def predict_inputs(self, inputs: np.ndarray) -> np.ndarray:
        return (self.shares[:, None, None] * self._by_fold(inputs)).sum(axis=0)

    def predict_folds(self, table: Table) -> np.ndarray:
        return self._by_fold(self.encoding.encode(table))

    def _by_fold(self, inputs: np.ndarray) -> np.ndarray:
        first, *others = (stack.outputs(inputs) for stack in self.stacks)
        return apply_link(sum(others, first), self.link, self.quantiles)

    def state(self) -> dict[str, Any]:
        return self._asdict() | {
            "encoding": self.encoding.state(),
            "stacks": [stack.astype(np.float32)._asdict() for stack in self.stacks],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(**state)._replace(
            encoding=Encoding.from_state(state["encoding"]),
            stacks=[Stack(**stack).astype(np.float64) for stack in state["stacks"]],
        )
