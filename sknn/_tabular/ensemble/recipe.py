"""The networks that each fold trains, and how their training follows the data."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

from sknn._estimators.parameters import to_config
from sknn._tabular.ensemble.interface import Settings
from sknn._training.config import Config


class Stage(NamedTuple):
    """One network of every fold. Its inputs follow what earlier stages relied on."""

    name: str
    activation: str
    epochs: float
    """For a network of up to `USUAL_WEIGHTS`."""
    learning_rate: float
    """On up to `USUAL_ROWS` rows."""
    width: int = 64
    limit: float = 2.5
    """Where scaled numbers level off, in interquartile ranges."""
    most_bins: int = 0
    """For one column."""
    ramp_gain: float = 0.0
    has_residual_means: bool = False
    power: float = 0.8
    """A column's gain is its importance to this power."""
    is_selective: bool = False
    """Whether it leaves out the columns that held-out rows do not vouch for."""
    dropout: float = 0.0
    sparsity: float = 0.1
    """The penalty on each input's weights, in standard errors of their gradient.
    Like dropout, it holds on noisy targets and fades on precise ones."""


# The errors of these differ in kind, which is what makes a blend pay.
SMOOTH = Stage(
    "smooth", "silu", epochs=35, learning_rate=0.014, limit=10.0, sparsity=0.0
)
STEPPED = Stage(
    "stepped",
    "relu",
    epochs=80,
    learning_rate=0.007,
    most_bins=48,
    ramp_gain=0.7,
    has_residual_means=True,
    dropout=0.05,
)
SELECTIVE = Stage(
    "selective",
    "silu",
    epochs=65,
    learning_rate=0.009,
    most_bins=32,
    ramp_gain=0.4,
    power=0.4,
    is_selective=True,
    dropout=0.07,
    sparsity=0.15,
)
WIDE = SELECTIVE._replace(
    name="wide", learning_rate=0.01, width=96, limit=10.0, most_bins=0
)
N_STAGES = 3
# Shared among the numeric columns by importance.
ALL_BINS = 128
# A target is precise if the smooth network leaves less of its variance than this.
PRECISE = 0.1
# Dropout and sparsity set in when this share of the variance is unexplained, and are
# full at ten times that. On cleaner targets they cost more precision than they save.
NOISE_FLOOR = 0.02
USUAL_ROWS, USUAL_WEIGHTS = 2500, 16_000
# Fewer rows than this get more epochs, to make up for their few steps.
FEW_ROWS = 640
# Below this, updates of the weights take most of the time, so layers are narrower.
FULL_WIDTH_ROWS = 2000
BATCHES, SMALLEST_BATCH, LARGEST_BATCH = 40, 24, 160
# A network stops when this share of its epochs has passed without a gain.
PATIENCE = 0.2
# Weights are averaged over about this share of the epochs, which steadies the choice
# of the best one.
AVERAGED_SHARE = 0.1


class Training(NamedTuple):
    config: Config
    sparsity: float = 0.0
    averaged_share: float = 0.0


def next_stage(errors: list[float]) -> Stage:
    """Choose from the shares of variance that the stages so far left unexplained."""
    if len(errors) < 2:
        return STEPPED if errors else SMOOTH
    # Where bins only spoil a precise fit, more of them would be wasted.
    return WIDE if errors[0] < min(errors[1], PRECISE) else SELECTIVE


def noise(unexplained: float) -> float:
    """Rate a target from 0, for precise, to 1."""
    return min(math.log10(max(unexplained / NOISE_FLOOR, 1)), 1)


def training(
    stage: Stage, n_rows: int, n_inputs: int, noise: float, settings: Settings
) -> Training:
    """Return how to train a stage, or the user's own network in its place."""
    parameters = settings.network or _parameters(stage, n_rows, n_inputs, noise)
    epochs = max(round(parameters["max_iter"] * settings.budget), 1)
    # Standardizing would undo the gains that the inputs were given.
    parameters = parameters | {
        "max_iter": epochs,
        "standardize": False,
        "early_stopping": False,
        "warm_start": False,
        "n_threads": 1,
        "device": settings.device,
        "verbose": False,
    }
    if settings.network:
        return Training(to_config(parameters))
    config = to_config(parameters | {"n_iter_no_change": math.ceil(PATIENCE * epochs)})
    return Training(config, stage.sparsity * noise, AVERAGED_SHARE)


def _parameters(
    stage: Stage, n_rows: int, n_inputs: int, noise: float
) -> dict[str, Any]:
    hidden = (stage.width if n_rows >= FULL_WIDTH_ROWS else stage.width * 3 // 4,) * 3
    n_weights = sum(m * n for m, n in pairwise((n_inputs, *hidden)))
    for_rows = min(max(math.sqrt(FEW_ROWS / n_rows), 1), 3)
    # Wide tables cost more an epoch, and overfit sooner.
    for_width = min(max(USUAL_WEIGHTS / n_weights, 0.5), 1)
    # Larger batches have steadier gradients.
    for_batch = min(max((n_rows / USUAL_ROWS) ** 0.4, 1), 1.3)
    batch_size = min(max(n_rows // BATCHES, SMALLEST_BATCH), LARGEST_BATCH, n_rows)
    return {
        "hidden_layer_sizes": hidden,
        "activation": stage.activation,
        "alpha": 0.0,
        "batch_size": batch_size,
        "learning_rate": "cosine",
        "learning_rate_init": stage.learning_rate * for_batch,
        "max_iter": stage.epochs * for_rows * for_width,
        "beta_2": 0.99,
        "dropout": stage.dropout * noise,
        "weight_decay": 0.03,
        "dtype": "float32",
    }
