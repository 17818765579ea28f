"""What a backend offers, in plain NumPy arrays. Padding and devices stay behind it.

Backends trust their arguments: the estimators have checked every shape and index.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap
from typing import Any, NamedTuple, Protocol

import numpy as np

from sknn._formulas.optimizers import Settings

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
"""The dtypes that a network may have."""


class Dense(NamedTuple):
    """A layer that maps rows H to `activation(H @ W + b)`."""

    n_inputs: int
    n_units: int
    activation: str

    @property
    def shape(self) -> tuple[int, int]:
        """Of its parameters: the bias, and then a row of weights for each input."""
        return 1 + self.n_inputs, self.n_units


@dataclass(frozen=True)
class Network:
    """The form of a network, without its parameters."""

    layers: tuple[Dense, ...]
    """The last one's activation is "identity", as the link belongs to the head."""
    dtype: np.dtype

    @classmethod
    def dense(
        cls, sizes: Sequence[int], activation: str | Sequence[str], dtype: Any
    ) -> "Network":
        """Chain dense layers, given one activation for all hidden ones or for each."""
        if isinstance(activation, str):
            activation = [activation] * (len(sizes) - 2)
        layers = zip(sizes[:-1], sizes[1:], (*activation, "identity"), strict=True)
        return cls(tuple(starmap(Dense, layers)), np.dtype(dtype))

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """Inputs, each hidden layer's units, outputs."""
        return self.layers[0].n_inputs, *(layer.n_units for layer in self.layers)

    @cached_property
    def n_parameters(self) -> int:
        return sum(math.prod(layer.shape) for layer in self.layers)

    def split(self, flat: np.ndarray) -> list[np.ndarray]:
        """View flat parameters as a matrix for each layer."""
        matrices, start = [], 0
        for layer in self.layers:
            rows, columns = layer.shape
            matrices.append(flat[start : start + rows * columns].reshape(rows, columns))
            start += rows * columns
        return matrices

    def coefs_and_intercepts(self, flat: np.ndarray) -> tuple[list, list]:
        """View flat parameters as scikit-learn's two lists."""
        coefs, intercepts = [], []
        for layer in self.split(flat):
            coefs.append(layer[1:])
            intercepts.append(layer[0])
        return coefs, intercepts


class Inputs(NamedTuple):
    """Rows that the network sees as `(X - offset) * factor`. None means no change.

    Dense X is an aligned array of any real dtype and strides, perhaps read-only or
    memory-mapped. It is transformed in float64 and only then narrowed.

    Sparse X is CSR, with values in the network's dtype, int32 `indices` and int64
    `indptr`. It has no `factor`, and its offset is small enough to apply implicitly.

    `offset` and `factor` are never edited in place, as a backend may know them by
    their identity.
    """

    X: Any
    offset: np.ndarray | None = None
    factor: np.ndarray | None = None


class Dataset(NamedTuple):
    inputs: Inputs
    targets: np.ndarray
    """(rows, outputs) in C order and the network's dtype. For "log_loss" it is
    (rows, 1) and holds class numbers."""
    weights: np.ndarray | None
    """(rows,) contiguous float64, none negative."""
    loss_setting: np.ndarray | None = None
    """(2, outputs): the settings of the loss, or (outputs,) if it reads only one. None
    stands for ones. Like an offset, it is never edited in place."""


class Plan(NamedTuple):
    """Whatever fixes a trainer's kernels and the sizes of its buffers."""

    network: Network
    loss: str
    optimizer: str
    batch_size: int
    sparse: bool = False
    dropout: bool = False
    n_threads: int | None = None
    bfloat16: bool = False
    """Whether a float32 network's large products may round their factors to that."""


class Epoch(NamedTuple):
    """Means over the minibatches, weighted by their rows. NaN signals divergence."""

    loss: float
    """The weighted mean over rows of the loss summed over outputs."""
    penalty: float
    """alpha / 2 times the squared weights, over the batch's sum of sample weights."""
    step: int
    """The number of updates made so far."""


class Plateau(NamedTuple):
    """A stint ends once `stopping.track_loss` counts more than `patience` epochs.

    The loss that it tracks is `loss / loss_divisor + penalty`.
    """

    best_loss: float = math.inf
    bad_epochs: int = 0
    tol: float = 0.0
    patience: float = math.inf
    loss_divisor: float = 1.0


class StintPlan(NamedTuple):
    """A stint is a run of epochs that needs no decision between them."""

    order: np.ndarray
    shuffler: np.ndarray | None
    """If given, `shuffle_in_place(order, shuffler)` precedes each epoch."""
    n_epochs: int
    plateau: Plateau = Plateau()
    held_out: tuple[Inputs, np.ndarray] | None = None
    """The arguments of `outputs`, to take after each epoch."""


class Stint(NamedTuple):
    """The fields of `Epoch` and the last step. Each sequence has an item an epoch."""

    losses: list[float]
    penalties: list[float]
    step: int
    outputs: np.ndarray
    parameters: np.ndarray
    """These two are empty unless the plan has held-out rows."""


class Trainer(Protocol):
    """Holds a network's state, and trains it. One thread uses it at a time.

    The state is (1 + the optimizer's moments, n_parameters): the parameters and then
    each moment, laid out as `Network.split` reads them. It starts at 0.
    """

    def load(self, state: np.ndarray) -> None:
        """Copy in the state, or only as many of its first rows as are given."""

    def state(self, n_rows: int | None = None) -> np.ndarray:
        """Return a copy of the state, or of its first rows."""

    def save(self, parameters: np.ndarray, moments: np.ndarray) -> bool:
        """Write the state into two C-ordered arrays in the network's dtype.

        They are (n_parameters,) and (the optimizer's moments, n_parameters). If any of
        the state is not finite, write nothing and return False.
        """

    def bind(self, data: Dataset) -> None:
        """Take the data that `train` will use."""

    def train(self, order: np.ndarray, settings: Settings, step: int) -> Epoch:
        """Make one update per minibatch of the rows `order` (contiguous int64).

        `step` updates came before. A batch whose weights are all 0 is skipped and not
        counted; with nothing else, loss and penalty are 0. Ctrl-C gets through.
        """

    def train_stint(
        self, plan: StintPlan, settings: Settings, step: int
    ) -> Stint | None:
        """Train for one or more of the epochs, with the numbers that `train` gives.

        Return None, having done nothing, if one epoch at a time would be as fast.
        """

    def outputs(self, inputs: Inputs, rows: np.ndarray) -> np.ndarray:
        """Return (len(rows), outputs) before the link, without dropout.

        The inputs are sparse if and only if the plan's are.
        """

    def release(self, keeps_data: bool = False) -> None:
        """Stop any threads and let go of the data. `bind` may follow.

        With `keeps_data`, a backend may hold on to it, to bind it again at no cost.
        Its values may change meanwhile.
        """


class Predictor(Protocol):
    """Runs a network forward. One thread uses it at a time."""

    def bind(
        self, coefs: Sequence[np.ndarray], intercepts: Sequence[np.ndarray]
    ) -> None:
        """Take C-ordered weights in the network's dtype. Later edits to them count."""

    def bind_flat(self, parameters: np.ndarray) -> None:
        """As `bind`, from one array that is laid out as `Network.split` reads it."""

    def predict(self, inputs: Inputs, link: str) -> np.ndarray | None:
        """Return (rows, outputs), or None if a dense input is not finite."""

    def hidden(self, inputs: Inputs, layer: int) -> np.ndarray | None:
        """Return (rows, units) of a hidden layer, counted from 0, or None likewise."""

    def input_gradients(
        self,
        inputs: Inputs,
        output_deltas: np.ndarray,
        outputs: np.ndarray | None = None,
    ) -> np.ndarray | None:
        """Return (rows, inputs), or None likewise: each row's vector-Jacobian product.

        It is the gradient of `output_deltas[row] @ outputs[row]` with respect to the
        inputs as the network sees them. The outputs are those before the link. They are
        also written to `outputs`, if that is given, in C order and the network's dtype.
        """


class Backend(Protocol):
    def Trainer(self, plan: Plan) -> Trainer: ...

    def Predictor(self, network: Network, n_threads: int | None) -> Predictor: ...


def jacobians(
    predictor: Predictor, network: Network, inputs: Inputs
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the outputs before the link, and (rows, outputs, inputs) of their slopes.

    None means that a dense input is not finite.
    """
    shape = inputs.X.shape[0], network.sizes[-1]
    outputs, slopes = np.empty(shape, network.dtype), []
    for index in range(shape[1]):
        deltas = np.zeros(shape, network.dtype)
        deltas[:, index] = 1
        if (found := predictor.input_gradients(inputs, deltas, outputs)) is None:
            return None
        slopes.append(found[:, np.newaxis])
    return outputs, slopes[0] if len(slopes) == 1 else np.hstack(slopes)
