"""An ensemble's predictions with their slopes, from the CPU backend's stages.

They run in float32, for which training has compiled the kernels already.
"""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from sknn._backends import get_backend
from sknn._backends.interface import Inputs, Network, jacobians
from sknn._explaining.links import Pair, through_link
from sknn._tabular.ensemble.predicting import FoldEnsemble, Stack


def inputs_read(ensemble: FoldEnsemble) -> np.ndarray:
    """Return the inputs of the encoding that the first stack reads, and so on."""
    return np.concatenate([stack.chosen for stack in ensemble.stacks])


class StackSlopes:
    def __init__(self, stack: Stack) -> None:
        sizes = len(stack.chosen), *(coef.shape[2] for coef in stack.coefs)
        self._network = Network.dense(sizes, stack.activations[:-1], np.float32)
        self._predictor = get_backend("cpu").Predictor(self._network, 1)
        layers = zip(stack.intercepts, stack.coefs, strict=True)
        parts = [part.reshape(len(part), -1) for layer in layers for part in layer]
        self._by_fold = np.concatenate(parts, axis=1, dtype=np.float32)

    def of_fold(self, fold: int, inputs: Inputs) -> Pair:
        self._predictor.bind_flat(self._by_fold[fold])
        found = jacobians(self._predictor, self._network, inputs)
        assert found is not None, "encoded inputs are finite"
        return found


class EnsembleSlopes:
    """One thread uses it at a time."""

    def __init__(self, ensemble: FoldEnsemble) -> None:
        self._ensemble, self._stacks = ensemble, list(map(StackSlopes, ensemble.stacks))
        widths = (len(stack.chosen) for stack in ensemble.stacks)
        self._bounds = list(pairwise(accumulate(widths, initial=0)))

    def __call__(self, inputs: np.ndarray) -> Pair:
        """Map the `inputs_read` to (rows, outputs) and (rows, outputs, inputs)."""
        ensemble, narrow = self._ensemble, inputs.astype(np.float32)
        parts = [Inputs(narrow[:, start:stop]) for start, stop in self._bounds]
        link, quantiles = ensemble.link, ensemble.quantiles
        mean: Any = 0
        mean_slopes: Any = 0
        for fold, share in enumerate(ensemble.shares.tolist()):
            stacks = zip(self._stacks, parts, strict=True)
            found = [stack.of_fold(fold, part) for stack, part in stacks]
            outputs, slopes = zip(*found, strict=True)
            summed = np.array(outputs, np.float64).sum(axis=0)
            joined = np.concatenate(slopes, axis=2)
            values, joined = through_link(link, quantiles, summed, joined)
            joined *= share
            joined += mean_slopes
            mean, mean_slopes = mean + share * values, joined
        if link == "logistic":
            return np.hstack([1 - mean, mean]), np.hstack([-mean_slopes, mean_slopes])
        return mean, mean_slopes
