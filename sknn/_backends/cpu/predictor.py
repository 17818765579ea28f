"""Prediction, straight from the caller's weight arrays."""

from collections.abc import Callable, Sequence
from itertools import accumulate, chain

import numpy as np

from sknn._backends.cpu.forward import ForwardPass, GradientPass
from sknn._backends.cpu.team import START_UP_CYCLES, Team
from sknn._backends.interface import Inputs, Network
from sknn._compiler.memory import address


class Predictor:
    def __init__(self, network: Network, n_threads: int | None) -> None:
        self._network, self._n_threads = network, n_threads
        self._last = len(network.layers) - 1
        self._forward_passes: dict[bool, ForwardPass] = {}
        self._gradient_passes: dict[bool, GradientPass] = {}
        self._attached: ForwardPass | None = None
        """The pass that is known to point at the bound weights."""
        sizes = [n for a, b, _ in network.layers for n in (b, a * b)]
        starts = accumulate(sizes[:-1], initial=0)
        self._flat_offsets = [start * network.dtype.itemsize for start in starts]

    def bind(
        self, coefs: Sequence[np.ndarray], intercepts: Sequence[np.ndarray]
    ) -> None:
        self._arrays = [*chain(*zip(intercepts, coefs, strict=True))]
        self._base, self._offsets = 0, [*map(address, self._arrays)]
        self._attached = None

    def bind_flat(self, parameters: np.ndarray) -> None:
        self._arrays = [parameters]
        self._base, self._offsets = address(parameters), self._flat_offsets
        self._attached = None

    def predict(self, inputs: Inputs, link: str) -> np.ndarray | None:
        run, n_rows = self._forward_pass(inputs), inputs.X.shape[0]
        if n_rows * run.layout.row_cycles < START_UP_CYCLES:
            results = run.values(inputs, n_rows, self._last, link, None)
            return results if run.source.was_finite() else None
        return _with_team(run, run.values, inputs, n_rows, self._last, link)

    def hidden(self, inputs: Inputs, layer: int) -> np.ndarray | None:
        run, n_rows = self._forward_pass(inputs), inputs.X.shape[0]
        return _with_team(run, run.values, inputs, n_rows, layer, "identity")

    def input_gradients(
        self,
        inputs: Inputs,
        output_deltas: np.ndarray,
        outputs: np.ndarray | None = None,
    ) -> np.ndarray | None:
        network, sparse = self._network, not isinstance(inputs.X, np.ndarray)
        if (run := self._gradient_passes.get(sparse)) is None:
            run = GradientPass(network, sparse, self._n_threads)
            self._gradient_passes[sparse] = run
        flat, *others = self._arrays
        if others:
            flat = np.concatenate(self._arrays, axis=None)
        run.parameters.load(flat[None])
        deltas = np.ascontiguousarray(output_deltas, network.dtype)
        outputs = np.empty_like(deltas) if outputs is None else outputs
        return _with_team(run, run.gradients, inputs, deltas, outputs)

    def _forward_pass(self, inputs: Inputs) -> ForwardPass:
        sparse = not isinstance(inputs.X, np.ndarray)
        if (run := self._forward_passes.get(sparse)) is None:
            run = ForwardPass(self._network, sparse, self._n_threads)
            for layer in run.records:
                layer.weight_stride = layer.weight_width = layer.n_units
            self._forward_passes[sparse] = run
        if run is not self._attached:
            base, offsets = self._base, iter(self._offsets)
            for layer in run.records:
                layer.bias, layer.weights = base + next(offsets), base + next(offsets)
            self._attached = run
        return run


def _with_team(
    run: ForwardPass, method: Callable[..., np.ndarray], *arguments: object
) -> np.ndarray | None:
    """Call a method of a pass with threads, and refuse rows that are not finite."""
    team = Team()
    try:
        results = method(*arguments, team)
    finally:
        team.dismiss(run.job)
    return results if run.source.was_finite() else None
