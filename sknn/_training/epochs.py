"""Adam and SGD: the loop over epochs, its schedules, and when it stops."""

import math

import numpy as np

from sknn._formulas.optimizers import Settings
from sknn._host.shuffles import shuffle_in_place
from sknn._training.divergence import Alarm, divergence_error
from sknn._training.run import Run
from sknn._training.validation import Validation, Verdict

RATE_CUT, SMALLEST_RATE = 5.0, 1e-6
# At this accuracy no class is left to learn, though the loss can fall for ever.
PERFECT = 1 - 1e-12


class Epochs(Run):
    _best: np.ndarray | None = None

    def state(self) -> np.ndarray:
        state = self.trainer.state()
        if self._best is not None:
            state[:1] = self._best
        return state

    def fit(
        self, order: np.ndarray, validation: Validation | None, alarm: Alarm
    ) -> None:
        """Train on the rows `order`, which is shuffled in place, until a stop."""
        options, memory = self.options, self.memory
        settings = self._settings()
        is_cosine = options.learning_rate == "cosine"
        if is_cosine:
            length = options.max_iter * -(-len(order) // self.plan.batch_size)
            settings = settings._replace(cosine_start=memory.step, cosine_length=length)
        if validation and options.early_stopping and memory.step:
            # The validation rows may have changed since the last call.
            self._best = self.trainer.state(1)
            verdict = validation.judge(self.trainer)
            memory.best_score, memory.loss_at_best_score = verdict
        for _ in range(options.max_iter):
            stops = self._iterate(order, settings, validation, alarm)
            if stops or self._has_converged(is_cosine):
                break
            if options.solver == "sgd":
                settings = settings._replace(learning_rate=self._learning_rate())
        else:
            if not is_cosine:
                self.shortfall = (
                    f"Stochastic Optimizer: Maximum iterations ({options.max_iter}) "
                    "reached before the loss settled. Raise max_iter to train longer."
                )
        alarm.check_result()

    def continue_once(self, order: np.ndarray, alarm: Alarm) -> None:
        """Train for one epoch of a stream, whose length no schedule can know."""
        self._iterate(order, self._settings(), None, alarm)
        self._has_converged(is_cosine=False)

    def _settings(self) -> Settings:
        options = self.options
        is_adam = options.solver == "adam"
        return Settings(
            self._learning_rate(),
            options.alpha,
            options.weight_decay,
            1 - (options.beta_1 if is_adam else options.momentum),
            1 - options.beta_2,
            options.epsilon,
            corrects_bias=is_adam,
            dropout=options.dropout,
            dropout_seed=self.memory.dropout_seed,
        )

    def _follows(self, schedule: str) -> bool:
        return self.options.solver == "sgd" and self.options.learning_rate == schedule

    def _learning_rate(self) -> float:
        rate = self.options.learning_rate_init
        if self._follows("invscaling"):
            return rate * (self.memory.rows_seen + 1) ** -self.options.power_t
        if self._follows("adaptive"):
            return rate / RATE_CUT**self.memory.rate_cuts
        return rate

    def _iterate(
        self,
        order: np.ndarray,
        settings: Settings,
        validation: Validation | None,
        alarm: Alarm,
    ) -> bool:
        """Run and record one epoch, and return whether an observer asks to stop."""
        memory, n_rows = self.memory, len(order)
        self._begin_iteration()
        if self.options.shuffle and n_rows > 1:
            shuffle_in_place(order, memory.stream)
        epoch = self.trainer.train(order, settings, memory.step)
        loss, has_updated = self._reported_loss(epoch), epoch.step > memory.step
        alarm.check_epoch(epoch)
        verdict = validation and validation.judge(self.trainer)
        memory.step = epoch.step
        memory.rows_seen += n_rows
        self.n_rows_trained += n_rows
        self.losses.append(loss)
        if verdict:
            self.validation_scores.append(verdict.score)
            self.validation_losses.append(verdict.loss)
        if validation and verdict and self.options.early_stopping:
            self._track_validation(verdict, validation.has_ties)
        elif has_updated:
            self._count(loss <= memory.best_loss - self.options.tol)
            memory.best_loss = min(memory.best_loss, loss)
        return self._end_iteration()

    def _track_validation(self, verdict: Verdict, breaks_ties: bool) -> None:
        memory, tol = self.memory, self.options.tol
        if math.isnan(verdict.loss):
            raise divergence_error(self.options)
        gain = verdict.score - memory.best_score
        # Accuracy can stay flat for long while a rare class is being learned.
        is_level = breaks_ties and gain >= 0
        drop = memory.loss_at_best_score - verdict.loss if is_level else -math.inf
        self._count(gain >= tol or (drop >= tol and verdict.score < PERFECT))
        if gain > 0 or drop > 0:
            memory.best_score, memory.loss_at_best_score = verdict
            self._best = self.trainer.state(1)

    def _count(self, has_improved: bool) -> None:
        self.memory.bad_epochs = 0 if has_improved else self.memory.bad_epochs + 1

    def _has_converged(self, is_cosine: bool) -> bool:
        """Act on a plateau: stop, or cut an adaptive learning rate."""
        options, memory = self.options, self.memory
        if memory.bad_epochs <= options.n_iter_no_change:
            return False
        if is_cosine and not options.early_stopping:
            return False
        memory.bad_epochs = 0
        stops = not self._follows("adaptive") or self._learning_rate() <= SMALLEST_RATE
        memory.rate_cuts += not stops
        measure = "Validation score" if options.early_stopping else "Training loss"
        action = "Stopping."
        if not stops:
            action = f"Setting learning rate to {self._learning_rate():f}"
        elif self._follows("adaptive"):
            action = "Learning rate too small. Stopping."
        for observer in self.observers:
            observer.announce(
                f"{measure} did not improve more than tol={options.tol:f} for "
                f"{options.n_iter_no_change} consecutive epochs. {action}"
            )
        return stops
