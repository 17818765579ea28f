"""The records that tell the kernel what to do, and where things lie in its memory."""

import math
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from sknn._backends.cuda.formulas import NUMBERS
from sknn._backends.interface import Network
from sknn._formulas.losses import ELEMENTWISE_LOSSES, N_SETTINGS


class Tiling(NamedTuple):
    """A block is `side`² threads, and a thread sums `share`² elements of its tile.

    `width` and `depth` must divide the number of threads, and 4 must divide `depth`.
    """

    side: int
    share: int
    depth: int
    """How many terms of each sum pass through shared memory at a time."""

    @property
    def n_threads(self) -> int:
        return self.side**2

    @property
    def width(self) -> int:
        return self.side * self.share


# Narrow tiles spread a small product over more multiprocessors. Wide ones make twice
# the use of each load, and their float64 form takes 34 of the 48 KiB a block may have.
NARROW, WIDE = Tiling(16, 2, 32), Tiling(16, 4, 32)
# About half the multiprocessors of a large GPU.
ENOUGH_WIDE_TILES = 64

# What becomes of each element of a tile's product. `finishing` has a function for each.
VALUE, VALUE_AND_SLOPE, LOSS, SOFTMAX_LOSS, DELTA, WEIGHT, BIAS = range(7)
SLAB_ROWS = -1
"""Stands for the number of rows in the slab at hand."""

_TILE_FIELDS = (
    "kind",
    "formula",
    "layer",
    # The whole product is (n_rows, depth) by (depth, n_columns).
    "n_rows",
    "n_columns",
    "depth",
    "first_row",
    "first_column",
    # Each factor's place, its step to the next row or column, and to the next term.
    "left",
    "left_step",
    "left_term_step",
    "right",
    "right_step",
    "right_term_step",
    # How far `left` moves for each staged row before the slab. 0 past the inputs.
    "left_drift",
    # The places of the other arrays that the kind reads or writes.
    "out",
    "biases",
    "slopes",
    "loss_settings",
    "targets",
    "row_width",
    "n_parameters",
)
TILE = np.dtype([(name, np.int64) for name in _TILE_FIELDS], align=True)


def slab_type(real: np.dtype) -> np.dtype:
    """One slab: where its rows are, and the numbers of its minibatch's update."""
    whole = ("start", "n_rows", "rows_before", "ends_batch", "step", "dropout_seed")
    reals = ["batch_rows", "rate", "shrink", "alpha", "dropout"]
    reals += ["first_gain", "second_gain", "epsilon"]
    fields = [(name, np.dtype(np.int64)) for name in whole]
    return np.dtype(fields + [(name, real) for name in reals], align=True)


# The parameters, two moments, and the gradient of a minibatch's earlier slabs.
TRAINING_STATE_ROWS = 4


class Program:
    """The tiles that run one slab through a network, in phases.

    A place is an index into one flat array, which begins with the state. Rows are
    staged at its end, each as its inputs and then its targets.
    """

    def __init__(
        self, network: Network, slab_rows: int, n_state_rows: int, n_targets: int
    ) -> None:
        self.network, self.slab_rows = network, slab_rows
        sizes = network.sizes
        self.row_width = sizes[0] + n_targets
        counts = (math.prod(layer.shape) for layer in network.layers)
        self._layers = [0, *accumulate(counts)]

        self.staged = network.n_parameters * n_state_rows
        self.one = self._reserve(1)
        self.loss_settings = self._reserve(N_SETTINGS * sizes[-1])
        self.values = self._reserve_for_layers()
        self.deltas = [0] * len(self.values)
        """Going back, a layer's slopes are overwritten by its deltas."""
        wide_tiles = -(-slab_rows // WIDE.width) * -(-max(sizes[1:]) // WIDE.width)
        self.tiling = WIDE if wide_tiles >= ENOUGH_WIDE_TILES else NARROW

    def _reserve(self, length: int) -> int:
        self.staged += length
        return self.staged - length

    def _reserve_for_layers(self) -> list[int]:
        return [self._reserve(self.slab_rows * n) for n in self.network.sizes[1:]]

    def _set_phases(self, phases: list[np.ndarray]) -> None:
        self.tiles = np.concatenate(phases, dtype=TILE)
        self.phase_bounds = np.array([0, *accumulate(map(len, phases))], np.int64)

    def _activations(self, n_layers: int, kind: int) -> list[np.ndarray]:
        """Return the phases that take a slab through the first `n_layers`."""
        layers = enumerate(self.network.layers[:n_layers])
        return [self.product(n, kind, layer.activation) for n, layer in layers]

    def _way_back(self) -> list[np.ndarray]:
        """Return the phases that carry the last layer's deltas down to the first."""
        return [
            self._back_through(layer, DELTA, slopes=self.deltas[layer - 1])
            for layer in range(len(self.values) - 1, 0, -1)
        ]

    def _inputs_of(self, layer: int) -> tuple[int, int, int]:
        """Return the place of a layer's inputs, their row step and their drift."""
        if layer == 0:
            return self.staged, self.row_width, self.row_width
        return self.values[layer - 1], self.network.sizes[layer], 0

    def product(self, layer: int, kind: int, formula: str) -> np.ndarray:
        """Return the tiles of a layer's product with its inputs."""
        inputs, units = self.network.sizes[layer : layer + 2]
        place, row_step, drift = self._inputs_of(layer)
        return self.cut(
            kind,
            shape=(SLAB_ROWS, units, inputs),
            left=(place, row_step, 1),
            right=(self._layers[layer] + units, 1, units),
            left_drift=drift,
            formula=NUMBERS[formula],
            layer=layer,
            out=self.values[layer],
            biases=self._layers[layer],
            slopes=self.deltas[layer],
        )

    def _back_through(self, layer: int, kind: int, **fields: int) -> np.ndarray:
        """Return the tiles of a layer's deltas times its transposed weights."""
        inputs, units = self.network.sizes[layer : layer + 2]
        return self.cut(
            kind,
            shape=(SLAB_ROWS, inputs, units),
            left=(self.deltas[layer], units, 1),
            right=(self._layers[layer] + units, units, 1),
            **fields,
        )

    def cut(
        self,
        kind: int,
        shape: tuple[int, int, int],
        left: tuple[int, int, int],
        right: tuple[int, int, int],
        **fields: int,
    ) -> np.ndarray:
        """Return the tiles of one product."""
        n_rows = self.slab_rows if shape[0] == SLAB_ROWS else shape[0]
        width = self.tiling.width
        corners = np.mgrid[0:n_rows:width, 0 : shape[1] : width].reshape(2, -1)
        tiles = np.zeros(corners.shape[1], TILE)
        tiles["first_row"], tiles["first_column"] = corners
        tiles[["n_rows", "n_columns", "depth"]] = shape
        tiles[["left", "left_step", "left_term_step"]] = left
        tiles[["right", "right_step", "right_term_step"]] = right
        fields.update(
            kind=kind,
            loss_settings=self.loss_settings,
            targets=self.staged + self.network.sizes[0],
            row_width=self.row_width,
            n_parameters=self.network.n_parameters,
        )
        for name, value in fields.items():
            tiles[name] = value
        return tiles


class ForwardProgram(Program):
    """Leaves the values of the first `n_layers`."""

    def __init__(self, network: Network, slab_rows: int, n_layers: int) -> None:
        super().__init__(network, slab_rows, n_state_rows=1, n_targets=0)
        self._set_phases(self._activations(n_layers, VALUE))


class GradientProgram(Program):
    """Takes deltas that the host has written for the last layer back to the inputs."""

    def __init__(self, network: Network, slab_rows: int) -> None:
        super().__init__(network, slab_rows, n_state_rows=1, n_targets=0)
        n_inputs, last = network.sizes[0], len(network.layers) - 1
        self.deltas, self.zeros = self._reserve_for_layers(), self._reserve(n_inputs)
        self.gradients = self._reserve(slab_rows * n_inputs)
        plain = {"formula": NUMBERS["identity"], "biases": self.zeros}
        self._set_phases(
            [
                *self._activations(last, VALUE_AND_SLOPE),
                self.product(last, VALUE, "identity"),
                *self._way_back(),
                self._back_through(0, VALUE, out=self.gradients, **plain),
            ]
        )


class ElementwiseHead:
    """A loss that treats each output by itself, and so ends the last product."""

    def n_targets(self, network: Network) -> int:
        return network.sizes[-1]

    def phases(self, program: Program, last: int, loss: str) -> list[np.ndarray]:
        return [program.product(last, LOSS, loss)]


class SoftmaxHead(ElementwiseHead):
    """The cross-entropy of a whole row of outputs, whose target is a class number."""

    def n_targets(self, network: Network) -> int:
        return 1

    def phases(self, program: Program, last: int, loss: str) -> list[np.ndarray]:
        # An empty product with one column gives each thread a whole row.
        row_by_row = program.cut(
            SOFTMAX_LOSS,
            shape=(SLAB_ROWS, 1, 0),
            left=(program.values[last], program.network.sizes[-1], 1),
            right=(0, 0, 0),
            slopes=program.deltas[last],
        )
        return [program.product(last, VALUE, "identity"), row_by_row]


HEAD_OF_LOSS = dict.fromkeys(ELEMENTWISE_LOSSES, ElementwiseHead()) | {
    "log_loss": SoftmaxHead()
}


class TrainingProgram(Program):
    def __init__(
        self, network: Network, slab_rows: int, loss: str, optimizer: str
    ) -> None:
        n_targets = HEAD_OF_LOSS[loss].n_targets(network)
        super().__init__(network, slab_rows, TRAINING_STATE_ROWS, n_targets)
        self.deltas = self._reserve_for_layers()
        self._set_phases(self._training(loss, optimizer))

    def _training(self, loss: str, optimizer: str) -> list[np.ndarray]:
        *_, last = layers = range(len(self.values))
        return [
            *self._activations(last, VALUE_AND_SLOPE),
            *HEAD_OF_LOSS[loss].phases(self, last, loss),
            *self._way_back(),
            # No weight changes until every delta has been worked out from the old ones.
            np.concatenate([self._update(layer, optimizer) for layer in layers]),
        ]

    def _update(self, layer: int, optimizer: str) -> np.ndarray:
        inputs, units = self.network.sizes[layer : layer + 2]
        place, row_step, drift = self._inputs_of(layer)
        deltas, formula = (self.deltas[layer], 1, units), NUMBERS[optimizer]
        weights = self.cut(
            WEIGHT,
            shape=(inputs, units, SLAB_ROWS),
            left=(place, 1, row_step),
            right=deltas,
            left_drift=drift,
            formula=formula,
            out=self._layers[layer] + units,
        )
        biases = self.cut(
            BIAS,
            shape=(1, units, SLAB_ROWS),
            left=(self.one, 0, 0),
            right=deltas,
            formula=formula,
            out=self._layers[layer],
        )
        return np.concatenate([weights, biases])
