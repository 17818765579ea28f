"""What becomes of an element of a product: bias, activation, loss, slope or update.

`total` is the element, `row` and `column` say where it is in the whole product, and
`tile` and `slab` are the records that `program` describes. One thread finishes each
element, and writes only what belongs to it.
"""

from typing import Any

from sknn._backends.cuda.device import DeviceArray, device_function
from sknn._backends.cuda.formulas import (
    activation,
    dropout_mask,
    exp,
    log,
    loss,
    update,
)
from sknn._backends.cuda.program import (
    BIAS,
    DELTA,
    LOSS,
    SOFTMAX_LOSS,
    VALUE_AND_SLOPE,
    WEIGHT,
)


@device_function
def _activate(
    memory: DeviceArray, tile: Any, slab: Any, row: int, column: int, total: float
) -> None:
    at = row * tile.n_columns + column
    value, slope = activation(tile.formula, (total + memory[tile.biases + column],))
    if tile.kind == VALUE_AND_SLOPE:
        if slab.dropout > 0:
            place = slab.dropout_seed, slab.step, tile.layer, slab.rows_before + row
            (mask,) = dropout_mask(0, (*place, column, slab.dropout))
            value, slope = value * mask, slope * mask
        memory[tile.slopes + at] = slope
    memory[tile.out + at] = value


@device_function
def _elementwise_loss(
    memory: DeviceArray,
    tile: Any,
    slab: Any,
    row: int,
    column: int,
    total: float,
    share: float,
) -> float:
    output = total + memory[tile.biases + column]
    target = memory[tile.targets + (slab.start + row) * tile.row_width + column]
    first = memory[tile.loss_settings + column]
    second = memory[tile.loss_settings + tile.n_columns + column]
    value, slope = loss(tile.formula, (output, target, first, second))
    memory[tile.slopes + row * tile.n_columns + column] = share * slope
    return share * value


@device_function
def _softmax_loss(
    memory: DeviceArray, tile: Any, slab: Any, row: int, share: float
) -> float:
    n_classes = tile.left_step
    outputs, deltas = tile.left + row * n_classes, tile.slopes + row * n_classes
    label = int(memory[tile.targets + (slab.start + row) * tile.row_width])
    largest = memory[outputs]
    for n in range(1, n_classes):
        if memory[outputs + n] > largest:
            largest = memory[outputs + n]
    total = memory.dtype.type(0)
    for n in range(n_classes):
        (power,) = exp(0, (memory[outputs + n] - largest,))
        memory[deltas + n] = power
        total += power
    scale = share / total
    for n in range(n_classes):
        memory[deltas + n] *= scale
    memory[deltas + label] -= share
    return share * (log(0, (total,))[0] + (largest - memory[outputs + label]))


@device_function
def _learn(
    memory: DeviceArray, tile: Any, slab: Any, row: int, column: int, total: float
) -> float:
    """Add to a parameter's gradient, and update it once the minibatch is complete.

    Returns alpha times the square of the weight that was replaced.
    """
    zero, one = memory.dtype.type(0), memory.dtype.type(1)
    at = tile.out + row * tile.n_columns + column
    first_at = at + tile.n_parameters
    second_at = first_at + tile.n_parameters
    gradient_at = second_at + tile.n_parameters
    if slab.rows_before:
        total += memory[gradient_at]
    if not slab.ends_batch:
        memory[gradient_at] = total
        return zero
    shrink, alpha = (slab.shrink, slab.alpha) if tile.kind == WEIGHT else (one, zero)
    weight = memory[at]
    old = weight, total, memory[first_at], memory[second_at]
    # The rows' shares and `slab.alpha` are already divided by the batch's total.
    step = (
        slab.rate,
        shrink,
        alpha,
        one,
        slab.first_gain,
        slab.second_gain,
        slab.epsilon,
    )
    memory[at], memory[first_at], memory[second_at] = update(tile.formula, old + step)
    return alpha * weight * weight


@device_function
def finish(
    memory: DeviceArray,
    shares: DeviceArray,
    tile: Any,
    slab: Any,
    row: int,
    column: int,
    total: float,
) -> tuple[float, float]:
    """Return the element's part of its minibatch's loss, and of twice its penalty."""
    zero, kind = memory.dtype.type(0), tile.kind
    if kind in (WEIGHT, BIAS):
        return zero, _learn(memory, tile, slab, row, column, total)
    if kind == LOSS:
        share = shares[slab.start + row]
        return _elementwise_loss(memory, tile, slab, row, column, total, share), zero
    if kind == SOFTMAX_LOSS:
        return _softmax_loss(memory, tile, slab, row, shares[slab.start + row]), zero
    if kind == DELTA:
        memory[tile.slopes + row * tile.n_columns + column] *= total
    else:
        _activate(memory, tile, slab, row, column, total)
    return zero, zero
