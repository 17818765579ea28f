"""Random problems for the backends, and the check of a trainer against `reference`."""

import numpy as np
import reference
from numpy.testing import assert_allclose
from scipy import sparse as sp

from sknn._backends.interface import Dataset, Inputs, Network, Plan
from sknn._formulas.optimizers import OPTIMIZERS, Settings

TOLERANCE = {"float32": 1e-4, "float64": 1e-11}
# Each term is large enough that leaving it out would show. So is epsilon, which stops
# Adam from magnifying the rounding of a gradient near zero.
SETTINGS = {
    "adam": Settings(0.02, 0.3, 0.0, 0.1, 0.01, epsilon=1e-2, corrects_bias=1),
    "momentum": Settings(0.02, 0.3, first_gain=0.2),
    "nesterov": Settings(0.02, 0.3, first_gain=0.2),
    "record": Settings(alpha=0.3),
}


def assert_close(actual, expected, dtype):
    """Compare on the scale of the whole array, as its sums round on that scale."""
    tolerance = TOLERANCE[np.dtype(dtype).name]
    scale = np.abs(expected).max(initial=0)
    assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * scale)


class Problem:
    """A random network with data for it. `X` is what the network should see."""

    def __init__(
        self,
        sizes=(3, 5, 4, 2),
        n_rows=11,
        batch_size=4,
        activation="tanh",
        loss="squared_error",
        optimizer="adam",
        dtype="float64",
        weighted=False,
        **options,
    ):
        self.rng = rng = np.random.default_rng(0)
        self.dtype = np.dtype(dtype)
        self.network = Network.dense(sizes, activation, self.dtype)
        self.plan = Plan(self.network, loss, optimizer, batch_size, **options)
        self.settings = SETTINGS[optimizer]
        if self.plan.dropout:  # The seed's top bit catches signed arithmetic.
            self.settings = self.settings._replace(dropout=0.25, dropout_seed=2**32 - 5)

        n_state_rows = 1 + OPTIMIZERS[optimizer].n_moments
        self.state = np.zeros((n_state_rows, self.network.n_parameters), dtype)
        for layer in self.network.split(self.state[0]):
            layer[:] = rng.normal(size=layer.shape) / np.sqrt(len(layer))

        X = rng.normal(size=(n_rows, sizes[0])).astype(dtype)
        if self.plan.sparse:
            X *= rng.random(X.shape) < 0.4
            X[1] = 0
        self.X, self.inputs = X.astype(float), Inputs(csr(X) if self.plan.sparse else X)

        shape = (n_rows, sizes[-1])
        self.y = {
            "log_loss": rng.integers(sizes[-1], size=(n_rows, 1)),
            "binary_log_loss": rng.integers(2, size=shape),
            "poisson": rng.poisson(1.5, size=shape),
        }.get(loss, rng.normal(size=shape))
        if loss in ("gamma", "tweedie"):
            self.y = np.exp(self.y) * ((self.y > -0.5) | (loss == "gamma"))
        self.y = self.y.astype(dtype)
        self.weights = rng.uniform(0.1, 3, n_rows) if weighted else None
        self.loss_setting = None
        if loss in ("huber", "quantile"):
            self.loss_setting = rng.uniform(0.2, 0.8, sizes[-1]).astype(dtype)
        if loss in ("poisson", "gamma", "tweedie"):  # A spread, and then a power.
            bounds = [[0.5], [1.2]], [[0.9], [1.8]]
            self.loss_setting = rng.uniform(*bounds, (2, sizes[-1])).astype(dtype)
        self.order = rng.permutation(n_rows)

    @property
    def data(self):
        return Dataset(self.inputs, self.y, self.weights, self.loss_setting)

    def expected_training(self, state, order, step):
        data = self.X, self.y, self.weights, self.loss_setting
        return reference.train(self.plan, state, *data, order, self.settings, step)

    def expected_outputs(self):
        return reference.forward(
            *reference.form_of(self.network), self.state[0], self.X
        )[0]

    def bound_predictor(self, backend, n_threads=None):
        """Return a predictor whose weights are views of `state`."""
        predictor = backend.Predictor(self.network, n_threads)
        layers = self.network.split(self.state[0])
        predictor.bind([layer[1:] for layer in layers], [layer[0] for layer in layers])
        return predictor


def csr(dense):
    matrix = sp.csr_array(dense)
    matrix.indices = matrix.indices.astype(np.int32)
    matrix.indptr = matrix.indptr.astype(np.int64)
    return matrix


def check_training(trainer, problem, order=None, step=0):
    """Train on from the trainer's state, and compare all that comes back."""
    order = problem.order if order is None else np.array(order, np.int64)
    state, (loss, penalty, steps) = problem.expected_training(
        trainer.state(), order, step
    )
    epoch = trainer.train(order, problem.settings, step)
    assert epoch.step == steps
    assert_close(epoch.loss, loss, problem.dtype)
    assert_close(epoch.penalty, penalty, problem.dtype)
    assert trainer.state().dtype == problem.dtype
    for actual_row, expected_row in zip(trainer.state(), state, strict=True):
        assert_close(actual_row, expected_row, problem.dtype)
    return epoch


def check_explanations(backend, problem, n_threads=None):
    """Compare a predictor's hidden values and its gradients of the inputs."""
    predictor, dtype = problem.bound_predictor(backend, n_threads), problem.dtype
    sizes, activations = reference.form_of(problem.network)
    parameters = problem.state[0].astype(float)
    u, values, slopes = reference.forward(sizes, activations, parameters, problem.X)
    for layer, expected in enumerate(values[1:]):
        assert_close(predictor.hidden(problem.inputs, layer), expected, dtype)
    deltas, outputs = problem.rng.normal(size=u.shape), np.empty(u.shape, dtype)
    gradients = predictor.input_gradients(problem.inputs, deltas, outputs)
    assert gradients.dtype == dtype
    expected = reference.input_gradients(sizes, parameters, slopes, deltas)
    assert_close(gradients, expected, dtype)
    assert_close(outputs, u, dtype)
