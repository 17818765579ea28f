"""The tables that tell the kernel what to do, and where things lie in its memory."""

from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from sknn._backends.cuda.formulas import NUMBERS
from sknn._backends.interface import Network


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

    With a loss and an optimizer it trains; otherwise it only runs forward. A place is
    an index into one flat array, which begins with the state. Rows are staged there
    too, each as its inputs and then its targets.
    """

    def __init__(
        self, network: Network, slab_rows: int, loss: str = "", optimizer: str = ""
    ) -> None:
        self.network, self.slab_rows = network, slab_rows
        sizes = network.sizes
        self.row_width = sizes[0] + n_targets(network, loss)
        weights = [(inputs + 1) * units for inputs, units in pairwise(sizes)]
        self._layers = [0, *accumulate(weights)]

        self._end = network.n_parameters * (TRAINING_STATE_ROWS if loss else 1)
        self.one, self.loss_settings = self._reserve(1), self._reserve(sizes[-1])
        self.values = [self._reserve(slab_rows * units) for units in sizes[1:]]
        # Going back, a layer's slopes are overwritten by its deltas.
        self._deltas = [self._reserve(slab_rows * n) for n in sizes[1:] if loss]
        self.staged = self._end

        wide_tiles = -(-slab_rows // WIDE.width) * -(-max(sizes[1:]) // WIDE.width)
        self.tiling = WIDE if wide_tiles >= ENOUGH_WIDE_TILES else NARROW
        phases = self._training(loss, optimizer) if loss else self._prediction()
        self.tiles = np.concatenate(phases, dtype=TILE)
        self.phase_bounds = np.array([0, *accumulate(map(len, phases))], np.int64)

    def _reserve(self, length: int) -> int:
        self._end += length
        return self._end - length

    def _prediction(self) -> list[np.ndarray]:
        *hidden, last = range(len(self.values))
        phases = [
            self._forward(n, VALUE, self.network.layers[n].activation) for n in hidden
        ]
        return [*phases, self._forward(last, VALUE, "identity")]

    def _training(self, loss: str, optimizer: str) -> list[np.ndarray]:
        *hidden, last = layers = range(len(self.values))
        phases = [
            self._forward(n, VALUE_AND_SLOPE, self.network.layers[n].activation)
            for n in hidden
        ]
        if loss == "log_loss":
            phases += [self._forward(last, VALUE, "identity"), self._softmax(last)]
        else:
            phases += [self._forward(last, LOSS, loss)]
        phases += [self._backward(layer) for layer in reversed(hidden)]
        # No weight changes until every delta has been worked out from the old ones.
        return [*phases, np.concatenate([self._update(n, optimizer) for n in layers])]

    def _inputs_of(self, layer: int) -> tuple[int, int, int]:
        """Return the place of a layer's inputs, their row step and their drift."""
        if layer == 0:
            return self.staged, self.row_width, self.row_width
        return self.values[layer - 1], self.network.sizes[layer], 0

    def _forward(self, layer: int, kind: int, formula: str) -> np.ndarray:
        inputs, units = self.network.sizes[layer : layer + 2]
        place, row_step, drift = self._inputs_of(layer)
        return self._cut(
            kind,
            shape=(SLAB_ROWS, units, inputs),
            left=(place, row_step, 1),
            right=(self._layers[layer] + units, 1, units),
            left_drift=drift,
            formula=NUMBERS[formula],
            layer=layer,
            out=self.values[layer],
            biases=self._layers[layer],
            slopes=self._deltas[layer] if self._deltas else 0,
        )

    def _softmax(self, layer: int) -> np.ndarray:
        """An empty product with one column, so that a thread gets a whole row."""
        return self._cut(
            SOFTMAX_LOSS,
            shape=(SLAB_ROWS, 1, 0),
            left=(self.values[layer], self.network.sizes[-1], 1),
            right=(0, 0, 0),
            slopes=self._deltas[layer],
        )

    def _backward(self, layer: int) -> np.ndarray:
        units, next_units = self.network.sizes[layer + 1 : layer + 3]
        return self._cut(
            DELTA,
            shape=(SLAB_ROWS, units, next_units),
            left=(self._deltas[layer + 1], next_units, 1),
            right=(self._layers[layer + 1] + next_units, next_units, 1),
            slopes=self._deltas[layer],
        )

    def _update(self, layer: int, optimizer: str) -> np.ndarray:
        inputs, units = self.network.sizes[layer : layer + 2]
        place, row_step, drift = self._inputs_of(layer)
        deltas, formula = (self._deltas[layer], 1, units), NUMBERS[optimizer]
        weights = self._cut(
            WEIGHT,
            shape=(inputs, units, SLAB_ROWS),
            left=(place, 1, row_step),
            right=deltas,
            left_drift=drift,
            formula=formula,
            out=self._layers[layer] + units,
        )
        biases = self._cut(
            BIAS,
            shape=(1, units, SLAB_ROWS),
            left=(self.one, 0, 0),
            right=deltas,
            formula=formula,
            out=self._layers[layer],
        )
        return np.concatenate([weights, biases])

    def _cut(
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


def n_targets(network: Network, loss: str) -> int:
    return {"": 0, "log_loss": 1}.get(loss, network.sizes[-1])
