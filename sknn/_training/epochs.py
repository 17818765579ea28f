"""Adam and SGD: the loop over epochs, its schedules, and when it stops."""

import math

import numpy as np

from sknn._backends.interface import Plateau, StintPlan
from sknn._formulas.optimizers import OPTIMIZERS, Settings
from sknn._formulas.stopping import track_loss
from sknn._host.shuffles import shuffle_in_place
from sknn._training.divergence import Alarm, divergence_error
from sknn._training.run import Run
from sknn._training.validation import Validation, Verdict

SMALLEST_RATE = 1e-6
# At this accuracy no class is left to learn, though the loss can fall for ever.
PERFECT = 1 - 1e-12


class Epochs(Run):
    _best: np.ndarray | None = None
    _last_settings = Settings()
    _in_order = np.zeros(0, np.int64)

    @property
    def n_moments(self) -> int:  # type: ignore[override]
        return OPTIMIZERS[self.plan.optimizer].n_moments

    def save(self, parameters: np.ndarray, moments: np.ndarray) -> bool:
        is_finite = self.trainer.save(parameters, moments)
        if self._best is not None:
            parameters[...] = self._best
        return is_finite

    def fit(
        self, order: np.ndarray, validation: Validation | None, alarm: Alarm
    ) -> None:
        """Train on the rows `order`, which is shuffled in place, until a stop."""
        config, memory = self.config, self.memory
        settings = self._settings()
        is_cosine = config.learning_rate == "cosine"
        if is_cosine:
            length = config.max_iter * -(-len(order) // self.plan.batch_size)
            settings = settings._replace(cosine_start=memory.step, cosine_length=length)
        if validation and config.early_stopping and memory.step:
            # The validation rows may have changed since the last call.
            self._best = self.trainer.state(1)
            verdict = validation.judge(self.trainer)
            memory.best_score, memory.loss_at_best_score = verdict
        while len(self.history.losses) < config.max_iter:
            arguments = order, settings, validation, alarm
            stops = not self._run_stint(*arguments) and self._iterate(*arguments)
            if stops or self._has_converged(is_cosine):
                break
            if config.solver == "sgd":
                settings = settings._replace(
                    learning_rate=self.memory.learning_rate(self.config)
                )
        else:
            if not is_cosine:
                self.history.shortfall = (
                    f"Stochastic Optimizer: Maximum iterations ({config.max_iter}) "
                    "reached before the loss settled. Raise max_iter to train longer."
                )
        alarm.check_result()

    def continue_once(self) -> None:
        """Train for one epoch of a stream, whose length no schedule can know.

        There is no alarm, as one bad cell can give a healthy model any finite loss.
        """
        if len(order := self._in_order) != self.n_rows:
            order = self._in_order = np.arange(self.n_rows, dtype=np.int64)
        self._iterate(order.copy() if self.n_rows > 1 else order, self._settings())
        if self.memory.bad_epochs > self.config.n_iter_no_change:
            self._has_converged(is_cosine=False)

    def _settings(self) -> Settings:
        """Return the same object while nothing changes, which spares a backend work."""
        config, last, rate = (
            self.config,
            self._last_settings,
            self.memory.learning_rate(self.config),
        )
        if rate != last.learning_rate or self.alpha != last.alpha:
            is_adam = config.solver == "adam"
            self._last_settings = Settings(
                rate,
                self.alpha,
                config.weight_decay,
                1 - (config.beta_1 if is_adam else config.momentum),
                1 - config.beta_2,
                config.epsilon,
                corrects_bias=is_adam,
                dropout=config.dropout,
                dropout_seed=self.memory.dropout_seed,
            )
        return self._last_settings

    def _follows(self, schedule: str) -> bool:
        return self.config.solver == "sgd" and self.config.learning_rate == schedule

    def _iterate(
        self,
        order: np.ndarray,
        settings: Settings,
        validation: Validation | None = None,
        alarm: Alarm | None = None,
    ) -> bool:
        """Run and record one epoch, and return whether an observer asks to stop."""
        memory, n_rows = self.memory, len(order)
        self._begin_iteration()
        if self.config.shuffle and n_rows > 1:
            memory.shuffler = np.array(memory.shuffler)
            shuffle_in_place(order, memory.shuffler)
        loss, penalty, step = self.trainer.train(order, settings, memory.step)
        self._record_loss(loss, penalty, alarm, step > memory.step)
        memory.step = step
        memory.rows_seen += n_rows
        self.history.n_rows_trained += n_rows
        if validation:
            verdict = validation.judge(self.trainer)
            if self._record_verdict(verdict, validation.has_ties):
                self._best = self.trainer.state(1)
        return self._end_iteration()

    def _run_stint(
        self,
        order: np.ndarray,
        settings: Settings,
        validation: Validation | None,
        alarm: Alarm,
    ) -> bool:
        """Run and record epochs up to the next that could stop, unless that is barred.

        The result is that of `_iterate`, with no Python between the epochs.
        """
        if self.observers or self._follows("invscaling"):
            return False
        config, memory, n_rows = self.config, self.memory, len(order)
        n_epochs, plateau = config.max_iter - len(self.history.losses), Plateau()
        patience = max(config.n_iter_no_change, memory.bad_epochs)
        if config.early_stopping:
            n_epochs = int(min(n_epochs, patience - memory.bad_epochs + 1))
        elif config.learning_rate != "cosine":
            tracked = memory.best_loss, memory.bad_epochs, config.tol
            plateau = Plateau(*tracked, patience, self._loss_divisor)
        memory.shuffler = np.array(memory.shuffler)
        shuffler = memory.shuffler if config.shuffle and n_rows > 1 else None
        held_out = validation.held_out if validation else None
        plan = StintPlan(order, shuffler, n_epochs, plateau, held_out)
        if (stint := self.trainer.train_stint(plan, settings, memory.step)) is None:
            return False
        memory.step = stint.step
        memory.rows_seen += n_rows * len(stint.losses)
        self.history.n_rows_trained += n_rows * len(stint.losses)
        verdicts = validation.verdicts(stint.outputs) if validation else []
        for i, loss in enumerate(stint.losses):
            self._record_loss(loss, stint.penalties[i], alarm, has_updated=True)
            if validation and self._record_verdict(verdicts[i], validation.has_ties):
                self._best = stint.parameters[i]
        return True

    def _record_loss(
        self, loss: float, penalty: float, alarm: Alarm | None, has_updated: bool
    ) -> None:
        config, memory = self.config, self.memory
        reported = self._reported_loss(loss, penalty)
        if not math.isfinite(reported):
            raise divergence_error(config)
        if alarm:
            alarm.check_epoch(loss)
        self.history.losses.append(reported)
        if has_updated and not config.early_stopping:
            memory.best_loss, memory.bad_epochs = track_loss(
                reported, memory.best_loss, memory.bad_epochs, config.tol
            )

    def _record_verdict(self, verdict: Verdict, breaks_ties: bool) -> bool:
        """Return whether the epoch's parameters are now the ones to keep."""
        memory, tol, (score, loss) = self.memory, self.config.tol, verdict
        self.history.validation_scores.append(score)
        self.history.validation_losses.append(loss)
        if not self.config.early_stopping:
            return False
        if math.isnan(loss):
            raise divergence_error(self.config)
        gain = score - memory.best_score
        # Accuracy can stay flat for long while a rare class is being learned.
        is_level = breaks_ties and gain >= 0
        drop = memory.loss_at_best_score - loss if is_level else -math.inf
        has_improved = gain >= tol or (drop >= tol and score < PERFECT)
        memory.bad_epochs = 0 if has_improved else memory.bad_epochs + 1
        if is_best := gain > 0 or drop > 0:
            memory.best_score, memory.loss_at_best_score = verdict
        return is_best

    def _has_converged(self, is_cosine: bool) -> bool:
        """Act on a plateau: stop, or cut an adaptive learning rate."""
        config, memory = self.config, self.memory
        if memory.bad_epochs <= config.n_iter_no_change:
            return False
        if is_cosine and not config.early_stopping:
            return False
        memory.bad_epochs = 0
        stops = (
            not self._follows("adaptive")
            or self.memory.learning_rate(self.config) <= SMALLEST_RATE
        )
        memory.rate_cuts += not stops
        measure = "Validation score" if config.early_stopping else "Training loss"
        action = "Stopping."
        if not stops:
            action = (
                f"Setting learning rate to {self.memory.learning_rate(self.config):f}"
            )
        elif self._follows("adaptive"):
            action = "Learning rate too small. Stopping."
        for observer in self.observers:
            observer.announce(
                f"{measure} did not improve more than tol={config.tol:f} for "
                f"{config.n_iter_no_change} consecutive epochs. {action}"
            )
        return stops
