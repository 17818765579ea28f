"""Prediction, straight from the caller's weight arrays."""

from collections.abc import Callable, Sequence

import numpy as np

from sknn._backends.cpu import programs
from sknn._backends.cpu.layout import forward_layout, look_ahead
from sknn._backends.cpu.passes import Pass
from sknn._backends.cpu.records import Head, Layer
from sknn._backends.cpu.team import START_UP_CYCLES, Team
from sknn._backends.interface import Inputs, Network
from sknn._compiler.memory import address


class ForwardPass(Pass):
    """Outputs for some rows, from weights that `attach` points each layer at."""

    def __init__(
        self,
        network: Network,
        is_sparse: bool,
        n_threads: int | None,
        attach: Callable[[Layer], None],
    ) -> None:
        layout = forward_layout(network, is_sparse, n_threads)
        super().__init__(network, is_sparse, layout, is_training=False)
        self.job.batch_size = layout.round_rows
        self.job.look_ahead = look_ahead(network, layout.block_rows)
        self._programs: dict[tuple, tuple[int, int, Head]] = {}
        for layer in self.layers:
            attach(layer)

    def outputs(
        self, inputs: Inputs, n_rows: int, link: str, team: Team | None
    ) -> np.ndarray:
        self.read_from(inputs)
        dtype, is_centred = inputs.X.dtype, self.is_sparse and inputs.offset is not None
        key = dtype, link, is_centred
        if key not in self._programs:
            stages, head = programs.results(self, link)
            per_block = self.program(programs.forward(self, dtype.name) + stages)
            before = self.program(programs.centring(self) if is_centred else [])
            self._programs[key] = before, per_block, head
        self.job.before_batch, self.job.per_block, head = self._programs[key]
        results = np.empty((n_rows, head.n_outputs), self.network.dtype)
        head.results = address(results)
        self.run(n_rows, team)
        return results


class Predictor:
    def __init__(self, network: Network, n_threads: int | None) -> None:
        self._network, self._n_threads = network, n_threads
        self._passes: dict[bool, ForwardPass] = {}

    def bind(
        self, coefs: Sequence[np.ndarray], intercepts: Sequence[np.ndarray]
    ) -> None:
        self._coefs, self._intercepts = list(coefs), list(intercepts)
        for run in self._passes.values():
            for layer in run.layers:
                self._attach(layer)

    def _attach(self, layer: Layer) -> None:
        layer.weights = address(self._coefs[layer.index])
        layer.bias = address(self._intercepts[layer.index])
        layer.weight_stride = layer.weight_width = layer.n_units

    def predict(self, inputs: Inputs, link: str) -> np.ndarray | None:
        n_rows, is_sparse = inputs.X.shape[0], not isinstance(inputs.X, np.ndarray)
        run = self._passes.get(is_sparse)
        if run is None:
            run = ForwardPass(self._network, is_sparse, self._n_threads, self._attach)
            self._passes[is_sparse] = run
        run.source.non_finite = 0
        if n_rows * run.layout.row_cycles < START_UP_CYCLES:
            results = run.outputs(inputs, n_rows, link, None)
        else:
            team = Team()
            try:
                results = run.outputs(inputs, n_rows, link, team)
            finally:
                team.dismiss(run.job)
        return None if run.source.non_finite else results
