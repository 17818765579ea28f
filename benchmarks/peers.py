"""One fit, written as an expert would write it for each library.

All start from the same weights and visit the same minibatches, so their final errors
agree. Libraries are imported on use, which keeps each out of the others' processes.
"""

from contextlib import nullcontext
from importlib.util import find_spec
from itertools import pairwise

import numpy as np

SKNN, SKLEARN = "sknn", "scikit-learn"
TORCH, AUTOCAST, JAX, ONNX = "PyTorch", "PyTorch autocast", "JAX", "ONNX Runtime"
MODULES = {
    SKNN: ["sknn"],
    SKLEARN: ["sklearn"],
    TORCH: ["torch"],
    AUTOCAST: ["torch"],
    JAX: ["jax", "optax"],
    ONNX: ["onnxruntime", "skl2onnx"],
}
ALPHA, LEARNING_RATE = 1e-4, 1e-3  # scikit-learn's defaults


def is_installed(contender):
    return all(find_spec(module) for module in MODULES[contender])


def make_estimator(contender, workload, device="cpu"):
    """Return an unfitted estimator of sknn or scikit-learn."""
    if contender == SKNN:
        from sknn import MLPClassifierXW, MLPRegressorXW

        kind = MLPClassifierXW if workload.classes else MLPRegressorXW
        return kind(**workload.parameters, device=device)
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    kind = MLPClassifier if workload.classes else MLPRegressor
    parameters = workload.parameters
    # Where sknn has a choice that scikit-learn lacks, that runs with its default.
    for name in ("dtype", "standardize"):
        parameters.pop(name, None)
    if parameters.get("loss") == "huber":
        del parameters["loss"]
    return kind(**parameters)


def make_fit(contender, workload, device="cpu"):
    """Return `fit(X, y)`, which trains a new model and returns its `predict(X)`.

    Both take host arrays and return once the device is done. The first call may
    compile. PyTorch and JAX do dense regression only.
    """
    if contender in (TORCH, AUTOCAST):
        return _torch_fit(workload, device, autocasts=contender == AUTOCAST)
    if contender == JAX:
        return _jax_fit(workload, device)

    def fit(X, y):
        model = make_estimator(contender, workload, device).fit(X, y)
        if model.n_iter_ != workload.epochs:
            raise RuntimeError(f"{contender} stopped after {model.n_iter_} epochs")
        return model.predict

    return fit


def onnx_predict(model, X):
    """Return ONNX Runtime's `predict(X)` for a fitted scikit-learn model."""
    import joblib
    import onnxruntime
    from skl2onnx import to_onnx

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = joblib.cpu_count()  # its default ignores affinity
    session = onnxruntime.InferenceSession(
        to_onnx(model, X[:1]).SerializeToString(), options, ["CPUExecutionProvider"]
    )
    outputs = [session.get_outputs()[0].name]
    return lambda X: session.run(outputs, {"X": X})[0]


def seeded_start(workload):
    """Return scikit-learn's initial (W, b) per layer, and each epoch's row order."""
    random = np.random.RandomState(workload.parameters["random_state"])
    gain = 2 if workload.activation == "logistic" else 6

    def draw_layer(inputs, units):
        bound = np.sqrt(gain / (inputs + units))
        return tuple(
            random.uniform(-bound, bound, shape).astype(workload.dtype)
            for shape in [(inputs, units), units]
        )

    def draw_orders():
        order = np.arange(workload.rows)
        for _ in range(workload.epochs):
            order = random.permutation(order)
            yield order

    return [draw_layer(*shape) for shape in pairwise(workload.widths)], draw_orders()


def _torch_fit(workload, device, autocasts):
    """Eager, with fused Adam and one gather per epoch in place of a DataLoader."""
    import torch
    from torch.nn import functional

    name, plain = workload.activation.replace("logistic", "sigmoid"), nullcontext()
    activate = getattr(torch, f"{name}_", None) or getattr(functional, name)

    def forward(layers, X):
        for weights, biases in layers[:-1]:
            X = activate(torch.addmm(biases, X, weights))
        weights, biases = layers[-1]
        return torch.addmm(biases, X, weights)

    def fit(X, y):
        initial, orders = seeded_start(workload)
        layers = [
            [torch.tensor(part, device=device, requires_grad=True) for part in layer]
            for layer in initial
        ]
        # One group is one fused call, at the price of penalising the biases too.
        # mse_loss is a multiple of our loss; Adam cancels it if the rest follows.
        scale = 2 / workload.outputs
        optimizer = torch.optim.Adam(
            [part for layer in layers for part in layer],
            lr=LEARNING_RATE,
            weight_decay=scale * ALPHA / workload.batch,
            fused=True,
        )
        X = torch.as_tensor(X, device=device)
        y = torch.as_tensor(y, device=device).reshape(len(X), -1)
        for order in orders:
            order = torch.as_tensor(order, device=device)
            batches = (a.index_select(0, order).split(workload.batch) for a in (X, y))
            for X_batch, y_batch in zip(*batches, strict=True):
                optimizer.zero_grad()
                with torch.autocast(device, torch.bfloat16) if autocasts else plain:
                    loss = functional.mse_loss(forward(layers, X_batch), y_batch)
                loss.backward()
                optimizer.step()
            loss.item()  # waits for the device

        @torch.inference_mode()
        def predict(X):
            return forward(layers, torch.as_tensor(X, device=device)).cpu().numpy()

        return predict

    return fit


def _jax_fit(workload, device):
    """One jitted `lax.scan` per epoch, with optax's Adam."""
    import jax
    import optax

    jax.config.update("jax_enable_x64", workload.dtype == "float64")
    target = jax.devices(device)[0]
    activate = getattr(jax.nn, workload.activation.replace("logistic", "sigmoid"))
    optimizer = optax.adam(LEARNING_RATE)
    start_optimizer = jax.jit(optimizer.init)

    @jax.jit
    def forward(layers, X):
        for weights, biases in layers[:-1]:
            X = activate(X @ weights + biases)
        weights, biases = layers[-1]
        return X @ weights + biases

    def loss(layers, X, y):
        penalty = ALPHA * sum((weights**2).sum() for weights, _ in layers)
        return (((forward(layers, X) - y) ** 2).sum() + penalty) / (2 * len(X))

    def step(state, batch):
        layers, moments = state
        updates, moments = optimizer.update(jax.grad(loss)(layers, *batch), moments)
        return (optax.apply_updates(layers, updates), moments), None

    @jax.jit
    def epoch(state, X, y, order):
        whole = len(order) - len(order) % workload.batch
        batches, rest = order[:whole].reshape(-1, workload.batch), order[whole:]
        state, _ = jax.lax.scan(step, state, (X[batches], y[batches]))
        return step(state, (X[rest], y[rest]))[0] if len(rest) else state

    def fit(X, y):
        layers, orders = seeded_start(workload)
        layers, X, y = jax.device_put((layers, X, y.reshape(len(X), -1)), target)
        state = jax.device_put((layers, start_optimizer(layers)), target)
        for order in orders:
            state = epoch(state, X, y, order)
        layers, _ = jax.block_until_ready(state)
        return lambda X: np.asarray(forward(layers, X))

    return fit
