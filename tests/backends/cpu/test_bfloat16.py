"""Products in bfloat16, judged by NumPy with the same factors rounded."""

import numpy as np
import pytest
from backend_problems import Problem, check_training

from sknn._backends import cpu
from sknn._backends.cpu import layout
from sknn._compiler.simd.target import HAS_BFLOAT16


def rounded(values):
    """Keep 8 significant bits, with ties to even."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.rint(256 * fraction) / 256, exponent)


def expected_gradient(problem):
    layers = problem.network.split(problem.state[0].astype(float))
    values, gradients = [problem.X], []
    for layer in layers:
        outputs = rounded(values[-1]) @ rounded(layer[1:]) + layer[0]
        values.append(np.tanh(outputs))
    deltas = outputs - problem.y
    for layer, inputs in zip(layers[::-1], values[-2::-1], strict=True):
        ones_and_inputs = np.column_stack([np.ones(len(inputs)), inputs])
        gradients.insert(0, rounded(ones_and_inputs).T @ rounded(deltas) / len(inputs))
        deltas = rounded(deltas) @ rounded(layer[1:]).T * (1 - inputs**2)
    return gradients


def start(problem):
    trainer = cpu.Trainer(problem.plan)
    trainer.bind(problem.data)
    trainer.load(problem.state)
    return trainer


@pytest.mark.skipif(not HAS_BFLOAT16, reason="this processor lacks the instructions")
@pytest.mark.parametrize(
    ("sizes", "n_rows"),
    [
        ((64, 64, 64), 64),
        ((65, 79, 97), 67),
        ((81, 95, 64), 1001),
        ((257, 321, 67), 259),
        ((600, 513, 290), 531),
    ],
    ids=str,
)
def test_gradients_are_those_of_rounded_factors(sizes, n_rows):
    options = {"optimizer": "record", "dtype": "float32", "bfloat16": True}
    problem = Problem(sizes, n_rows, n_rows, **options)
    trainer = start(problem)
    trainer.train(problem.order, problem.settings._replace(alpha=0), 0)
    gradients = problem.network.split(trainer.state()[1])
    for actual, expected in zip(gradients, expected_gradient(problem), strict=True):
        # A factor near a tie may round the other way. Not rounding would err by 2e-3.
        assert np.linalg.norm(actual - expected) < 3e-4 * np.linalg.norm(expected)
        assert np.abs(actual - expected).max() < 2e-3 * np.abs(expected).max()


@pytest.mark.parametrize(
    ("has_bfloat16", "sizes"), [(False, (64, 64, 64)), (HAS_BFLOAT16, (63, 100, 63))]
)
def test_other_processors_and_narrow_layers_keep_float32(
    has_bfloat16, sizes, monkeypatch
):
    monkeypatch.setattr(layout, "HAS_BFLOAT16", has_bfloat16)
    problem = Problem(sizes, 64, 64, dtype="float32", bfloat16=True)
    check_training(start(problem), problem)
