"""Which stages a network needs, and in what order."""

from sknn._backends.cpu.kernels import activation, dense, loss, rows, single, sparse
from sknn._backends.cpu.kernels.product import PANEL_DEPTH
from sknn._backends.cpu.passes import Pass
from sknn._backends.cpu.records import Head, Layer, Stage
from sknn._formulas.activations import ACTIVATIONS
from sknn._formulas.losses import LOSSES


def _fused_activation(run: Pass, layer: Layer) -> str | None:
    """Name the activation that a hidden layer's product applies itself, if any."""
    name = run.network.layers[layer.index].activation
    is_dense = layer.index > 0 or not run.is_sparse
    return name if ACTIVATIONS[name].piecewise_linear and is_dense else None


def _slope_source(run: Pass, layer: Layer) -> str:
    """Name the activation if its slopes follow from its values, or else `STORED`."""
    name = run.network.layers[layer.index].activation
    return name if ACTIVATIONS[name].slope_of_value else dense.STORED


def centring(run: Pass) -> list[Stage]:
    return [run.stage(sparse.centre_bias, run.layers[0])]


def forward(run: Pass, source_dtype: str, dropout: bool = False) -> list[Stage]:
    stages = [] if run.is_sparse else [run.stage(rows.gather, run.source, source_dtype)]
    for layer in run.layers:
        is_hidden = layer is not run.layers[-1]
        fused = _fused_activation(run, layer) if is_hidden else "identity"
        if run.is_sparse and layer.index == 0:
            stages.append(run.stage(sparse.sparse_forward, layer))
        elif run.is_single and not is_hidden:
            stages.append(run.stage(single.single_forward, layer))
        else:
            stages.append(run.stage(dense.forward, layer, fused or "identity"))
        if not fused:
            stores = run.is_training and _slope_source(run, layer) == dense.STORED
            variant = run.network.layers[layer.index].activation, stores
            stages.append(run.stage(activation.activate, layer, *variant))
        if dropout and is_hidden:
            stages.append(run.stage(activation.drop, layer, _slope_source(run, layer)))
    return stages


def _prepare_softmax(run: Pass) -> Stage:
    head = run.head
    head.targets, head.losses, head.loss_stride = run.buffer(1), run.buffer(1), 1
    head.deltas = head.deltas or run.buffer(head.stride)
    return run.stage(loss.softmax, head)


def results(run: Pass, link: str) -> tuple[list[Stage], Head]:
    """Return the stages after `forward`, and the head to give `results` to."""
    head, stages = Head.from_buffer_copy(run.head), []
    if link == "softmax":
        stages.append(_prepare_softmax(run))
        head.outputs = run.head.deltas
    elif link != "identity":
        stages.append(run.stage(activation.activate, run.layers[-1], link, False))
    return [*stages, run.stage(rows.emit, head)], head


def losses(run: Pass, name: str) -> list[Stage]:
    head = run.head
    head.deltas = run.layers[-1].deltas = run.buffer(head.stride)
    if LOSSES[name].formula is None:
        return [_prepare_softmax(run), run.stage(loss.cross_entropy, head)]
    head.targets, head.weights, head.losses = (
        run.buffer(head.stride) for _ in range(3)
    )
    head.loss_stride = head.stride
    return [
        run.stage(rows.gather_targets, head),
        run.stage(loss.elementwise_loss, head, name),
    ]


def _prepare_input_deltas(run: Pass, layer: Layer, dropout: bool) -> str:
    """Give a layer somewhere to write them, and name what makes their slopes."""
    below = run.layers[layer.index - 1]
    source = dense.STORED if dropout else _slope_source(run, below)
    below.slopes = run.buffer(below.stride) if source == dense.STORED else below.outputs
    # Once its gradient is taken, a layer's inputs can make way for their deltas,
    # which halves what the cache holds. Partial sums must not overwrite slopes.
    reuses = not run.layout.is_pooled and layer.n_units <= PANEL_DEPTH
    below.deltas = below.outputs if reuses else run.buffer(below.stride)
    layer.input_slopes, layer.input_deltas = below.slopes, below.deltas
    return source


def backward(run: Pass, dropout: bool) -> tuple[list[Stage], list[Stage]]:
    """Return the stages for each block, and those that wait for a full pool."""
    per_block: list[Stage] = []
    is_pooled = run.layout.is_pooled
    gradients = [] if is_pooled else per_block
    gradients.append(run.stage(loss.sum_losses, run.head))
    for layer in reversed(run.layers):
        slopes = _prepare_input_deltas(run, layer, dropout) if layer.index else None
        if run.is_single and layer is run.layers[-1]:
            per_block.append(
                run.stage(single.single_backward, layer, slopes, not is_pooled)
            )
            if is_pooled:
                gradients.append(run.stage(single.single_backward, layer, None, True))
            continue
        is_sparse = run.is_sparse and layer.index == 0
        gradients.append(
            run.stage(sparse.sparse_gradient if is_sparse else dense.gradient, layer)
        )
        if slopes:
            per_block.append(run.stage(dense.backward, layer, slopes))
    return per_block, gradients if is_pooled else []
