"""What `warm_start` and `partial_fit` take over from the model as it stands."""

import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from sknn._estimators.scaling import Scaling, Weights
from sknn._estimators.serving import checked_weights
from sknn._formulas.losses import LOSSES
from sknn._training.run import Memory

# Standardized weights that grow more than this are a worse start than unchanged ones.
GROWTH = 8.0
_SAMPLED_VALUES = 4096


def resumable_weights(
    model: Any, sizes: tuple[int, ...], loss: str
) -> tuple[Weights, np.dtype]:
    """Return the model's weights and their dtype, if they suit this call."""
    weights, network = checked_weights(model)
    link = LOSSES[loss].link
    if network.sizes != sizes:
        problem = (
            f"its layers have sizes {network.sizes}, and X, hidden_layer_sizes and y "
            f"now ask for {sizes}"
        )
    elif getattr(model, "out_activation_", link) != link:
        problem = f"its output activation is {model.out_activation_!r}, not {link!r}"
    else:
        return weights, network.dtype
    raise ValueError(
        f"warm_start and partial_fit cannot continue this model: {problem}. "
        "Call fit with warm_start=False to train a new one."
    )


def keep_predictions(
    weights: Weights, old: Scaling, new: Scaling, out: np.ndarray
) -> None:
    """Write parameters that predict under `new` as `weights` do, where that is sane.

    If X or y has changed units altogether, its side keeps its standardized weights.
    """
    old.unfold(weights, out)
    limit, trial = GROWTH * max(abs(out).max(), 1), np.empty_like(out)
    for scaling in (new, Scaling(*new[:2], *old[2:]), Scaling(*old[:2], *new[2:])):
        scaling.unfold(weights, trial)
        if abs(trial).max() <= limit:
            out[...] = trial
            return


def _sample(array: np.ndarray) -> np.ndarray:
    return array[:: array.size // _SAMPLED_VALUES + 1]


def _digest(arrays: Iterable[np.ndarray], start: int) -> int:
    for array in arrays:
        start = zlib.crc32(np.ascontiguousarray(array).data, start)
    return start


def fingerprint(X: Any, y: np.ndarray, weights: np.ndarray | None, *more: Any) -> int:
    """Digest a problem, so that a warm start knows it again. X is only sampled."""
    sample = _sample(X if isinstance(X, np.ndarray) else X.data)
    sample = sample if sample.dtype.kind == "f" else sample.astype(np.float64)
    arrays = (sample, y) if weights is None else (sample, y, weights)
    return _digest(arrays, zlib.crc32(repr((X.shape, more)).encode()))


def with_weights(fingerprint: int, weights: Weights) -> int:
    """Add a model's weights: once pruned or replaced, they are a new problem too."""
    return _digest(map(_sample, (*weights.coefs, *weights.intercepts)), fingerprint)


def carried_over(memory: Memory, solver: str, is_same_problem: bool) -> Memory:
    """Return a copy to train with. A new problem or solver keeps only the draws."""
    stream = np.array(memory.stream)
    if is_same_problem and memory.solver == solver:
        copy = Memory(*vars(memory).values())
        copy.stream = stream
        return copy
    return Memory(solver, stream, memory.dropout_seed)
