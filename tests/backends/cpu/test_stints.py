"""Many epochs in one call give the very numbers of one epoch at a time."""

import numpy as np
import pytest
from backend_problems import Problem
from numpy.testing import assert_array_equal

from sknn._backends import cpu
from sknn._backends.interface import Plateau, StintPlan


def start(problem):
    trainer = cpu.Trainer(problem.plan)
    trainer.bind(problem.data)
    trainer.load(problem.state)
    return trainer


@pytest.mark.parametrize("shuffles", [True, False])
@pytest.mark.parametrize("sparse", [True, False])
def test_a_stint_is_its_epochs(sparse, shuffles):
    problem = Problem((9, 20, 3), 50, 16, weighted=True, sparse=sparse)
    generator, held_out = np.random.RandomState(0), (problem.inputs, problem.order[:7])
    _, words, used, *_ = generator.get_state()
    shuffler = np.append(words, np.uint32(used)) if shuffles else None
    plan = StintPlan(problem.order.copy(), shuffler, 20, held_out=held_out)
    stint = start(problem).train_stint(plan, problem.settings, 3)

    trainer, order, step = start(problem), problem.order.copy(), 3
    for i in range(20):
        if shuffles:
            generator.shuffle(order)
        loss, penalty, step = trainer.train(order, problem.settings, step)
        assert (stint.losses[i], stint.penalties[i]) == (loss, penalty)
        assert_array_equal(stint.outputs[i], trainer.outputs(*held_out))
        assert_array_equal(stint.parameters[i], trainer.state(1)[0])
    assert (stint.step, len(stint.losses)) == (step, 20)
    assert_array_equal(plan.order, order)


@pytest.mark.parametrize(("bad_epochs", "n_epochs"), [(0, 4), (2, 2), (3, 1)])
def test_a_stint_ends_on_a_plateau(bad_epochs, n_epochs):
    problem = Problem()
    plateau = Plateau(best_loss=0.0, bad_epochs=bad_epochs, patience=3)
    plan = StintPlan(problem.order, None, 100, plateau)
    assert len(start(problem).train_stint(plan, problem.settings, 0).losses) == n_epochs


def test_long_epochs_are_declined_untouched():
    problem = Problem((100, 100, 1), 20_000, 200)
    trainer, plan = start(problem), StintPlan(problem.order, None, 5)
    assert trainer.train_stint(plan, problem.settings, 0) is None
    assert_array_equal(trainer.state(), problem.state)
