"""What the regressor and the classifier share."""

import warnings
from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from sknn._data import arrays
from sknn._data.rows import Rows
from sknn._estimators import attributes, conversion, storage
from sknn._estimators.callbacks import CallbackSupport, train_with_callbacks
from sknn._estimators.explaining import ExplainingMLP
from sknn._estimators.parameters import CONSTRAINTS, is_default, to_config
from sknn._model.fitted import FittedNetwork
from sknn._sklearn_internals import (
    CALLBACKS,
    RemembersSignature,
    validate_parameter_constraints,
)
from sknn._training.config import Config
from sknn._training.learner import Learner
from sknn._training.problem import Problem
from sknn._training.run import Observer


def has_minibatches(model: Any) -> bool:
    if model.solver == "lbfgs":
        raise AttributeError("partial_fit needs solver='adam' or 'sgd', not 'lbfgs'.")
    return True


class BaseMLP(ExplainingMLP, CallbackSupport, RemembersSignature, BaseEstimator):
    """Checks parameters and data, and hands them to a learner that holds the model."""

    _parameter_constraints: ClassVar[dict[str, list]] = CONSTRAINTS
    _sklearn_class: ClassVar[str]
    _checked: Config | None = None
    """The parameters in frozen form, once they have proved valid."""
    _learner: Learner
    warm_start: bool

    coefs_ = attributes.WeightList("coefs")
    intercepts_ = attributes.WeightList("intercepts")
    out_activation_ = attributes.Link()

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments under their own names."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in self._parameter_constraints:
            self.__dict__.pop("_checked", None)

    def _config(self) -> Config:
        """Check the parameters, unless none has been set since the last check."""
        if (config := self._checked) is None:
            constraints = self._parameter_constraints
            parameters = {name: getattr(self, name) for name in constraints}
            # Checking every default as well would take a tenth of a small fit.
            chosen = {k: v for k, v in parameters.items() if not is_default(k, v)}
            validate_parameter_constraints(constraints, chosen, type(self).__name__)
            config = self._checked = to_config(parameters)
        return config

    def _quick_targets(self, y: Any, n_rows: int, more: dict) -> np.ndarray | None:
        """Return a stream's targets as a matrix, if they need no sample weights."""
        raise NotImplementedError

    def _problem(
        self, config: Config, X: Any, y: Any, weights: np.ndarray | None, **more: Any
    ) -> Problem:
        """Check and encode the targets that go with checked X and weights."""
        raise NotImplementedError

    def _held_out(self, X: Any, y: Any, weights: Any, problem: Problem) -> Rows:
        """Do the same for validation data."""
        raise NotImplementedError

    def _weighted(self, problem: Problem) -> Problem:
        """Apply any weights that follow from the targets."""
        return problem

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Train the network.

        If this raises, the model is as it was. After Ctrl-C it holds the training so
        far.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Numeric inputs, in any units.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Targets or labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. None may be negative.
        X_val : {array-like, sparse matrix} of shape (n_val, n_features), default=None
            Rows to score after each epoch. With `early_stopping`, they take the place
            of `validation_fraction`. L-BFGS does not use them.
        y_val : array-like of shape (n_val,) or (n_val, n_outputs), default=None
            The targets of `X_val`.
        sample_weight_val : array-like of shape (n_val,), default=None
            The weights of `X_val`.

        Returns
        -------
        self : object
            The fitted model.
        """
        draft = self._draft(is_blank=not (self.warm_start and self._has_weights()))
        # A list among the parameters may have been edited in place.
        draft._checked = None
        config = draft._config()
        rows, weights = draft._features_and_weights(X, sample_weight)
        problem = draft._problem(config, rows, y, weights)
        if any(part is not None for part in (X_val, y_val, sample_weight_val)):
            held_out = draft._validation_rows(X_val, y_val, sample_weight_val, problem)
            problem = problem._replace(held_out=held_out)
        given = {"sample_weight": sample_weight, "X_val": X_val, "y_val": y_val}
        self._learn(draft, "fit", config, draft._weighted(problem), X, y, given)
        if shortfall := draft._learner.history.shortfall:
            warnings.warn(shortfall, ConvergenceWarning, stacklevel=2)
        return self

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, **more: Any) -> Self:
        if sample_weight is None and self._partial_fit_quickly(X, y, more):
            return self
        # Once a model has been trained, checking its data sets no attribute.
        is_trained = "n_iter_" in self.__dict__
        draft = self if is_trained else self._draft(is_blank=not self._has_weights())
        config = draft._config()
        if config.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True")
        rows, weights = draft._features_and_weights(X, sample_weight)
        problem = draft._weighted(draft._problem(config, rows, y, weights, **more))
        given = {"sample_weight": sample_weight}
        self._learn(draft, "partial_fit", config, problem, X, y, given)
        return self

    def _partial_fit_quickly(self, X: Any, y: Any, more: dict) -> bool:
        """Go on with a stream if that needs no setting up, and say whether it did."""
        fields, config = self.__dict__, self._checked
        if config is None or CALLBACKS in fields:
            return False
        learner, rows = self._learner, arrays.ready_array(fields, X)
        targets = None if rows is None else self._quick_targets(y, len(rows), more)
        if rows is None or targets is None:
            return False
        before = learner.fitted
        try:
            return learner.partial_fit_quickly(config, rows, targets)
        finally:
            if learner.fitted is not before:
                attributes.record_progress(fields, learner)

    def _draft(self, is_blank: bool) -> Self:
        """Return a twin for checks to set attributes on, which a failed call drops."""
        draft = object.__new__(type(self))
        draft.__dict__ = self.__dict__.copy()
        if is_blank:
            draft.__dict__ = attributes.unfitted(draft.__dict__) | {
                "_learner": Learner()
            }
        return draft

    def _features_and_weights(
        self, X: Any, weights: Any
    ) -> tuple[Any, np.ndarray | None]:
        X = arrays.check_features(self, X, reset=self._learner.fitted is None)
        if weights is not None:
            weights = arrays.check_weights(weights, X.shape[0], "sample_weight")
        return arrays.in_row_order(X), weights

    def _validation_rows(self, X: Any, y: Any, weights: Any, problem: Problem) -> Rows:
        if X is None or y is None:
            raise ValueError("X_val and y_val must be passed together.")
        X = arrays.check_features(self, X, reset=False, name="X_val")
        X = arrays.stored_like(X, problem.rows.X)
        weights = arrays.check_weights(weights, X.shape[0], "sample_weight_val")
        if weights is not None and not weights.any():
            raise ValueError("The values of sample_weight_val are all zero.")
        return self._held_out(X, y, weights, problem)

    def _learn(
        self,
        draft: Self,
        method: str,
        config: Config,
        problem: Problem,
        X: Any,
        y: Any,
        given: dict[str, Any],
    ) -> None:
        """Call a method of the draft's learner, and tell callbacks of each epoch."""
        if CALLBACKS not in self.__dict__:
            return self._train(draft, method, config, problem)
        before = draft._learner.fitted

        def checkpoint() -> dict[str, Any]:
            fields = attributes.fitted(draft.__dict__)
            fields["loss_curve_"] = copy(fields.get("loss_curve_"))
            if (learner := draft._learner).fitted is before:
                attributes.record_call(fields, learner.checkpoint(), config)
            else:
                fields["_learner"] = Learner.from_plain(learner.to_plain())
            return fields

        train = partial(self._train, draft, method, config, problem)
        n_iterations = config.max_iter if method == "fit" else 1
        train_with_callbacks(self, method, train, n_iterations, X, y, given, checkpoint)

    def _train(
        self,
        draft: Self,
        method: str,
        config: Config,
        problem: Problem,
        observers: Sequence[Observer] = (),
    ) -> None:
        learner, fields = draft._learner, draft.__dict__
        before = learner.fitted
        try:
            if method == "fit":
                learner.fit(config, problem, observers, summarizes=True)
            else:
                learner.partial_fit(config, problem, observers)
        finally:
            # Ctrl-C leaves a new network too.
            if learner.fitted is not before:
                attributes.record_call(fields, learner, config)
                if draft is not self:
                    # In one step, as another thread may be predicting.
                    kept = attributes.unfitted(self.__dict__)
                    self.__dict__ = kept | attributes.fitted(fields)

    def _has_weights(self) -> bool:
        return "_learner" in self.__dict__

    def _network(self, fields: dict[str, Any]) -> FittedNetwork:
        """Return the network among `fields`, set to run as the parameters now say.

        `fields` is `__dict__`, read once a call, as another thread's fit replaces it.
        """
        if "_learner" not in fields:
            check_is_fitted(self)
        fitted = fields["_learner"].fitted
        if fitted.runtime != (
            fields["activation"],
            fields["device"],
            fields["n_threads"],
        ):
            fitted.runtime = self._config().runtime
        return fitted

    def _apply(
        self, fields: dict[str, Any], method: Callable, X: Any, *arguments: Any
    ) -> Any:
        """Check X, and call a method of `FittedNetwork` on it."""
        fitted, data = self._network(fields), arrays.ready_array(fields, X)
        if data is None:
            data = arrays.check_features(self, X, reset=False)
        try:
            return method(fitted, data, *arguments)
        except ValueError:
            # Kernels notice values that are not finite, but cannot name their column.
            arrays.check_finite(data, "X", X)
            raise

    def _outputs(
        self, fields: dict[str, Any], X: Any, link: str | None = None
    ) -> np.ndarray:
        outputs = self._apply(fields, FittedNetwork.outputs, X, link)
        if (width := outputs.shape[1]) != fields.get("n_outputs_", width):
            raise ValueError(
                f"coefs_[-1] has {width} columns, for {fields['n_outputs_']} outputs."
            )
        return outputs

    @classmethod
    def from_sklearn(cls, fitted: Any) -> Self:
        """Return a copy of one of scikit-learn's fitted MLPs, with equal predictions.

        Parameters
        ----------
        fitted : MLPRegressor or MLPClassifier
            The one that this class stands in for.

        Returns
        -------
        model : object
            It has `standardize=False`, so that it also trains as the original does.
        """
        return conversion.from_sklearn(cls, fitted)

    def to_sklearn(self) -> Any:
        """Return a copy as one of scikit-learn's MLPs, with equal predictions.

        Options that only steer training, and that scikit-learn lacks, are left at its
        defaults.

        Returns
        -------
        model : MLPRegressor or MLPClassifier
            It needs neither sknn nor Numba.

        Raises
        ------
        ValueError
            If scikit-learn's MLPs cannot make the same predictions.
        """
        return conversion.to_sklearn(self)

    def __sklearn_is_fitted__(self) -> bool:
        return self._has_weights()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return storage.to_stored(self.__dict__)

    def __setstate__(self, stored: dict[str, Any]) -> None:
        self.__dict__.update(storage.from_stored(stored))
