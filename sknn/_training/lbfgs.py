"""SciPy's L-BFGS over the backend's loss and gradient."""

import math

import numpy as np
from scipy.optimize import minimize

from sknn._data.arrays import all_finite
from sknn._formulas.optimizers import Settings
from sknn._host.cores import serial_blas
from sknn._training.divergence import divergence_error
from sknn._training.run import Run


class LBFGS(Run):
    """Minimises what Adam and SGD descend: the penalty plus each output's loss."""

    _parameters: np.ndarray | None = None

    def save(self, parameters: np.ndarray, moments: np.ndarray) -> bool:
        # The trainer may hold a trial step that was not accepted.
        accepted = self._parameters
        parameters[...] = self.trainer.state(1)[0] if accepted is None else accepted
        return all_finite(parameters)

    def fit(self, rows: np.ndarray, *unused: object) -> None:
        """It needs no validation and no alarm, as its loss can only fall."""
        config, history, settings = (
            self.config,
            self.history,
            Settings(alpha=self.alpha),
        )
        latest_loss, is_iterating, was_stopped = math.nan, False, False

        def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal latest_loss, is_iterating
            if not is_iterating:
                is_iterating = True
                self._begin_iteration()
            self.trainer.load(parameters.astype(self.plan.network.dtype)[np.newaxis])
            epoch = self.trainer.train(rows, settings, 0)
            latest_loss = self._reported_loss(epoch.loss, epoch.penalty)
            if math.isnan(history.first_loss):
                if not math.isfinite(latest_loss):
                    raise divergence_error(config)
                history.first_loss = latest_loss
            gradient = self.trainer.state()[1].astype(np.float64)
            return epoch.loss + epoch.penalty, gradient

        def accept(parameters: np.ndarray) -> None:
            nonlocal is_iterating, was_stopped
            self._parameters, is_iterating = parameters, False
            self.memory.best_loss = latest_loss
            history.losses.append(latest_loss)
            if was_stopped := self._end_iteration():
                raise StopIteration

        self._parameters = self.trainer.state(1)[0].astype(np.float64)
        limits = {
            "maxiter": config.max_iter,
            "maxfun": config.max_fun,
            "gtol": config.tol,
        }
        with serial_blas:
            result = minimize(
                loss_and_gradient,
                self._parameters,
                method="L-BFGS-B",
                jac=True,
                callback=accept,
                options=limits,
            )
        if not (result.success or was_stopped):
            history.shortfall = (
                f"lbfgs failed to converge after {result.nit} iteration(s): "
                f"{result.message.rstrip(': ')}. Raising max_iter or max_fun may help."
            )
