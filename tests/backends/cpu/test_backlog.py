"""A first layer on sparse data puts off its updates, and gets the same numbers."""

import numpy as np
import pytest
from backend_problems import Problem, check_training, csr

from sknn._backends import cpu
from sknn._backends.cpu import layout, passes
from sknn._backends.interface import Inputs


@pytest.fixture(autouse=True)
def nothing_fits_the_cache(monkeypatch):
    monkeypatch.setattr(layout, "CACHED_BYTES", 0)


def rare_words(sizes, n_rows, batch_size, **options):
    """Return a problem whose columns range from common to unused, and its trainer."""
    problem = Problem(sizes, n_rows, batch_size, sparse=True, n_threads=1, **options)
    problem.X *= problem.rng.random(problem.X.shape) < 3 / np.arange(1, sizes[0] + 1)
    problem.inputs = Inputs(csr(problem.X.astype(problem.dtype)))
    trainer = cpu.Trainer(problem.plan)
    trainer.bind(problem.data)
    trainer.load(problem.state)
    return problem, trainer


@pytest.mark.parametrize("optimizer", ["adam", "nesterov"])
@pytest.mark.parametrize("seed", range(6))
def test_missed_steps_are_taken_as_they_were(optimizer, seed, monkeypatch):
    """The rate, the decay and the batch's weight all change from step to step."""
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(layout, "LONGEST_WINDOW", [1, 3, 64][seed % 3])
    sizes = int(rng.integers(50, 1500)), [1, 7, 16, 33, 64, 100][seed], 2
    problem, trainer = rare_words(sizes, 143, 2, optimizer=optimizer, weighted=True)
    problem.weights[rng.random(143) < 0.4] = 0
    problem.weights[problem.order[-5:]] = 0
    schedule = {"weight_decay": 0.5, "cosine_length": 200}
    problem.settings = problem.settings._replace(**schedule)
    step = check_training(trainer, problem).step
    check_training(trainer, problem, problem.order[:9], step)


@pytest.mark.parametrize("batch_size", [4, 1200], ids=["in a window", "in a batch"])
def test_an_interrupt_leaves_whole_steps_and_nothing_stale(batch_size, monkeypatch):
    monkeypatch.setattr(layout, "WINDOW_CYCLES", 1 if batch_size > 4 else np.inf)
    problem, trainer = rare_words((400, 20, 1), 1200, batch_size)
    stretches = iter([None])

    def interrupt_the_second(self):
        if next(stretches, "none left"):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(passes, "ROUND_CYCLES", 1)
        patch.setattr(passes.Pass, "_before_stretch", interrupt_the_second)
        trainer.train(problem.order, problem.settings, 0)
    n_done = layout.LONGEST_WINDOW * batch_size if batch_size == 4 else 0
    expected = problem.state
    if n_done:
        expected, _ = problem.expected_training(expected, problem.order[:n_done], 0)
    np.testing.assert_allclose(trainer.state(), expected, atol=1e-10)
    check_training(trainer, problem)
