"""Training in plain float64 NumPy: the oracle for the backends.

It follows the textbook forms, and shares no code with sknn. A state is an array of
the parameters and then each moment; a layer within it is its bias and then its weights.
"""

import math
from itertools import pairwise

import numpy as np
from scipy.special import erf, log_softmax, softmax, xlogy


def _sigmoid(u):
    return 0.5 + 0.5 * np.tanh(u / 2)


def _normal_cdf(u):
    return 0.5 + 0.5 * erf(u / math.sqrt(2))


def _normal_density(u):
    return np.exp(-(u**2) / 2) / math.sqrt(2 * math.pi)


# Each is a function and its derivative.
ACTIVATIONS = {
    "identity": (lambda u: u, np.ones_like),
    "relu": (lambda u: u.clip(min=0), lambda u: 1.0 * (u > 0)),
    "leaky_relu": (lambda u: np.maximum(u, u / 100), lambda u: 0.01 + 0.99 * (u > 0)),
    "logistic": (_sigmoid, lambda u: _sigmoid(u) * _sigmoid(-u)),
    "tanh": (np.tanh, lambda u: np.cosh(u) ** -2),
    "softplus": (lambda u: np.log1p(np.exp(u)), _sigmoid),
    "silu": (lambda u: u * _sigmoid(u), lambda u: _sigmoid(u) * (1 + u * _sigmoid(-u))),
    "gelu": (
        lambda u: u * _normal_cdf(u),
        lambda u: _normal_cdf(u) + u * _normal_density(u),
    ),
}
ACTIVATIONS["sigmoid"] = ACTIVATIONS["logistic"]

LINKS = {
    "identity": lambda u: u,
    "logistic": _sigmoid,
    "exp": np.exp,
    "tanh": np.tanh,
    "softmax": lambda u: softmax(u, axis=1),
}


def _half_deviance(loss, u, y, power):
    if loss == "poisson":
        return xlogy(y, y) - y * u - y + np.exp(u), np.exp(u) - y
    if loss == "gamma":
        return u - np.log(y) + y * np.exp(-u) - 1, 1 - y * np.exp(-u)
    a, b = 1 - power, 2 - power
    deviance = y**b / (a * b) - y * np.exp(a * u) / a + np.exp(b * u) / b
    return deviance, np.exp(b * u) - y * np.exp(a * u)


def loss_and_slope(loss, u, y, setting=None):
    """Return each output's share of the loss, and the derivative in that output."""
    if loss == "log_loss":
        one_hot = np.eye(u.shape[1])[y[:, 0].astype(int)]
        return -one_hot * log_softmax(u, axis=1), softmax(u, axis=1) - one_hot
    if loss == "binary_log_loss":
        return np.logaddexp(0, u) - y * u, _sigmoid(u) - y
    if loss in ("poisson", "gamma", "tweedie"):
        spread, power = (1, None) if setting is None else setting
        value, slope = _half_deviance(loss, spread * u, y, power)
        return value / spread**2, slope / spread
    error = u - y
    if loss == "squared_error":
        return error**2 / 2, error
    if loss == "absolute_error":
        return abs(error), np.sign(error)
    if loss == "huber":
        far = setting * (abs(error) - setting / 2)
        near = abs(error) <= setting
        return np.where(near, error**2 / 2, far), error.clip(-setting, setting)
    assert loss == "quantile"
    return np.maximum(-setting * error, (1 - setting) * error), (error > 0) - setting


def _lowbias32(x):
    x %= 2**32
    x = (x ^ x >> 16) * 0x7FEB352D % 2**32
    x = (x ^ x >> 15) * 0x846CA68B % 2**32
    return x ^ x >> 16


def dropout_mask(seed, step, layer, shape, rate):
    """Hash every (row, unit) in Python's unbounded integers."""
    rows, units = np.indices(shape).astype(object)
    bits = _lowbias32(int(seed))
    for part in (int(step), layer, rows, units):
        bits = _lowbias32(bits + part)
    return ((bits >> 8) / 2**24 >= rate) / (1 - rate)


def layers_of(sizes, flat):
    """Return views of each layer's (bias, weights)."""
    lengths = [n for a, b in pairwise(sizes) for n in (b, a * b)]
    parts = np.split(flat, np.cumsum(lengths)[:-1])
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return [(bias, weights.reshape(-1, len(bias))) for bias, weights in pairs]


def weight_flags(sizes):
    """Return 1 for each weight and 0 for each bias."""
    return np.concatenate([np.repeat([0, 1], [b, a * b]) for a, b in pairwise(sizes)])


def form_of(network):
    return network.sizes, [layer.activation for layer in network.layers[:-1]]


def forward(sizes, activation, parameters, X, masks=None):
    """Return the outputs before the link, each layer's input, and the hidden slopes."""
    *hidden, (last_bias, last_weights) = layers_of(sizes, parameters.astype(float))
    values, slopes = [X], []
    for layer, (bias, weights) in enumerate(hidden):
        name = activation if isinstance(activation, str) else activation[layer]
        function, derivative = ACTIVATIONS[name]
        u = values[-1] @ weights + bias
        mask = masks[layer] if masks else 1
        values.append(function(u) * mask)
        slopes.append(derivative(u) * mask)
    return values[-1] @ last_weights + last_bias, values, slopes


def backward(sizes, parameters, values, slopes, delta):
    """Return the flat gradient, summed over rows, from the outputs' `delta`."""
    parts = []
    for layer, (_, weights) in reversed(list(enumerate(layers_of(sizes, parameters)))):
        parts = [delta.sum(axis=0), (values[layer].T @ delta).ravel(), *parts]
        if layer:
            delta = delta @ weights.T * slopes[layer - 1]
    return np.concatenate(parts)


def input_gradients(sizes, parameters, slopes, delta):
    """Return each row's gradient of its inputs, from the outputs' `delta`."""
    layers = zip(layers_of(sizes, parameters), [1, *slopes], strict=True)
    for (_, weights), slope in reversed(list(layers)):
        delta = delta @ weights.T * slope
    return delta


def scheduled_rate(settings, step):
    """Rise linearly over the first twentieth of the schedule, then fall as cos²."""
    length, position = settings.cosine_length, step - settings.cosine_start
    if not length:
        return settings.learning_rate
    rise = math.ceil(length / 20)
    if position <= rise:
        return settings.learning_rate * position / rise
    share = (position - rise) / (length - rise + 1)
    return settings.learning_rate * math.cos(share * math.pi / 2) ** 2


def update(optimizer, state, gradient, decays, settings, step):
    """Make update number `step` in place. `decays` flags what weight decay acts on."""
    rate = scheduled_rate(settings, step)
    beta_1, beta_2 = 1 - settings.first_gain, 1 - settings.second_gain
    state[0] -= rate * settings.weight_decay * decays * state[0]
    if optimizer == "record":
        state[1] = gradient
    elif optimizer == "adam":
        state[1] = beta_1 * state[1] + (1 - beta_1) * gradient
        state[2] = beta_2 * state[2] + (1 - beta_2) * gradient**2
        if settings.corrects_bias:
            rate *= math.sqrt(1 - beta_2**step) / (1 - beta_1**step)
        state[0] -= rate * state[1] / (np.sqrt(state[2]) + settings.epsilon)
    else:
        state[1] = beta_1 * state[1] - rate * gradient
        look_ahead = beta_1 * state[1] - rate * gradient
        state[0] += {"momentum": state[1], "nesterov": look_ahead}[optimizer]


def train(plan, state, X, y, weights, loss_setting, order, settings, step):
    """Train on the rows `order`. Return the new state and (loss, penalty, step).

    `plan` and `settings` are any objects with the fields that are read here.
    """
    sizes, activation = form_of(plan.network)
    state, y, is_weight = state.astype(float), y.astype(float), weight_flags(sizes)
    weights = np.ones(len(X)) if weights is None else weights
    history = []
    for start in range(0, len(order), plan.batch_size):
        rows = order[start : start + plan.batch_size]
        if not weights[rows].any():
            continue
        step += 1
        total = weights[rows].sum()
        shares = weights[rows, None] / total
        masks = plan.dropout and [
            dropout_mask(
                settings.dropout_seed, step, layer, (len(rows), units), settings.dropout
            )
            for layer, units in enumerate(sizes[1:-1])
        ]
        u, values, slopes = forward(sizes, activation, state[0], X[rows], masks)
        losses, delta = loss_and_slope(plan.loss, u, y[rows], loss_setting)
        pull = settings.alpha * is_weight * state[0] / total
        history.append((len(rows), (shares * losses).sum(), pull @ state[0] / 2))
        gradient = backward(sizes, state[0], values, slopes, shares * delta) + pull
        update(plan.optimizer, state, gradient, is_weight, settings, step)
    if not history:
        return state, (0.0, 0.0, step)
    n_rows, *terms = np.transpose(history)
    return state, (*np.average(terms, axis=1, weights=n_rows), step)
