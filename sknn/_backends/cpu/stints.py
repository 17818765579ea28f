"""Many short epochs in one compiled call."""

import ctypes
from time import perf_counter

import numpy as np

from sknn._backends.cpu.forward import ForwardPass
from sknn._backends.cpu.kernels import driver
from sknn._backends.cpu.kernels.stint import run_epochs
from sknn._backends.cpu.layout import ROUND_CYCLES
from sknn._backends.cpu.parameters import Parameters
from sknn._backends.cpu.passes import Pass
from sknn._backends.cpu.records import EpochLoop
from sknn._backends.cpu.team import Team
from sknn._backends.interface import Network, Stint, StintPlan
from sknn._compiler.memory import address
from sknn._host.shuffles import Shuffle, shuffle

# Beside an epoch of this many cycles, the Python that follows it takes no time.
LONG_EPOCH_CYCLES = ROUND_CYCLES / 8
# Validation runs on one thread here, which is a loss if it is much of the work.
VALIDATION_SHARE = 0.25
# Hand-offs eat much of what a team would save on short batches, so it takes more of
# them to pay for starting one.
TEAM_GAIN = 0.5
MOST_EPOCHS, MOST_NUMBERS = 1024, 2**18
"""Bounds on what one stint returns."""
_NOTHING = np.zeros(0)


class Stints:
    """Runs the stints of a training pass, whose job has its settings and order."""

    def __init__(
        self, network: Network, run: Pass, parameters: Parameters, team: Team
    ) -> None:
        self._network, self._pass, self._team = network, run, team
        self._parameters, self._shuffle = parameters, Shuffle()
        self._loop = loop = EpochLoop(ctypes.addressof(run.job), driver.drive.address())
        loop.shuffle_task = ctypes.addressof(self._shuffle)
        self._run_epochs = run_epochs.function(network.dtype.type.__name__)

    def run(self, plan: StintPlan, forward: ForwardPass | None) -> Stint | None:
        """`forward` reads any held-out rows."""
        run, loop, job, n_rows = self._pass, self._loop, self._pass.job, len(plan.order)
        cycles, most_epochs = n_rows * run.row_cycles(), min(plan.n_epochs, MOST_EPOCHS)
        if cycles > LONG_EPOCH_CYCLES:
            return None
        loop.validation, outputs, parameters = 0, _NOTHING, _NOTHING
        if forward and plan.held_out:
            inputs, rows = plan.held_out
            last, network = len(run.layers) - 1, self._network
            outlet = forward.aim(inputs, last, "identity")
            n_numbers = len(rows) * outlet.n_outputs + network.n_parameters
            most_epochs = min(most_epochs, MOST_NUMBERS // n_numbers)
            is_light = len(rows) * forward.row_cycles() < VALIDATION_SHARE * cycles
            if not (most_epochs and is_light):
                return None
            outputs = np.empty(
                (most_epochs, len(rows), outlet.n_outputs), network.dtype
            )
            parameters = np.empty((most_epochs, network.n_parameters), network.dtype)
            forward.job.n_rows, outlet.results = len(rows), address(outputs)
            loop.validation, loop.outlet = map(ctypes.addressof, (forward.job, outlet))
            loop.copy_state, loop.transfer = self._parameters.reader(parameters)

        loop.shuffle, job.n_rows = 0, n_rows
        if plan.shuffler is not None:
            task, loop.shuffle = self._shuffle, shuffle.address()
            task.stream, task.order = address(plan.shuffler), job.order
            task.n_rows = n_rows
        loop.best_loss, loop.bad_epochs, loop.tol, loop.patience, loop.loss_divisor = (
            plan.plateau
        )
        sums = np.empty((2, most_epochs))
        loop.losses = address(sums)
        loop.penalties = loop.losses + sums.strides[0]
        try:
            budget = run.rally(self._team, n_rows, TEAM_GAIN * most_epochs * cycles)
            loop.n_epochs = min(most_epochs, int(budget / cycles) + 1)
            began = perf_counter()
            self._run_epochs(ctypes.addressof(loop))
            run.note_pace(perf_counter() - began, loop.n_done * cycles)
        finally:
            run.go_alone()
        done = slice(loop.n_done)
        losses, penalties = sums[:, done].tolist()
        return Stint(losses, penalties, job.step, outputs[done], parameters[done])
