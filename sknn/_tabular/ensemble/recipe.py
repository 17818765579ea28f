"""The networks that each fold trains, and how their training follows the data."""

import math
from itertools import pairwise
from typing import Any, NamedTuple


class Stage(NamedTuple):
    """One network of a fold. Its inputs are scaled by what the last one relied on."""

    activation: str
    epochs: float
    """For a network of up to `USUAL_WEIGHTS`."""
    learning_rate: float
    """On `USUAL_ROWS` rows."""
    limit: float
    """Where scaled numbers level off, in interquartile ranges."""
    width: int = 64
    most_bins: int = 0
    """For one column."""
    ramp_gain: float = 0.0
    has_guided_bins: bool = False
    has_fine_cells: bool = False
    dropout: float = 0.0
    """On noisy targets."""


# The errors of these differ in kind, which is what makes a blend pay.
SMOOTH = Stage("silu", epochs=30, learning_rate=0.016, limit=10.0)
STEPPED = Stage(
    "silu",
    epochs=50,
    learning_rate=0.012,
    limit=2.0,
    most_bins=32,
    ramp_gain=0.36,
    has_guided_bins=True,
    dropout=0.07,
)
FINE = Stage(
    "relu",
    epochs=45,
    learning_rate=0.01,
    limit=1.5,
    most_bins=48,
    ramp_gain=0.5,
    has_fine_cells=True,
    dropout=0.1,
)
WIDE = Stage("silu", epochs=50, learning_rate=0.01, limit=6.0, width=96)
STAGE_NAMES = "smooth", "stepped", "final"
# A target is precise if the smooth network leaves less of its variance than this.
PRECISE = 0.005
# Dropout sets in when this share of the variance is unexplained, and is at its full
# rate at ten times that. On cleaner targets it costs more precision than it saves.
NOISE_FLOOR = 0.02
USUAL_ROWS, USUAL_WEIGHTS = 2500, 16_000
# Fewer rows than this get more epochs, to make up for their few steps.
FEW_ROWS = 640
# Below this, updates of the weights take most of the time, so layers are narrower.
FULL_WIDTH_ROWS = 2000
BATCHES, SMALLEST_BATCH, LARGEST_BATCH = 40, 24, 160


def next_stage(errors: list[float]) -> Stage:
    """Choose from the shares of variance that the stages so far left unexplained."""
    if len(errors) < 2:
        return STEPPED if errors else SMOOTH
    # Where bins only spoil a precise fit, finer ones would be wasted.
    return WIDE if errors[0] < min(errors[1], PRECISE) else FINE


def settings(
    stage: Stage, n_rows: int, n_inputs: int, unexplained: float
) -> dict[str, Any]:
    """Return a network's parameters. `max_iter` is a float for the budget to scale."""
    hidden = (stage.width if n_rows >= FULL_WIDTH_ROWS else stage.width * 3 // 4,) * 3
    n_weights = sum(m * n for m, n in pairwise((n_inputs, *hidden)))
    for_rows = min(max(math.sqrt(FEW_ROWS / n_rows), 1), 3)
    # Wide tables cost more an epoch, and overfit sooner.
    for_width = min(max(USUAL_WEIGHTS / n_weights, 0.5), 1)
    # Larger batches have steadier gradients.
    for_batch = min(max((n_rows / USUAL_ROWS) ** 0.4, 0.6), 1.3)
    noise = min(math.log10(max(unexplained / NOISE_FLOOR, 1)), 1)
    return {
        "hidden_layer_sizes": hidden,
        "activation": stage.activation,
        "alpha": 0.0,
        "batch_size": min(
            max(n_rows // BATCHES, SMALLEST_BATCH), LARGEST_BATCH, n_rows
        ),
        "learning_rate": "cosine",
        "learning_rate_init": stage.learning_rate * for_batch,
        "max_iter": stage.epochs * for_rows * for_width,
        "beta_2": 0.99,
        # The late epochs of a cosine schedule are the good ones, so none is cut off.
        "n_iter_no_change": math.inf,
        "dropout": stage.dropout * noise,
        "weight_decay": 0.05,
        "dtype": "float32",
    }
