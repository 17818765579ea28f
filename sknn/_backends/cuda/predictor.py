"""Running a network forward on the GPU."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from sknn._backends.cuda import device
from sknn._backends.cuda.program import Program, slab_type
from sknn._backends.cuda.workspace import Workspace, dense_rows, slab_rows_for
from sknn._backends.interface import Inputs, Network
from sknn._formulas.activations import LINKS


def forward(
    network: Network, parameters: np.ndarray, inputs: Inputs, rows: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Return the rows' outputs before the link, and whether every input was finite."""
    program = Program(network, slab_rows_for(network, len(rows)))
    workspace = Workspace(program, chunk_slabs=1)
    workspace.write(0, parameters)
    outputs = np.empty((len(rows), network.sizes[-1]), network.dtype)
    slab, all_finite = np.zeros(1, slab_type(network.dtype)), True
    for start in range(0, len(rows), program.slab_rows):
        part = slice(start, start + program.slab_rows)
        with np.errstate(all="ignore"):
            X = dense_rows(inputs, rows[part]).astype(network.dtype, copy=False)
        all_finite &= bool(np.isfinite(X).all())
        workspace.write(program.staged, X)
        slab["n_rows"] = len(X)
        workspace.run(slab)
        outputs[part] = workspace.read(program.values[-1], (len(X), outputs.shape[1]))
    return outputs, all_finite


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
        parameters = np.concatenate(self._arrays, axis=None)
        rows = np.arange(inputs.X.shape[0])
        outputs, all_finite = forward(self._network, parameters, inputs, rows)
        if not all_finite:
            return None
        # The outputs have come to the host anyway, and the link is one pass over them.
        with np.errstate(all="ignore"):
            if link == "softmax":
                return softmax(outputs, axis=1)
            return LINKS[link](outputs)[0]
