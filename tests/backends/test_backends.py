"""What every backend must compute, judged by `reference` and by finite differences.

`pytest tests/backends/test_backends.py --device cuda` runs this on a GPU. Each new mix
of activation, loss, optimizer and dtype may compile a kernel, so the cases share mixes.
"""

import numpy as np
import pytest
import reference
from backend_problems import (
    TOLERANCE,
    Problem,
    assert_close,
    check_explanations,
    check_training,
)
from numpy.testing import assert_array_equal

from sknn._backends.interface import Inputs
from sknn._formulas.activations import ACTIVATIONS
from sknn._formulas.losses import ELEMENTWISE_LOSSES
from sknn._formulas.optimizers import OPTIMIZERS


def large(*values):
    return pytest.param(*values, marks=pytest.mark.large)


# activation, loss, optimizer, dropout
MIXES = [
    ("identity", "absolute_error", "momentum", True),
    ("relu", "log_loss", "adam", False),
    ("leaky_relu", "huber", "nesterov", True),
    ("logistic", "binary_log_loss", "record", False),
    ("tanh", "squared_error", "adam", False),
    ("softplus", "poisson", "momentum", False),
    ("silu", "quantile", "nesterov", False),
    ("gelu", "log_loss", "adam", True),
    (("tanh", "relu"), "gamma", "adam", False),
    (("relu", "gelu"), "tweedie", "momentum", True),
]


def test_the_mixes_cover_every_formula():
    activations, losses, optimizers, _ = map(set, zip(*MIXES, strict=True))
    assert activations | {"sigmoid"} > set(ACTIVATIONS)
    assert losses == {*ELEMENTWISE_LOSSES, "log_loss"}
    assert optimizers == set(OPTIMIZERS)


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize(("activation", "loss", "optimizer", "dropout"), MIXES)
def test_formulas(start, activation, loss, optimizer, dropout, dtype):
    mix = {"activation": activation, "loss": loss, "optimizer": optimizer}
    problem = Problem((3, 5, 4, 3), dtype=dtype, weighted=True, dropout=dropout, **mix)
    trainer = start(problem)
    rows = problem.order[:5]
    outputs = trainer.outputs(problem.inputs, rows)
    assert_close(outputs, problem.expected_outputs()[rows], dtype)
    check_training(trainer, problem, step=2)


@pytest.mark.parametrize("activation", [mix[0] for mix in MIXES], ids=str)
def test_hidden_values_and_input_gradients(backend, activation):
    check_explanations(backend, Problem((3, 5, 4, 3), 5, activation=activation))


def test_input_gradients_match_finite_differences(backend):
    problem = Problem((3, 4, 3, 1), 4, activation=("gelu", "tanh"))
    predictor, X = problem.bound_predictor(backend), problem.X
    gradients = predictor.input_gradients(problem.inputs, np.ones((4, 1)))
    nudge = 1e-6 * problem.rng.normal(size=X.shape)
    above, below = (
        predictor.predict(Inputs(X + d), "identity") for d in (nudge, -nudge)
    )
    expected = (above - below).ravel() / 2
    assert (gradients * nudge).sum(axis=1) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize(
    ("sizes", "n_rows", "batch_size"),
    [
        ((1, 1), 3, 1),
        ((5, 3), 9, 4),
        ((2, 1, 1), 3, 2),
        ((4, 7, 1), 3, 1),
        ((2, 3, 2, 3, 2, 1), 5, 50),
        ((17, 33, 1), 20, 13),
        large((2, 65, 3), 67, 66),
        large((8, 100, 1), 450, 200),
        large((16, 64, 64, 16), 96, 32),
        large((67, 129, 63, 17), 300, 131),
        large((3, 5, 130), 70, 64),
        large((530, 300, 257, 2), 700, 513),
    ],
    ids=str,
)
def test_sizes_across_tile_edges(backend, start, sizes, n_rows, batch_size, dtype):
    problem = Problem(sizes, n_rows, batch_size, dtype=dtype)
    check_training(start(problem), problem)
    predicted = problem.bound_predictor(backend).predict(problem.inputs, "identity")
    assert_close(predicted, problem.expected_outputs(), dtype)
    check_explanations(backend, problem)


@pytest.mark.parametrize(
    ("sizes", "n_rows"), [((3, 2), 7), ((2, 3, 19), 7), large((9, 70, 33, 67), 150)]
)
def test_softmax_widths(start, sizes, n_rows):
    problem = Problem(sizes, n_rows, n_rows // 2, activation="relu", loss="log_loss")
    check_training(start(problem), problem)


def test_softmax_is_neither_clipped_nor_overflowing(start):
    problem = Problem((3, 4), activation="relu", loss="log_loss")
    problem.state *= 2000
    assert check_training(start(problem), problem).loss > 100


@pytest.mark.parametrize(
    ("sizes", "n_rows"),
    [((3, 4, 2), 9), large((5, 40, 3), 70_000), large((40, 300, 200, 1), 9000)],
)
def test_full_batch_gradient(start, sizes, n_rows):
    mix = {"activation": "logistic", "loss": "binary_log_loss", "optimizer": "record"}
    problem = Problem(sizes, n_rows, n_rows, weighted=True, **mix)
    trainer = start(problem)
    check_training(trainer, problem, np.arange(n_rows))
    assert_array_equal(trainer.state(1), problem.state[:1])


@pytest.mark.parametrize(
    ("activation", "loss"), [("logistic", "binary_log_loss"), ("gelu", "log_loss")]
)
def test_gradient_matches_finite_differences(start, activation, loss):
    mix = {"activation": activation, "loss": loss, "optimizer": "record"}
    problem = Problem((2, 3, 3, 3), 5, 5, weighted=True, **mix)
    trainer = start(problem)

    def objective(parameters):
        trainer.load(parameters[None])
        epoch = trainer.train(problem.order, problem.settings, 0)
        return epoch.loss + epoch.penalty

    centre = problem.state[0]
    objective(centre)
    gradient = trainer.state()[1]
    for nudge in 1e-6 * problem.rng.normal(size=(2, len(centre))):
        rise = (objective(centre + nudge) - objective(centre - nudge)) / 2
        assert rise == pytest.approx(gradient @ nudge, rel=1e-6)


def test_decay_and_cosine_schedule(start):
    problem = Problem(n_rows=6, batch_size=1)
    schedule = {"weight_decay": 0.7, "cosine_start": 10, "cosine_length": 41}
    problem.settings = problem.settings._replace(**schedule)
    check_training(start(problem), problem, step=10)


@pytest.mark.parametrize("step", [0, 2**32 - 2])
@pytest.mark.parametrize(
    ("sizes", "n_rows", "batch_size"),
    [((2, 9, 3, 2), 13, 5), large((9, 70, 130, 3), 700, 300)],
)
def test_dropout_masks(start, sizes, n_rows, batch_size, step):
    mix = {"activation": "gelu", "loss": "log_loss", "dropout": True}
    problem = Problem(sizes, n_rows, batch_size, **mix)
    check_training(start(problem), problem, step=step)


def test_batches_without_weight_are_skipped(start):
    mix = {"activation": "gelu", "loss": "log_loss", "dropout": True}
    problem = Problem(n_rows=14, batch_size=3, weighted=True, **mix)
    problem.weights[[0, 1, 2, 4, 6, 7, 8]] = 0
    trainer = start(problem)
    assert check_training(trainer, problem, np.arange(14), step=5).step == 8
    before = trainer.state()
    assert trainer.train(np.array([6, 0, 4, 1]), problem.settings, 8) == (0, 0, 8)
    assert_array_equal(trainer.state(), before)


@pytest.mark.parametrize("order", [[7], [9, 2, 5], [3, 3, 10, 0, 3]], ids=str)
def test_any_rows_may_be_ordered(start, order):
    problem = Problem()
    check_training(start(problem), problem, order)


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize(
    ("sizes", "n_rows", "batch_size", "dtype"),
    [
        ((6, 2), 7, 3, "float64"),
        ((9, 5, 2), 7, 3, "float32"),
        large((700, 70, 9, 1), 300, 130, "float64"),
    ],
)
def test_sparse_inputs(backend, start, sizes, n_rows, batch_size, dtype, centred):
    problem = Problem(
        sizes, n_rows, batch_size, dtype=dtype, weighted=True, sparse=True
    )
    if centred:
        offset = problem.rng.normal(size=sizes[0]) / 2
        problem.X -= offset
        problem.inputs = problem.inputs._replace(offset=offset)
    trainer, expected = start(problem), problem.expected_outputs()
    outputs = trainer.outputs(problem.inputs, problem.order)
    assert_close(outputs, expected[problem.order], dtype)
    predicted = problem.bound_predictor(backend).predict(problem.inputs, "identity")
    assert_close(predicted, expected, dtype)
    check_explanations(backend, problem)
    check_training(trainer, problem)


def read_only(array):
    array.flags.writeable = False
    return array


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[::-1, ::2],
    "read_only": read_only,
    "int64": lambda X: X.astype(np.int64),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_dense_inputs_are_transformed_before_they_are_narrowed(backend, start, layout):
    problem = Problem((3, 4, 1), 6, dtype="float32")
    offset, factor = np.array([1.7e9, 0, -40]), np.array([0.1, 0.05, 0.2])
    raw = LAYOUTS[layout](10 * problem.X + offset)
    problem.X, problem.inputs = (raw - offset) * factor, Inputs(raw, offset, factor)
    check_training(start(problem), problem)
    predicted = problem.bound_predictor(backend).predict(problem.inputs, "identity")
    assert_close(predicted, problem.expected_outputs(), "float32")


def test_state_is_copied_in_and_out(start):
    problem = Problem()
    trainer = start(problem)
    state = problem.rng.random(problem.state.shape)
    expected = state.copy()
    trainer.load(state)
    state[:] = 0
    trainer.state()[:] = 0
    assert_array_equal(trainer.state(), expected)
    trainer.load(problem.state[:1])
    assert_array_equal(trainer.state(1), problem.state[:1])
    assert_array_equal(trainer.state()[1:], expected[1:])
    check_training(trainer, problem, step=40)


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("sizes", [(3, 5, 2), (2, 17, 1)], ids=str)
def test_only_a_finite_state_is_saved(start, sizes, dtype):
    problem = Problem(sizes, dtype=dtype)
    trainer, state = start(problem), problem.rng.random(problem.state.shape, dtype)
    parameters, moments = np.zeros_like(state[0]), np.zeros_like(state[1:])
    for place in np.ndindex(state.shape):
        spoiled = state.copy()
        spoiled[place] = np.inf if place[1] % 2 else np.nan
        trainer.load(spoiled)
        assert trainer.save(parameters, moments) is False
    assert not moments.any()
    trainer.load(state)
    assert trainer.save(parameters, moments) is True
    assert_array_equal([parameters, *moments], state)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("sparse", [False, True])
def test_loading_undoes_divergence(start, sparse):
    problem = Problem((3, 5, 3, 1), 5, sparse=sparse)
    trainer = start(problem)
    trainer.load(problem.state * np.nan)
    trainer.train(problem.order, problem.settings, 0)
    trainer.load(problem.state)
    check_training(trainer, problem)


def test_a_new_offset_and_loss_setting_count(start):
    problem = Problem(activation="leaky_relu", loss="huber", optimizer="nesterov")
    trainer, raw = start(problem), problem.X
    for offset, factor in [(np.ones(3), None), (None, np.full(3, 2.0)), (None, None)]:
        problem.inputs = Inputs(raw, offset, factor)
        problem.X = raw - (offset is not None) + raw * (factor is not None)
        problem.loss_setting = problem.loss_setting / 2
        trainer.bind(problem.data)
        check_training(trainer, problem)


def test_a_trainer_takes_new_data_after_release(start):
    first, second = Problem(n_rows=3), Problem(n_rows=9, weighted=True)
    trainer, step = start(first), 0
    for problem in (first, second, first):
        state = trainer.state()
        trainer.release()
        trainer.bind(problem.data)
        trainer.load(state)
        step = check_training(trainer, problem, step=step).step


def test_outputs_of_other_inputs_leave_training_alone(start):
    problem, other = Problem(n_rows=5), Problem(n_rows=12)
    other.X = -other.X
    trainer = start(problem)
    outputs = trainer.outputs(Inputs(other.X), other.order)
    assert_close(outputs, other.expected_outputs()[other.order], "float64")
    check_training(trainer, problem)


@pytest.mark.large
@pytest.mark.parametrize("n_threads", [1, 2])
def test_training_repeats_bit_for_bit(start, n_threads):
    problem = Problem((30, 200, 100, 3), 900, 256, dtype="float32", n_threads=n_threads)
    trainers = start(problem), start(problem)
    assert len({check_training(trainer, problem) for trainer in trainers}) == 1
    assert_array_equal(trainers[0].state(), trainers[1].state())


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_divergence_shows_in_the_loss(start):
    problem = Problem(n_rows=5, activation="relu", loss="log_loss")
    problem.state[0, 0] = np.nan
    assert np.isnan(start(problem).train(problem.order, problem.settings, 0).loss)


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("link", reference.LINKS)
def test_links(backend, link, dtype):
    problem = Problem((3, 5, 4), dtype=dtype)
    predicted = problem.bound_predictor(backend).predict(problem.inputs, link)
    assert predicted.dtype == dtype
    assert_close(predicted, reference.LINKS[link](problem.expected_outputs()), dtype)


@pytest.mark.parametrize("n_rows", [1, 5, large(70_001)])
def test_predictions_follow_edits_to_the_weights(backend, n_rows):
    problem = Problem(n_rows=n_rows)
    predictor = problem.bound_predictor(backend, n_threads=2)
    before = predictor.predict(problem.inputs, "identity")
    expected = problem.expected_outputs()
    problem.state[0] += 0.25
    after = predictor.predict(problem.inputs, "identity")
    assert_close(before, expected, "float64")
    assert_close(after, problem.expected_outputs(), "float64")


def test_a_predictor_takes_new_weights_in_either_form(backend):
    problem = Problem(n_rows=3)
    predictor = problem.bound_predictor(backend)
    for is_flat in (True, False, True):
        problem.state = problem.state + 0.25
        if is_flat:
            predictor.bind_flat(problem.state[0])
        else:
            predictor.bind(*problem.network.coefs_and_intercepts(problem.state[0]))
        predicted, outputs = (
            predictor.predict(problem.inputs, "identity"),
            np.ones((3, 2)),
        )
        predictor.input_gradients(problem.inputs, np.ones((3, 2)), outputs)
        assert_close([predicted, outputs], [problem.expected_outputs()] * 2, "float64")


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_inputs_that_are_not_finite_give_no_prediction(backend, value):
    problem = Problem()
    problem.inputs.X[-1, -1] = value
    predictor = problem.bound_predictor(backend)
    assert predictor.predict(problem.inputs, "identity") is None
    assert predictor.hidden(problem.inputs, 0) is None
    assert predictor.input_gradients(problem.inputs, problem.y) is None
    assert predictor.predict(Inputs(problem.inputs.X[:1]), "identity") is not None
