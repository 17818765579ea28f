"""The CUDA backend.

A minibatch is cut into *slabs* of rows, and the work on a slab into *phases*: each
layer forward, each layer backward, then every update. A phase is a set of independent
*tiles* of matrix products. `program` lists the tiles, and one kernel runs that list
for a whole *chunk* of slabs, with a barrier across the GPU after each phase.
"""

from importlib.util import find_spec

# Without this package, `numba.cuda` would be Numba's own deprecated target.
if find_spec("numba_cuda") is None:
    raise ImportError(
        'device="cuda" needs numba-cuda. Install "sknn[cuda12]" or "sknn[cuda13]", '
        'whichever matches the CUDA version that nvidia-smi shows, or use device="cpu".'
    )

from sknn._backends.cuda.predictor import Predictor
from sknn._backends.cuda.trainer import Trainer

__all__ = ["Predictor", "Trainer"]
