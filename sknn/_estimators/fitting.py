"""One call of `fit` or `partial_fit`, from checked data to new fitted attributes."""

import zlib
from contextlib import suppress
from copy import copy, deepcopy
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from sknn._backends import get_backend
from sknn._backends.interface import Network, Plan, Trainer
from sknn._estimators import parameters, resuming
from sknn._estimators.problem import Problem, Standardizer
from sknn._estimators.state import State
from sknn._formulas.losses import LOSSES
from sknn._formulas.optimizers import OPTIMIZERS
from sknn._training import randomness
from sknn._training.divergence import Alarm, divergence_error
from sknn._training.epochs import Epochs
from sknn._training.lbfgs import LBFGS
from sknn._training.progress import open_display
from sknn._training.run import Memory, Observer, Options, Run
from sknn._training.validation import Validation

CURVES = ("loss_curve_", "validation_scores_", "validation_loss_curve_")
FITTED = (
    *CURVES,
    *("coefs_", "intercepts_", "n_layers_", "n_outputs_", "out_activation_"),
    *("n_iter_", "t_", "loss_", "best_loss_", "best_validation_score_"),
    *("n_features_in_", "feature_names_in_", "classes_", "standardized_", "_state"),
)
"""Every attribute that training sets."""


class Call:
    """Reads the model when it is made, and writes to it only in `publish`."""

    run: Run

    def __init__(
        self, model: Any, options: Options, problem: Problem, is_stream: bool
    ) -> None:
        """In a stream, this call's rows extend the statistics of the earlier ones."""
        self.model, self.options, self.problem = model, options, problem
        self.is_published = False
        X, hidden = problem.rows.X, parameters.hidden_sizes(model.hidden_layer_sizes)
        sizes = X.shape[1], *hidden, problem.n_outputs
        self._weights, dtype = None, X.dtype if X.dtype.kind == "f" else np.float64
        if "coefs_" in model.__dict__:
            self._weights, dtype = resuming.resumable_weights(
                model, sizes, problem.loss
            )
        self.network = Network(sizes, model.activation, np.dtype(model.dtype or dtype))
        parameters.refuse_if_too_large(self.network, options.solver)
        self._old = old = model._state.suited_to(sizes)
        self._standardizer = standardizer = Standardizer(
            model, problem, old if is_stream else None
        )
        if self._weights and not is_stream:
            standardizer.keep_idle_scales(old.scaling)
        # A stream's float64 scales are too slow to check again at each call.
        if not (is_stream and old.memory and self.network.dtype.itemsize == 8):
            standardizer.scaling.check_range(self.network)
        if standardizer.penalty_factor != 1:
            alpha = options.alpha * standardizer.penalty_factor
            self.options = options._replace(alpha=alpha)
        self._data = standardizer.dataset(problem.rows, self.network.dtype)
        self._fingerprint: int | None = None
        self._split_stream = old.split_stream

    def _start(
        self, keeps_predictions: bool, is_same_problem: bool
    ) -> tuple[np.ndarray, Memory]:
        """Return the parameters and moments to begin with, and the solver's memory."""
        old, network, solver = self._old, self.network, self.options.solver
        n_moments = OPTIMIZERS[self.options.optimizer].n_moments
        state = np.zeros((1 + n_moments, network.n_parameters), network.dtype)
        self._generator = None
        if self._weights is None or old.memory is None:
            self._generator = check_random_state(self.model.random_state)
            if self._weights is None:
                randomness.draw_parameters(network, self._generator, state[0])
            else:
                self._standardizer.scaling.unfold(self._weights, network, state[0])
            self._taken = stream = randomness.stream_of(self._generator)
            return state, Memory(solver, stream.copy(), zlib.crc32(stream.data))
        if not self.model.standardize:
            self._standardizer.scaling.unfold(self._weights, network, state[0])
        elif keeps_predictions:
            new = self._standardizer.scaling
            resuming.keep_predictions(
                self._weights, network, old.scaling, new, state[0]
            )
        else:
            old.scaling.unfold(self._weights, network, state[0])
        if old.memory.moments is None or old.memory.moments.shape != state[1:].shape:
            is_same_problem = False
        memory = resuming.carried_over(old.memory, solver, is_same_problem)
        if memory.moments is not None:
            state[1:] = memory.moments
        return state, memory

    def _plan(self, batch_size: int) -> Plan:
        options = self.options
        return Plan(
            self.network,
            self.problem.loss,
            options.optimizer,
            batch_size,
            not isinstance(self.problem.rows.X, np.ndarray),
            options.dropout > 0 and options.solver != "lbfgs",
            parameters.plain(self.model.n_threads),
        )

    def _solve(self) -> None:
        raise NotImplementedError

    def train(self, *observers: Observer) -> None:
        """Train and publish. After Ctrl-C the model so far is published too."""
        run, display = self.run, None
        if self.model.verbose:
            display = open_display(run.options.max_iter)
        run.observers = (display, *observers) if display else observers
        try:
            run.trainer.bind(self._data)
            self._solve()
            self.publish()
        except KeyboardInterrupt:
            if not self.is_published:
                with suppress(ValueError):
                    self.publish()
            raise
        finally:
            run.trainer.release()
            if display:
                display.close()

    def _attributes(self) -> dict[str, Any]:
        """Return the fitted attributes as of now, but for the curves."""
        model, run, standardizer = self.model, self.run, self._standardizer
        state, memory, scaling = run.state(), run.memory, standardizer.scaling
        fingerprint = self._fingerprint
        if not np.isfinite(state[0]).all():
            raise divergence_error(self.options)
        weights = scaling.fold(state[0], self.network)
        if fingerprint is not None:
            fingerprint = resuming.with_weights(fingerprint, weights)
        memory.moments = state[1:].copy() if len(state) > 1 else None
        stops_early = self.options.early_stopping and not isinstance(run, LBFGS)
        return {
            "coefs_": weights.coefs,
            "intercepts_": weights.intercepts,
            "n_layers_": len(self.network.sizes),
            "n_outputs_": self.problem.n_outputs,
            "out_activation_": LOSSES[self.problem.loss].link,
            "standardized_": scaling.standardized,
            "n_iter_": len(run.losses),
            "t_": model.__dict__.get("t_", 0) + run.n_rows_trained,
            "loss_": run.losses[-1] if run.losses else run.first_loss,
            "best_loss_": None if stops_early else memory.best_loss,
            "best_validation_score_": memory.best_score if stops_early else None,
            "_state": State(
                scaling,
                standardizer.statistics,
                weights.precise,
                memory,
                fingerprint,
                self._split_stream,
                standardizer.recent_targets,
            ),
        }

    def _extend_curves(self, fields: dict[str, Any]) -> None:
        run = self.run
        curves = run.losses, run.validation_scores, run.validation_losses
        for name, curve in zip(CURVES, curves, strict=True):
            # In place, as copies would make a long stream quadratic.
            if fields.get(name) is None:
                fields[name] = list(curve) if curve or curve is run.losses else None
            else:
                fields[name] += curve

    def checkpoint(self) -> dict[str, Any]:
        """Return the fitted attributes as of now, safe from further training."""
        fields = {name: copy(self.model.__dict__.get(name)) for name in CURVES}
        if not self.is_published:
            self._extend_curves(fields)
            fields.update(deepcopy(self._attributes()))
        return fields

    def publish(self) -> None:
        fields, run = self.model.__dict__, self.run
        fields.update(self._attributes())
        self.is_published = True
        self._extend_curves(fields)
        if self._generator and not isinstance(self.model.random_state, Integral):
            randomness.catch_up(self._generator, self._taken, run.memory.stream)


class Fit(Call):
    def __init__(self, model: Any, options: Options, problem: Problem) -> None:
        X, y, weights = problem.rows
        if weights is not None and not weights.any():
            raise ValueError(
                "Sample weights must contain at least one non-zero number."
            )
        is_lbfgs, fraction = options.solver == "lbfgs", float(model.validation_fraction)
        splits = options.early_stopping and not (is_lbfgs or problem.held_out)
        if splits:
            randomness.check_split(len(y), fraction, problem.strata())
        super().__init__(model, options, problem, is_stream=False)
        self._fingerprint = resuming.fingerprint(
            X,
            y,
            weights,
            splits and fraction,
            [parameters.plain(getattr(model, n, None)) for n in parameters.OBJECTIVE],
        )
        is_same_problem = self._weights is not None and self._old.fingerprint == (
            resuming.with_weights(self._fingerprint, self._weights)
        )
        state, memory = self._start(True, is_same_problem)
        if self._weights is None:
            self._standardizer.silence_constants(self.network.split(state[0]))
        self._validation, self._order = None, np.arange(len(y), dtype=np.int64)
        if splits:
            self._hold_out(fraction, memory)
        elif problem.held_out and not is_lbfgs:
            data = self._standardizer.dataset(problem.held_out, self.network.dtype)
            rows = np.arange(len(data.targets), dtype=np.int64)
            self._validation = Validation(data, rows, problem.loss)
        # Kernels trust the order, so a fingerprint alone is no proof that it fits.
        if memory.order is not None and memory.order.max() < len(y):
            self._order = np.array(memory.order)
        memory.order = self._order if model.warm_start else None
        batch_size = "full" if is_lbfgs else model.batch_size
        plan = self._plan(parameters.rows_per_batch(batch_size, len(self._order)))
        trainer = get_backend(model.device).Trainer(plan)
        trainer.load(state)
        self.run = (LBFGS if is_lbfgs else Epochs)(trainer, plan, self.options, memory)

    def _hold_out(self, fraction: float, memory: Memory) -> None:
        problem, is_first = self.problem, self._split_stream is None
        if is_first:
            self._split_stream = memory.stream
        generator = randomness.generator_of(self._split_stream)
        self._order, rows = randomness.hold_out(
            len(self._order), fraction, problem.strata(), generator
        )
        if is_first:
            memory.stream = randomness.stream_of(generator)
        weights = problem.rows.weights
        if weights is not None and not weights[self._order].any():
            raise ValueError("The sample weights of the training rows are all zero.")
        self._validation = Validation(self._data, rows, problem.loss)

    def _solve(self) -> None:
        if isinstance(self.run, Epochs):
            standardizer, is_new = self._standardizer, self._weights is None
            usual = standardizer.untrained_loss if is_new else standardizer.usual_loss
            alarm = Alarm(self.options, self.run.plan, usual)
            self.run.fit(self._order, self._validation, alarm)
        elif isinstance(self.run, LBFGS):
            self.run.fit(self._order)


class PartialFit(Call):
    run: Epochs
    # Before this many rows, a change of scaling is noise that the model should ignore.
    SETTLED_ROWS = 200
    # Calls of up to this many rows share a trainer, whatever their sizes.
    SHORT_CALL = 256

    def __init__(
        self,
        model: Any,
        options: Options,
        problem: Problem,
        spare: dict[tuple, Trainer],
    ) -> None:
        """`spare` lends the last call's trainer, whose buffers are slow to set up."""
        super().__init__(model, options._replace(max_iter=1), problem, is_stream=True)
        old, n_rows = self._old, len(problem.rows.y)
        # Otherwise the network keeps its weights, as it would behind a running scaler.
        flips = old.scaling.standardized != self._standardizer.scaling.standardized
        is_settled = not 0 < old.statistics.n_rows < self.SETTLED_ROWS
        state, memory = self._start(flips and is_settled, True)
        memory.order = None
        batch_size = parameters.rows_per_batch(
            model.batch_size, n_rows, self.SHORT_CALL
        )
        plan = self._plan(batch_size)
        self._spare, self._key = spare, (plan, model.device)
        trainer = spare.pop(self._key, None) or get_backend(model.device).Trainer(plan)
        trainer.load(state)
        self.run = Epochs(trainer, plan, self.options, memory)

    def _solve(self) -> None:
        order = np.arange(len(self.problem.rows.y), dtype=np.int64)
        alarm = Alarm(self.options, self.run.plan, self._standardizer.usual_loss)
        self.run.continue_once(order, alarm)
        self._spare.clear()
        self._spare[self._key] = self.run.trainer
