"""Running a network forward on the GPU, and back to its inputs."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.special import softmax

from sknn._backends.cuda import device
from sknn._backends.cuda.program import ForwardProgram, GradientProgram, Program
from sknn._backends.cuda.staging import dense_rows
from sknn._backends.cuda.workspace import Workspace, chunks, slab_rows_for
from sknn._backends.interface import Inputs, Network
from sknn._formulas.activations import LINKS

# The outputs have come to the host anyway, and a link is one pass over them.
_HOST_LINKS = {
    name: lambda outputs, formula=formula: formula(outputs)[0]
    for name, formula in LINKS.items()
} | {"softmax": partial(softmax, axis=1)}


class Predictor:
    """Holds no GPU memory between calls, so sends the weights as they are each time."""

    def __init__(self, network: Network, n_threads: int | None) -> None:
        device.require_gpu()
        self._network = network

    def bind(
        self, coefs: Sequence[np.ndarray], intercepts: Sequence[np.ndarray]
    ) -> None:
        layers = zip(intercepts, coefs, strict=True)
        self._arrays = [array for layer in layers for array in layer]

    def bind_flat(self, parameters: np.ndarray) -> None:
        self._arrays = [parameters]

    def predict(self, inputs: Inputs, link: str) -> np.ndarray | None:
        outputs = self.hidden(inputs, len(self._network.layers) - 1)
        with np.errstate(all="ignore"):
            return None if outputs is None else _HOST_LINKS[link](outputs)

    def hidden(self, inputs: Inputs, layer: int) -> np.ndarray | None:
        network, n_rows = self._network, inputs.X.shape[0]
        slab_rows = slab_rows_for(network, n_rows)
        workspace = self._workspace(ForwardProgram(network, slab_rows, layer + 1))
        values = np.empty((n_rows, network.layers[layer].n_units), network.dtype)
        for chunk in chunks(n_rows, slab_rows):
            if not _run(workspace, inputs, chunk):
                return None
            values[chunk] = workspace.values(layer, len(values[chunk]))
        return values

    def input_gradients(
        self,
        inputs: Inputs,
        output_deltas: np.ndarray,
        outputs: np.ndarray | None = None,
    ) -> np.ndarray | None:
        network, n_rows = self._network, inputs.X.shape[0]
        program = GradientProgram(network, slab_rows_for(network, n_rows))
        workspace = self._workspace(program)
        workspace.write(program.zeros, np.zeros(network.sizes[0]))
        gradients = np.empty(inputs.X.shape, network.dtype)
        for chunk in chunks(n_rows, program.slab_rows):
            workspace.write(program.deltas[-1], output_deltas[chunk])
            if not _run(workspace, inputs, chunk):
                return None
            gradients[chunk] = workspace.read(program.gradients, gradients[chunk].shape)
            if outputs is not None:
                outputs[chunk] = workspace.values(-1, len(outputs[chunk]))
        return gradients

    def _workspace(self, program: Program) -> Workspace:
        workspace = Workspace(program)
        workspace.write(0, np.concatenate(self._arrays, axis=None))
        return workspace


def _run(workspace: Workspace, inputs: Inputs, chunk: slice) -> bool:
    """Run the program on some rows, unless they are not finite."""
    X = dense_rows(inputs, chunk, workspace.dtype)
    if not np.isfinite(X).all():
        return False
    workspace.stage(X)
    workspace.run_once(len(X))
    return True
