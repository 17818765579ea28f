"""Which scales a call trains under, and the parameters that it starts from."""

from typing import NamedTuple

import numpy as np

from sknn._backends.interface import Network
from sknn._data.rows import Rows
from sknn._model.fitted import FittedNetwork
from sknn._model.heads import Head
from sknn._model.scales import Scales
from sknn._model.scaling import Scaling
from sknn._training.config import Config
from sknn._training.problem import digest, sample

# Standardized weights that grow more than this are a worse start than unchanged ones.
GROWTH = 8.0
# From this learning rate up, a column's weights follow its scale as it widens.
FOLLOWING_RATE = 1e-4


class Start(NamedTuple):
    scales: Scales
    parameters: np.ndarray


def warm_start(
    fitted: FittedNetwork,
    old: Scales,
    config: Config,
    rows: Rows,
    head: Head,
    n_before: int,
) -> Start:
    """Keep the old scales, but for a side whose rows lie mostly outside of them."""
    scales, (X, y, weights) = old.with_target_spread(rows, head), rows
    if old.first_rows is not None:
        scales = Scales.chosen(config.standardize, rows, head)
    else:
        if old.x and old.x.mostly_miss(X, weights):
            scales = scales.with_inputs(rows, head)
        if old.y and old.y.mostly_miss(y, weights):
            scales = scales.with_targets(rows, head)
    if scales.scaling is not old.scaling:
        scales = scales.including(rows, head, n_before)
        return Start(scales, _in_new_units(fitted, old.scaling, scales.scaling))
    scales = scales.including(rows, head, n_before)
    return Start(scales, widened(fitted, old, scales, config))


def _in_new_units(fitted: FittedNetwork, old: Scaling, new: Scaling) -> np.ndarray:
    """Return parameters that predict under `new` as before, where that is sane.

    If X or y has changed units altogether, its side keeps its standardized weights.
    """
    unchanged = fitted.parameters_under(old)
    limit = GROWTH * max(abs(unchanged).max(), 1)
    for x, y in ((new, new), (new, old), (old, new)):
        scaling = Scaling(x.x_offset, x.x_scale, y.y_offset, y.y_scale)
        if abs(trial := fitted.parameters_under(scaling)).max() <= limit:
            return trial
    return unchanged


def widened(
    fitted: FittedNetwork, old: Scales, new: Scales, config: Config
) -> np.ndarray:
    """Return the parameters to go on with after some scales have widened.

    The raw weights of a column such as a clock were fitted on a sliver of its range,
    and are far too large for the rest. Gradients would take very long to mend them, so
    they follow the scale. That is a step of learning: it fades out with the learning
    rate, and with none the predictions stay as they are.
    """
    following = fitted.parameters_under(old.scaling)
    share = min(config.learning_rate_init / FOLLOWING_RATE, 1) ** 2
    if share == 1 or new.scaling is old.scaling:
        return following
    return share * following + (1 - share) * fitted.parameters_under(new.scaling)


def is_same_problem(
    fitted: FittedNetwork | None, stored: int | None, fingerprint: int
) -> bool:
    """Once pruned or replaced, a model's weights are a new problem too."""
    if fitted is None or not fitted.is_edited():
        return stored == fingerprint
    # Format 1 stored raw weights alone, and took them into its fingerprint.
    return stored == digest(map(sample, fitted.checked_weights().arrays), fingerprint)


def silence_constants(parameters: np.ndarray, network: Network, scales: Scales) -> None:
    """Zero the new weights of constant columns, as they could only add noise."""
    layers, x, y = network.split(parameters), scales.x, scales.y
    if x and x.is_standardized:
        is_one = (x.centre == 0) & (x.low == 1)
        layers[0][1:][(x.waking > 0) & ~is_one] = 0
    if y and y.is_standardized:
        layers[-1][...] *= y.waking == 0
