"""How regression and classification differ: targets, outputs and their blend."""

from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import minimize, nnls
from scipy.special import log_softmax

from sknn._estimators.classifier import MLPClassifierXW
from sknn._estimators.regressor import MLPRegressorXW
from sknn._tabular.ensemble.insides import solve_last_layer

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Inputs, a task's `targets`, and weights."""

# A blend leans to equal shares as strongly as this many held-out rows would make it.
PRIOR_ROWS = 5.0


def unexplained(
    targets: np.ndarray, expected: np.ndarray, weights: np.ndarray
) -> float:
    """Return the squared error over the variance, of all outputs together."""
    error, variance = (
        np.average((targets - guess) ** 2, axis=0, weights=weights).sum()
        for guess in (expected, np.average(targets, axis=0, weights=weights))
    )
    return float(error / variance) if variance else 1.0


class Regression:
    """Targets and outputs are (rows, outputs), in units of about one deviation."""

    network_class = MLPRegressorXW

    def __init__(self, targets: np.ndarray) -> None:
        self.targets = targets
        self.strata = targets[:, 0]

    def as_matrix(self, targets: np.ndarray) -> np.ndarray:
        return targets

    def train(self, network: Any, training: Rows, held_out: Rows) -> None:
        # R² is the same after every epoch if the held-out targets are all equal.
        network.early_stopping = bool(np.ptp(held_out[1], axis=0).any())
        (X, y, weights), (X_val, y_val, weights_val) = training, held_out
        if y.shape[1] == 1:
            y, y_val = y.ravel(), y_val.ravel()
        network.fit(
            X, y, weights, X_val=X_val, y_val=y_val, sample_weight_val=weights_val
        )
        if network.loss == "squared_error" and network.n_layers_ > 2:
            solve_last_layer(network, training, held_out)

    @staticmethod
    def outputs(network: Any, inputs: np.ndarray) -> np.ndarray:
        return network.predict(inputs).reshape(len(inputs), -1).astype(np.float64)

    @staticmethod
    def expected(outputs: np.ndarray) -> np.ndarray:
        return outputs

    @staticmethod
    def blend(
        outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Return the shares of (stages, rows, outputs) with the least squared error."""
        errors = (outputs - targets) * np.sqrt(weights)[:, np.newaxis]
        products = np.einsum("sro,tro->st", errors, errors)
        products += np.diag(products.diagonal() * PRIOR_ROWS / len(targets) + 1e-30)
        # Least s'Ps on the simplex is proportional to least s'Ps - 2 sum(s) for s ≥ 0.
        root = np.linalg.cholesky(products / products.diagonal().min())
        shares, _ = nnls(root.T, solve_triangular(root, np.ones(len(root)), lower=True))
        return shares / shares.sum()


class Classification:
    """Targets are class numbers, and outputs are (rows, classes) of logits."""

    network_class = MLPClassifierXW

    def __init__(self, targets: np.ndarray, classes: np.ndarray) -> None:
        self.targets = self.strata = targets
        self._classes = classes

    def as_matrix(self, targets: np.ndarray) -> np.ndarray:
        return np.equal.outer(targets, np.arange(len(self._classes))).astype(np.float32)

    def train(self, network: Any, training: Rows, held_out: Rows) -> None:
        (X, y, weights), (X_val, y_val, weights_val) = training, held_out
        absent = np.setdiff1d(np.arange(len(self._classes)), y)
        if len(absent):
            # Rows of no weight give the network an output for every class.
            X = np.pad(X, [(0, len(absent)), (0, 0)])
            y, weights = np.append(y, absent), np.pad(weights, (0, len(absent)))
        network.early_stopping = True
        y, y_val = self._classes[y], self._classes[y_val]
        network.fit(
            X, y, weights, X_val=X_val, y_val=y_val, sample_weight_val=weights_val
        )

    @staticmethod
    def outputs(network: Any, inputs: np.ndarray) -> np.ndarray:
        return network.predict_log_proba(inputs).astype(np.float64)

    @staticmethod
    def expected(outputs: np.ndarray) -> np.ndarray:
        return np.exp(log_softmax(outputs, axis=1))

    @staticmethod
    def blend(
        outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Return the factors of (stages, rows, classes) with the least log loss.

        Their sum is free, so it is also the inverse temperature.
        """
        rows, equal = np.arange(len(targets)), np.full(len(outputs), 1 / len(outputs))

        def loss_and_gradient(factors: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(np.tensordot(factors, outputs, 1), axis=1)
            errors, drift = np.exp(logs), factors - equal
            errors[rows, targets] -= 1
            loss = PRIOR_ROWS * drift @ drift / 2 - weights @ logs[rows, targets]
            pull = np.tensordot(outputs, errors * weights[:, np.newaxis], 2)
            return loss, pull + PRIOR_ROWS * drift

        # A floor keeps the classes in order where the held-out rows show no skill.
        bounds = [(0.01, None)] * len(equal)
        return minimize(loss_and_gradient, equal, jac=True, bounds=bounds).x


Task = Regression | Classification
