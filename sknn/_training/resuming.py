"""Which scales a call trains under, and the parameters that it starts from."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sknn._backends.interface import Network
from sknn._model.fitted import FittedNetwork
from sknn._model.scales import Scales
from sknn._model.scaling import Scaling
from sknn._training.config import Config
from sknn._training.problem import Problem, digest, sample
from sknn._training.run import Memory

# Standardized weights that grow more than this are a worse start than unchanged ones.
GROWTH = 8.0
# From this learning rate up, a column's weights follow its scale as it widens.
FOLLOWING_RATE = 1e-4


class Start(NamedTuple):
    scales: Scales
    parameters: np.ndarray


def warm_start(
    fitted: FittedNetwork, old: Scales, config: Config, problem: Problem, memory: Memory
) -> Start:
    """Keep the old scales, but for a side whose rows lie mostly outside of them."""
    rows, head, _ = problem
    scales = old.with_target_spread(rows, head)
    if old.first_rows is not None:
        scales = Scales.chosen(config.standardize, rows, head)
    else:
        if old.x and old.x.mostly_miss(rows.X, rows.weights):
            scales = scales.with_inputs(rows, head)
        if old.y and old.y.mostly_miss(rows.y, rows.weights):
            scales = scales.with_targets(rows, head)
    is_afresh, n_before = scales.scaling is not old.scaling, memory.n_counted
    # A loop of warm starts shows the same rows again, which must not add up to a drift.
    scales = scales.at_row(n_before).including(rows, head, n_before)
    if is_afresh:
        parameters = _in_new_units(fitted, old.scaling, scales.scaling)
    else:
        parameters = widened(fitted, old, scales, memory.learning_rate(config))
    return Start(scales.at_row(rows.n_counted), parameters)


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


def widened(fitted: FittedNetwork, old: Scales, new: Scales, rate: float) -> np.ndarray:
    """Return the parameters to go on with after some scales have widened.

    The raw weights of a column such as a clock were fitted on a sliver of its range,
    and are far too large for the rest. Gradients would take very long to mend them, so
    they follow the scale. That is a step of learning: it fades out with the learning
    rate, and with none the predictions stay as they are.
    """
    if new.scaling is old.scaling:
        return fitted.parameters_under(old.scaling)
    scaling = old.scaling
    if old.x and new.x and (new.x.centre != old.x.centre)[old.x.waking > 0].any():
        # The weight of a constant column has served as a bias, which must stay.
        centre = np.where(old.x.waking, new.x.centre, old.x.centre)
        scaling = replace(scaling, x_offset=centre, x_scale=old.x.spread)
    following = fitted.parameters_under(scaling)
    if (share := min(rate / FOLLOWING_RATE, 1) ** 2) == 1:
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
