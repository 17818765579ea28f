"""The regressor."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_pinball_score, r2_score
from sklearn.utils.metaestimators import available_if

from sknn._backends.interface import FLOATS
from sknn._data.arrays import check_targets, ready_targets
from sknn._data.rows import Rows
from sknn._estimators import docstrings
from sknn._estimators.base import BaseMLP, has_minibatches
from sknn._estimators.parameters import CONSTRAINTS, LOSS_CONSTRAINTS
from sknn._model.heads import regression_head
from sknn._training.problem import Problem


class MLPRegressorXW(RegressorMixin, BaseMLP):
    __doc__ = f"""A multilayer perceptron for regression, in place of `MLPRegressor`.

    Each layer maps rows X to ``f(X @ W + b)``.

    Parameters
    ----------
    loss : str, default="squared_error"
        Or "absolute_error", "huber" or "quantile". Or, with a log link, "poisson" (for
        counts), "gamma" (positive amounts) or "tweedie" (amounts that are often 0).
    {docstrings.PARAMETERS}
    huber_delta : float, default=1.0
        Where Huber's loss turns linear, in units of the target's robust spread.
    quantile : float or sequence of float, default=0.5
        The quantile that ``loss="quantile"`` predicts. With a sequence, one network
        predicts each of them for a single target, and they never cross.
    tweedie_power : float, default=1.5
        For ``loss="tweedie"``, the power of the mean that the variance grows with. It
        lies between Poisson's 1 and gamma's 2.

    Attributes
    ----------
    {docstrings.ATTRIBUTES}
    """

    _sklearn_class = "MLPRegressor"
    _parameter_constraints: ClassVar[dict[str, list]] = CONSTRAINTS | LOSS_CONSTRAINTS

    def __init__(
        self,
        loss: str = "squared_error",
        hidden_layer_sizes: Any = (100,),
        activation: Any = "relu",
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
        quantile: Any = 0.5,
        tweedie_power: float = 1.5,
    ) -> None:
        self._keep(locals())

    def _problem(
        self, config: Any, X: Any, y: Any, weights: np.ndarray | None, **more: Any
    ) -> Problem:
        y = check_targets(self, y, X.shape[0], FLOATS, "y").reshape(X.shape[0], -1)
        numbers = config.quantile, config.huber_delta, config.tweedie_power
        head = regression_head(config.loss, y.shape[1], *numbers)
        head.check(y, "y")
        return Problem(Rows(X, y, weights), head)

    def _quick_targets(self, y: Any, n_rows: int, more: dict) -> np.ndarray | None:
        y = ready_targets(y)
        return None if y is None else y.reshape(len(y), -1)

    def _held_out(self, X: Any, y: Any, weights: Any, problem: Problem) -> Rows:
        y = check_targets(self, y, X.shape[0], FLOATS, "y_val").reshape(X.shape[0], -1)
        if y.shape[1] != (n_targets := problem.rows.y.shape[1]):
            raise ValueError(f"y_val has {y.shape[1]} columns, and y has {n_targets}.")
        problem.head.check(y, "y_val")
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
            The predictions. With a sequence of quantiles, one column for each.
        """
        fields = self.__dict__
        outputs = self._outputs(fields, X)
        is_flat = outputs.shape[1] == 1 and not fields["_learner"].fitted.quantiles
        return outputs.ravel() if is_flat else outputs

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², or for a sequence of quantiles the mean of their pinball D².

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Inputs, in the units of those in `fit`.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The true targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        score : float
            1 is perfect, and 0 is as good as the best constant.
        """
        levels = self._network(self.__dict__).quantiles
        return regression_score(y, self.predict(X), levels, sample_weight)


def regression_score(
    y: Any, predicted: np.ndarray, quantiles: tuple[float, ...], weights: Any
) -> float:
    """Return R², or if `predicted` has a column for each quantile, their pinball D²."""
    if not quantiles:
        return float(r2_score(y, predicted, sample_weight=weights))
    scores = [
        d2_pinball_score(y, column, sample_weight=weights, alpha=level)
        for level, column in zip(quantiles, predicted.T, strict=True)
    ]
    return float(np.mean(scores))
