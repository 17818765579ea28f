"""What `fit` and `partial_fit` share, from checked data to new fitted attributes."""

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
from sknn._estimators.inputs import all_finite
from sknn._estimators.problem import Problem, Standardizer
from sknn._estimators.scaling import Weights
from sknn._estimators.state import State
from sknn._formulas.losses import LOSSES
from sknn._training import randomness
from sknn._training.divergence import divergence_error
from sknn._training.lbfgs import LBFGS
from sknn._training.progress import open_display
from sknn._training.run import Memory, Observer, Options, Run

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
    max_iter: int

    def __init__(
        self,
        model: Any,
        options: Options,
        problem: Problem,
        is_stream: bool,
        known: tuple[Network, Weights] | None = None,
    ) -> None:
        """In a stream, this call's rows extend the statistics of the earlier ones.

        `known` spares the checks of a model that is as the last call left it.
        """
        self.model, self.options, self.problem = model, options, problem
        self.is_published = False
        self.network, self._weights = known or self._network_and_weights()
        self._old = old = model._state.suited_to(self.network.sizes)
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
        self._data = standardizer.training_data(self.network.dtype)
        self._fingerprint: int | None = None
        self._split_stream = old.split_stream

    def _network_and_weights(self) -> tuple[Network, Weights | None]:
        model, problem, X = self.model, self.problem, self.problem.rows.X
        hidden = parameters.hidden_sizes(model.hidden_layer_sizes)
        sizes = X.shape[1], *hidden, problem.n_outputs
        weights, dtype = None, X.dtype if X.dtype.kind == "f" else np.float64
        if "coefs_" in model.__dict__:
            weights, dtype = resuming.resumable_weights(model, sizes, problem.loss)
        network = Network.dense(sizes, model.activation, np.dtype(model.dtype or dtype))
        parameters.refuse_if_too_large(network, self.options.solver)
        return network, weights

    def _start(
        self, keeps_predictions: bool, is_same_problem: bool
    ) -> tuple[np.ndarray, Memory]:
        """Return the parameters to begin with, as one row, and the solver's memory."""
        old, network, solver = self._old, self.network, self.options.solver
        state = np.empty((1, network.n_parameters), network.dtype)
        self._generator = None
        if self._weights is None or old.memory is None:
            self._generator = check_random_state(self.model.random_state)
            if self._weights is None:
                randomness.draw_parameters(network, self._generator, state[0])
            else:
                self._standardizer.scaling.unfold(self._weights, state[0])
            self._taken = stream = randomness.stream_of(self._generator)
            return state, Memory(solver, stream.copy(), zlib.crc32(stream.data))
        if not self.model.standardize:
            self._standardizer.scaling.unfold(self._weights, state[0])
        elif keeps_predictions:
            new = self._standardizer.scaling
            resuming.keep_predictions(self._weights, old.scaling, new, state[0])
        else:
            old.scaling.unfold(self._weights, state[0])
        if old.memory.moments is None or old.memory.moments.shape[1] != state.size:
            is_same_problem = False
        return state, resuming.carried_over(old.memory, solver, is_same_problem)

    def _new_trainer(self, plan: Plan, state: np.ndarray, memory: Memory) -> Trainer:
        trainer = get_backend(self.model.device).Trainer(plan)
        trainer.load(
            state if memory.moments is None else np.vstack([state, memory.moments])
        )
        return trainer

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
            display = open_display(self.max_iter)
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
        if not all_finite(state[0]):
            raise divergence_error(self.options)
        weights = scaling.fold(state[0], self.network)
        if fingerprint is not None:
            fingerprint = resuming.with_weights(fingerprint, weights)
        memory.moments = state[1:] if len(state) > 1 else None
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
