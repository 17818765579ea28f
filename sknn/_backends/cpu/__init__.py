"""The CPU backend.

Python plans a pass over the data once, as short lists of compiled stages, and a
compiled driver then runs those lists for minibatch after minibatch. Each stage is
compiled on first use, so an option that is off costs neither run nor compile time.
"""

from sknn._backends.cpu.predictor import Predictor
from sknn._backends.cpu.trainer import Trainer

__all__ = ["Predictor", "Trainer"]
