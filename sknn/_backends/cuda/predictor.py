"""Running a network forward on the GPU."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from sknn._backends.cuda import device
from sknn._backends.cuda.rows import dense_rows
from sknn._backends.cuda.workspace import ForwardWorkspace
from sknn._backends.interface import Inputs, Network
from sknn._formulas.activations import LINKS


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

    def predict(self, inputs: Inputs, link: str) -> np.ndarray | None:
        network, n_rows = self._network, inputs.X.shape[0]
        workspace = ForwardWorkspace(network, n_rows)
        workspace.write(0, np.concatenate(self._arrays, axis=None))
        outputs = np.empty((n_rows, network.sizes[-1]), network.dtype)
        for chunk in workspace.chunks(n_rows):
            X = dense_rows(inputs, chunk, network.dtype)
            if not np.isfinite(X).all():
                return None
            workspace.stage(X)
            outputs[chunk] = workspace.outputs(len(X))
        # The outputs have come to the host anyway, and the link is one pass over them.
        with np.errstate(all="ignore"):
            if link == "softmax":
                return softmax(outputs, axis=1)
            return LINKS[link](outputs)[0]
