"""The networks that each fold trains, and how their training follows the data."""

import math
from itertools import pairwise
from typing import Any, NamedTuple


class Stage(NamedTuple):
    """One network of a fold. Its inputs are scaled by what the last one relied on."""

    name: str
    activation: str
    epochs: float
    """For a network of `USUAL_WEIGHTS`, on at least `USUAL_ROWS` rows."""
    limit: float
    """Where scaled numbers level off, in interquartile ranges."""
    most_bins: int = 0
    """For one column."""
    ramp_gain: float = 0.0
    has_guided_bins: bool = False
    has_fine_cells: bool = False
    dropout: float = 0.0
    """On noisy targets."""


# The errors of these three differ in kind, which is what makes a blend pay.
STAGES = (
    Stage("smooth", "silu", epochs=30, limit=3.0),
    Stage(
        "stepped",
        "silu",
        50,
        2.0,
        most_bins=32,
        ramp_gain=0.36,
        has_guided_bins=True,
        dropout=0.1,
    ),
    Stage(
        "fine",
        "relu",
        50,
        1.5,
        most_bins=48,
        ramp_gain=0.5,
        has_fine_cells=True,
        dropout=0.1,
    ),
)
USUAL_ROWS, USUAL_WEIGHTS = 1000, 16_000
# Dropout sets in when this share of the variance is unexplained, and is at its full
# rate at ten times that. On cleaner targets it costs more precision than it saves.
NOISE_FLOOR = 0.02
WIDTH = 64
BATCHES = 24


def settings(
    stage: Stage, n_rows: int, n_inputs: int, unexplained: float
) -> dict[str, Any]:
    """Return a network's parameters. `max_iter` is a float for the budget to scale."""
    hidden = (WIDTH,) * 3
    n_weights = sum(m * n for m, n in pairwise((n_inputs, *hidden)))
    # Few rows need more epochs to get their steps, and wide tables overfit sooner.
    for_rows = min(max(math.sqrt(USUAL_ROWS / n_rows), 1), 3)
    for_width = min(max(USUAL_WEIGHTS / n_weights, 0.5), 1)
    noise = min(math.log10(max(unexplained / NOISE_FLOOR, 1)), 1)
    return {
        "hidden_layer_sizes": hidden,
        "activation": stage.activation,
        "alpha": 0.0,
        "batch_size": min(max(n_rows // BATCHES, 16), 256, n_rows),
        "learning_rate": "cosine",
        "learning_rate_init": 0.007,
        "max_iter": stage.epochs * for_rows * for_width,
        "beta_2": 0.99,
        # The late epochs of a cosine schedule are the good ones, so none is cut off.
        "n_iter_no_change": math.inf,
        "dropout": stage.dropout * noise,
        "weight_decay": 0.05,
        "dtype": "float32",
    }
