"""The regressor."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.metaestimators import available_if

from sknn._backends.interface import FLOATS
from sknn._estimators import docstrings
from sknn._estimators.base import BaseMLP, has_minibatches
from sknn._estimators.inputs import check_targets
from sknn._estimators.parameters import CONSTRAINTS
from sknn._estimators.problem import Problem, Rows
from sknn._formulas.losses import REGRESSION_LOSSES


class MLPRegressorXW(RegressorMixin, BaseMLP):
    __doc__ = f"""A multilayer perceptron for regression, in place of `MLPRegressor`.

    Each layer maps rows X to ``f(X @ W + b)``.

    Parameters
    ----------
    loss : str, default="squared_error"
        Or "poisson" (for counts), "absolute_error", "huber" or "quantile".
    {docstrings.PARAMETERS}
    huber_delta : float, default=1.0
        Where Huber's loss turns linear, in units of the target's robust spread.
    quantile : float, default=0.5
        The quantile that ``loss="quantile"`` predicts.

    Attributes
    ----------
    {docstrings.ATTRIBUTES}
    """

    _sklearn_class = "MLPRegressor"
    _parameter_constraints: ClassVar[dict[str, list]] = {
        **CONSTRAINTS,
        "loss": [StrOptions(set(REGRESSION_LOSSES))],
        "huber_delta": [Interval(Real, 0, None, closed="neither")],
        "quantile": [Interval(Real, 0, 1, closed="neither")],
    }
    loss: str

    def __init__(
        self,
        loss: str = "squared_error",
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 1e-3,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: bool | int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        dropout: float = 0.0,
        weight_decay: float = 0.0,
        standardize: bool | str = "auto",
        dtype: Any = None,
        n_threads: int | None = None,
        device: str = "cpu",
        huber_delta: float = 1.0,
        quantile: float = 0.5,
    ) -> None:
        self._keep(locals())

    def _targets(self, y: Any, n_rows: int, name: str) -> np.ndarray:
        y = check_targets(self, y, n_rows, FLOATS, name).reshape(n_rows, -1)
        if self.loss == "poisson" and y.min() < 0:
            raise ValueError(f"loss='poisson' needs {name} to have no negative values.")
        return y

    def _problem(
        self, X: Any, y: Any, weights: np.ndarray | None, **more: Any
    ) -> Problem:
        y = self._targets(y, X.shape[0], "y")
        return Problem(Rows(X, y, weights), self.loss, y.shape[1])

    def _held_out(self, X: Any, y: Any, weights: Any, problem: Problem) -> Rows:
        y = self._targets(y, X.shape[0], "y_val")
        if y.shape[1] != problem.n_outputs:
            raise ValueError(
                f"y_val has {y.shape[1]} columns, and y has {problem.n_outputs}."
            )
        return Rows(X, y, weights)

    @available_if(has_minibatches)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one pass over these rows, from where the model stands.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Numeric inputs, in any units. One row is enough.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        self : object
            The fitted model.
        """
        return self._partial_fit(X, y, sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the targets.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Inputs, in the units of those in `fit`.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The predictions.
        """
        outputs = self._outputs(X)
        return outputs.ravel() if outputs.shape[1] == 1 else outputs
