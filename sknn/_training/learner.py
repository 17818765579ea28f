"""The learner: the one owner of a model's state, from one call to the next."""

import math
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from sknn._backends import get_backend
from sknn._backends.interface import Dataset, Network, Plan
from sknn._data.rows import Rows
from sknn._explaining.importances import network_importances
from sknn._formulas.columns import Profile
from sknn._host.surveys import survey
from sknn._model.fitted import FittedNetwork
from sknn._model.heads import Head
from sknn._model.scales import Scales
from sknn._training import randomness, resuming
from sknn._training.config import Config
from sknn._training.divergence import Alarm, divergence_error, usual_loss
from sknn._training.epochs import Epochs
from sknn._training.lbfgs import LBFGS
from sknn._training.problem import Problem, dataset, usable_weights
from sknn._training.progress import open_display
from sknn._training.run import History, Memory, Observer, Run
from sknn._training.splitting import fraction_to_hold_out, split
from sknn._training.staging import SHORT_CALL, Staging


class Learner:
    """Trains `fitted` further, or a new network if there is none.

    A call that fails changes nothing. After Ctrl-C, `fitted` is the training so far.
    `fitted` is replaced in one step, so other threads may predict with it at any time.
    """

    history: History
    """Of the latest call."""
    training_mean: np.ndarray | None = None
    """Of the columns of X, in the latest `fit` that was summarized."""
    _run: Run | None = None
    """Between the calls of a stream, its trainer holds the model's state already."""
    _staging: Staging | None = None
    _generator: tuple[np.random.RandomState, np.ndarray] | None = None
    """A caller's generator, and its state when this call took it over."""

    def __init__(
        self,
        fitted: FittedNetwork | None = None,
        scales: Scales | None = None,
        memory: Memory | None = None,
    ) -> None:
        self.fitted = fitted
        # These are None until the first call, and never during one.
        self.scales: Any = scales
        self.memory: Any = memory

    def fit(
        self,
        config: Config,
        problem: Problem,
        observers: Sequence[Observer] = (),
        summarizes: bool = False,
    ) -> None:
        """Train on all the rows, until a stop.

        If it `summarizes`, it then finds their mean and the columns' importances.
        """
        try:
            profile = self._attempt(self._fit, config, problem, observers)
        finally:
            self._run = None
        # The trainer's buffers are free by now, so this raises no peak of memory.
        if summarizes:
            rows, history = problem.rows, self.history
            profile = profile or survey(rows.X, rows.weights)
            self.training_mean = profile.mean.copy()
            history.importances = network_importances(
                self.fitted, rows, profile.deviation, len(rows.y) * len(history.losses)
            )

    def partial_fit(
        self, config: Config, problem: Problem, observers: Sequence[Observer] = ()
    ) -> None:
        """Train for one pass over the rows."""
        self._attempt(self._partial_fit, config, problem, observers)

    def _attempt(self, call: Callable, config: Config, *arguments: Any) -> Any:
        fitted, scales, memory = self.fitted, self.scales, self.memory
        try:
            return call(config, *arguments)
        except BaseException:
            self._run = self._generator = None
            if self.fitted is fitted:
                self.scales, self.memory = scales, memory
            raise

    def _fit(self, config: Config, problem: Problem, observers: Any) -> Profile | None:
        """Return the profile of X, if choosing the scales took one."""
        rows, head, _ = problem
        if not rows.n_counted:
            raise ValueError(
                "Sample weights must contain at least one non-zero number."
            )
        n_rows, fitted = len(rows.y), self.fitted
        fraction = fraction_to_hold_out(config, problem)
        network = problem.network(config, fitted)
        fingerprint = problem.fingerprint(config, fraction)
        stored = self.memory and self.memory.fingerprint
        is_same = resuming.is_same_problem(fitted, stored, fingerprint)
        parameters = self._resume(config, network, is_same)
        memory, profile = self.memory, None
        if fitted and self._keeps_scales(config, problem):
            self.scales, parameters = resuming.warm_start(
                fitted, self.scales, config, problem, memory
            )
        else:
            profile = survey(rows.X, rows.weights) if config.standardize else None
            self.scales = Scales.chosen(config.standardize, rows, head, profile)
            if fitted:
                parameters = fitted.parameters_under(self.scales.scaling)
            else:
                resuming.silence_constants(parameters, network, self.scales)
        self.scales.scaling.check_range(network)
        memory.fingerprint, memory.n_counted, memory.total_weight = fingerprint, 0, 0.0
        setting = head.setting(self.scales.scaling, self.scales.target_spread)
        data, alpha = self._training_data(config, problem, setting, network.dtype)

        scaling = self.scales.scaling
        order, validation = split(config, problem, data, scaling, memory, fraction)
        # Kernels trust the order, so a fingerprint alone is no proof that it fits.
        if memory.order is not None and memory.order.max() < n_rows:
            order = np.array(memory.order)
        memory.order = order if config.warm_start else None

        is_sparse = not isinstance(rows.X, np.ndarray)
        plan = config.plan(network, head, config.rows_per_batch(len(order)), is_sparse)
        run = self._load(config, problem, plan, parameters)
        # Weights from other data can give unscaled rows any loss.
        is_known = config.standardize or not fitted
        usual = partial(usual_loss, data) if is_known else lambda: math.inf
        solve = partial(run.fit, order, validation, Alarm(config, head, usual))
        self._train(run, data, n_rows, alpha, observers, solve, config.max_iter)
        return profile

    def partial_fit_quickly(self, config: Config, X: np.ndarray, y: np.ndarray) -> bool:
        """Do as `partial_fit` if nothing needs setting up, and say whether that was so.

        X and y are matrices that may not be finite. The head is that of the last call.
        """
        staging, scales, n_rows = self._staging, self.scales, len(X)
        if staging is None or not self._is_current(config):
            return False
        # A batch that has to be clipped to the rows calls for a warning.
        if not isinstance(config.batch_size, str) and config.batch_size > n_rows:
            return False
        if not staging.take(X, y, scales, self.memory.n_counted):
            return False
        if scales.first_rows is not None:
            scales = scales.waiting(Rows(X, y), self.memory.n_counted)
            if scales is None:
                return False
        self._attempt(self._train_staged, config, scales, staging.data, n_rows)
        return True

    def _train_staged(
        self, config: Config, scales: Scales, data: Dataset, n_rows: int
    ) -> None:
        run: Any = self._run
        self.scales, self.memory = scales, (memory := self.memory.copy())
        memory.n_counted += n_rows
        memory.total_weight += n_rows
        self._train(run, data, n_rows, config.alpha, (), run.continue_once, 1, True)

    @property
    def head(self) -> Head | None:
        """Of the last call, if that was part of a stream."""
        return None if self._run is None else self._run.head

    def _is_current(self, config: Config) -> bool:
        """Whether the last call's trainer holds the model as it is, for this config."""
        run, fitted = self._run, self.fitted
        return (
            run is not None
            and fitted is not None
            and run.config is config
            and fitted.link == run.head.link
            and not fitted.is_edited()
        )

    def _partial_fit(self, config: Config, problem: Problem, observers: Any) -> None:
        rows, head, _ = problem
        run: Any = self._run
        batch_size = config.rows_per_batch(len(rows.y), SHORT_CALL)
        is_sparse = not isinstance(rows.X, np.ndarray)
        fitted, scales = self.fitted, self.scales
        if (
            self._is_current(config)
            and run.head is head
            and (batch_size, is_sparse) == (run.plan.batch_size, run.plan.sparse)
            and rows.X.shape[1] == run.plan.network.sizes[0]
        ):
            self.memory = self.memory.copy()
            network, parameters = run.plan.network, None
        else:
            network = problem.network(config, fitted)
            run, parameters = None, self._resume(config, network, True)
            self.memory.fingerprint = self.memory.order = None
            if not (fitted and self._keeps_scales(config, problem)):
                self.scales = scales = Scales(config.standardize, first_rows=())
                self.memory.n_counted, self.memory.total_weight = 0, 0.0
                self.memory.was_trained = fitted is not None
            if fitted:
                self.memory.was_trained |= fitted.is_edited()
                parameters = fitted.parameters_under(scales.scaling)

        if (moved := self._rescale(config, problem, network)) is not None:
            parameters = moved
        if fitted and scales.first_rows is None and self.scales.have_leapt(scales):
            # The rows so far outside gave gradients whose squares would stall Adam for
            # many thousands of steps.
            run, self.memory = None, self.memory.for_new_problem(config.solver)
            if parameters is None:
                parameters = fitted.parameters_under(scales.scaling)
        if run is None:
            plan = config.plan(network, head, batch_size, is_sparse)
            run, self._staging = self._load(config, problem, plan, parameters), None
            if batch_size <= SHORT_CALL and not is_sparse:
                self._staging = Staging(plan, head, rows.y.shape[1])
        elif parameters is not None:
            run.trainer.load(parameters.astype(network.dtype, copy=False)[np.newaxis])
        if self._staging:
            self._staging.is_stale = True
        setting = head.setting(self.scales.scaling, self.scales.target_spread)
        problem = Problem(self.scales.tamed(rows), head)
        data, alpha = self._training_data(config, problem, setting, network.dtype)
        self._train(run, data, len(rows.y), alpha, observers, run.continue_once)

    def _keeps_scales(self, config: Config, problem: Problem) -> bool:
        scales = self.scales
        return scales is not None and scales.suit(config.standardize, *problem[:2])

    def _rescale(
        self, config: Config, problem: Problem, network: Network
    ) -> np.ndarray | None:
        """Show a stream's rows to its scales. Return parameters if those must move."""
        old, memory, fitted = self.scales, self.memory, self.fitted
        is_choosing = old.first_rows is not None
        extend = old.choosing if is_choosing else old.including
        self.scales = new = extend(problem.rows, problem.head, memory.n_counted)
        if new.scaling is old.scaling:
            return None
        new.scaling.check_range(network)
        if fitted is None:
            return None
        if not is_choosing:
            return resuming.widened(fitted, old, new, memory.learning_rate(config))
        # Early scales are mostly noise, so a young network keeps its standardized
        # weights, as it would behind a running scaler.
        return fitted.parameters_under((new if memory.was_trained else old).scaling)

    def _resume(self, config: Config, network: Network, is_same_problem: bool) -> Any:
        """Take a copy of the memory to work on, and draw weights if there are none."""
        memory, parameters = self.memory, None
        if self.fitted is None or memory is None:
            generator = randomness.generator_for(config.random_state)
            if self.fitted is None:
                parameters = randomness.draw_parameters(network, config, generator)
            state = randomness.state_of(generator)
            self.memory = Memory(config.solver, state, zlib.crc32(state.data))
            if not isinstance(config.random_state, Integral):
                self._generator = generator, state
        elif (
            is_same_problem
            and memory.solver == config.solver
            and memory.moments is not None
            and memory.moments.shape[1] == network.n_parameters
        ):
            self.memory = memory.copy()
        else:
            self.memory = memory.for_new_problem(config.solver)
        return parameters

    def _load(
        self, config: Config, problem: Problem, plan: Plan, parameters: Any
    ) -> Any:
        """Put the parameters and any moments into a new trainer."""
        trainer = get_backend(config.device).Trainer(plan)
        kind = LBFGS if config.solver == "lbfgs" else Epochs
        self._run = run = kind(trainer, plan, config, problem.head)
        dtype, moments = plan.network.dtype, self.memory.moments
        # From here on the moments are this learner's own, to save into at each call.
        if moments is None:
            trainer.load(parameters.astype(dtype, copy=False)[np.newaxis])
            self.memory.moments = np.zeros((run.n_moments, len(parameters)), dtype)
        else:
            trainer.load(state := np.vstack([parameters, moments], dtype=dtype))
            self.memory.moments = state[1:]
        return run

    def _training_data(
        self, config: Config, problem: Problem, setting: Any, dtype: np.dtype
    ) -> tuple[Dataset, float]:
        """Count the rows, and return them with the `alpha` that suits their weights."""
        rows, memory, alpha = problem.rows, self.memory, config.alpha
        if rows.weights is None:
            memory.n_counted += len(rows.y)
            memory.total_weight += len(rows.y)
        else:
            memory.n_counted += rows.n_counted
            memory.total_weight += float(rows.weights.sum())
            mean = memory.total_weight / (memory.n_counted or 1)
            weights, alpha = usable_weights(rows.weights, mean, config)
            rows = Rows(rows.X, rows.y, weights)
        return dataset(rows, problem.head, self.scales.scaling, setting, dtype), alpha

    def _train(
        self,
        run: Run,
        data: Dataset,
        n_rows: int,
        alpha: float,
        observers: Sequence[Observer],
        solve: Callable[[], None],
        max_iter: int = 1,
        keeps_data: bool = False,
    ) -> None:
        display = open_display(max_iter) if run.config.verbose else None
        observers = (display, *observers) if display else observers
        self.history = run.begin(self.memory, alpha, observers, n_rows)
        try:
            run.trainer.bind(data)
            solve()
            self._save(run)
        except KeyboardInterrupt:
            with suppress(ValueError):
                self._save(run)
            raise
        finally:
            run.trainer.release(keeps_data)
            if display:
                display.close()

    def _save(self, run: Run) -> None:
        network, head = run.plan.network, run.head
        parameters = np.empty(network.n_parameters, network.dtype)
        if not run.save(parameters, self.memory.moments):
            raise divergence_error(run.config)
        self.fitted = FittedNetwork(
            network,
            parameters,
            self.scales.scaling,
            head.link,
            run.config.runtime,
            head.quantiles,
            self.fitted,
        )
        if self._generator:
            randomness.catch_up(*self._generator, self.memory.shuffler)
            self._generator = None

    def checkpoint(self) -> "Learner":
        """From an observer: return the training so far, safe from what follows."""
        assert self._run is not None
        twin = Learner(None, self.scales, memory := self.memory.copy())
        memory.moments = np.empty_like(memory.moments)
        memory.order = None if memory.order is None else memory.order.copy()
        twin.history = self.history
        twin._save(self._run)
        return twin

    def to_plain(self) -> dict[str, Any]:
        """Return builtins and arrays, so that no pickle names one of our classes."""
        memory = self.memory and vars(self.memory.copy())
        if memory and memory["moments"] is not None:
            memory["moments"] = memory["moments"].copy()
        return {
            "network": self.fitted and self.fitted.to_plain(),
            "scales": self.scales and self.scales.to_plain(),
            "memory": memory,
            "training_mean": self.training_mean,
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Learner":
        fitted = FittedNetwork.from_plain(plain["network"])
        scales = plain["scales"] and Scales.from_plain(plain["scales"], fitted.scaling)
        learner = cls(fitted, scales, plain["memory"] and Memory(**plain["memory"]))
        learner.training_mean = plain.get("training_mean")
        return learner
