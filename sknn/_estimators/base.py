"""What the regressor and the classifier share."""

import warnings
from functools import cache
from operator import attrgetter, is_
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import validate_parameter_constraints

from sknn._estimators import conversion
from sknn._estimators.call import FITTED
from sknn._estimators.callbacks import CallbackSupport, train_with_callbacks
from sknn._estimators.fitting import Fit
from sknn._estimators.inputs import (
    check_features,
    check_weights,
    in_row_order,
    stored_like,
)
from sknn._estimators.parameters import CONSTRAINTS, plain
from sknn._estimators.problem import Problem, Rows
from sknn._estimators.serving import Server
from sknn._estimators.state import State, from_plain, to_plain
from sknn._estimators.streaming import PartialFit, Spare
from sknn._training.run import Options

_read_options = attrgetter(*Options._fields)


@cache
def _reader_of(*names: str) -> attrgetter:
    return attrgetter(*names)


class Workshop:
    """What makes a model's next call quick. It is never pickled or copied."""

    def __init__(self) -> None:
        self.servers: list[Server] = []
        """Idle ones. Each thread that predicts takes its own."""
        self.spare: Spare | None = None
        self.checked: tuple[tuple, Options] | None = None
        """The last parameters that proved valid, and the options among them."""


class _AllOrNothing:
    """Undoes every change if its block fails before it has trained the model."""

    def __init__(self, model: "BaseMLP") -> None:
        self._model, self._before = model, model.__dict__.copy()
        model._workshop = model._workshop or Workshop()

    def __enter__(self) -> None:
        pass

    def __exit__(self, failure: type | None, *_: Any) -> None:
        state = self._model.__dict__.get("_state")
        if failure and (state is None or state is self._before.get("_state")):
            # In one step, as another thread may be predicting.
            self._model.__dict__ = self._before


def has_minibatches(model: Any) -> bool:
    if model.solver == "lbfgs":
        raise AttributeError("partial_fit needs solver='adam' or 'sgd', not 'lbfgs'.")
    return True


class BaseMLP(CallbackSupport, BaseEstimator):
    _parameter_constraints: ClassVar[dict[str, list]] = CONSTRAINTS
    _sklearn_class: ClassVar[str]
    _state = State()
    _workshop: Workshop | None = None
    warm_start: bool

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments under their own names."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def _check_parameters(self) -> Options:
        constraints = self._parameter_constraints
        workshop = self._workshop or Workshop()
        values, checked = _reader_of(*constraints)(self), workshop.checked
        if checked and all(map(is_, values, checked[0])):
            return checked[1]
        parameters = dict(zip(constraints, values, strict=True))
        validate_parameter_constraints(constraints, parameters, type(self).__name__)
        options = Options._make(map(plain, _read_options(self)))
        workshop.checked = values, options
        return options

    def _problem(
        self, X: Any, y: Any, weights: np.ndarray | None, **more: Any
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
        with _AllOrNothing(self):
            options = self._check_parameters()
            if not (self.warm_start and hasattr(self, "coefs_")):
                self._forget()
            rows, weights = self._features_and_weights(X, sample_weight)
            problem = self._problem(rows, y, weights)
            if any(part is not None for part in (X_val, y_val, sample_weight_val)):
                if X_val is None or y_val is None:
                    raise ValueError("X_val and y_val must be passed together.")
                X_val = check_features(self, X_val, reset=False, name="X_val")
                X_val = stored_like(X_val, rows)
                weights = check_weights(
                    sample_weight_val, X_val.shape[0], "sample_weight_val"
                )
                if weights is not None and not weights.any():
                    raise ValueError("The values of sample_weight_val are all zero.")
                held_out = self._held_out(X_val, y_val, weights, problem)
                problem = problem._replace(held_out=held_out)
            call = Fit(self, options, self._weighted(problem))
            train_with_callbacks(self, call, X, y, sample_weight)
        if call.run.shortfall:
            warnings.warn(call.run.shortfall, ConvergenceWarning, stacklevel=2)
        return self

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, **more: Any) -> Self:
        with _AllOrNothing(self):
            options = self._check_parameters()
            if options.early_stopping:
                raise ValueError("partial_fit does not support early_stopping=True")
            rows, weights = self._features_and_weights(X, sample_weight)
            problem = self._weighted(self._problem(rows, y, weights, **more))
            workshop = self._workshop
            assert workshop is not None
            # A call that fails leaves no trainer, as that one's state is spoilt.
            spare, workshop.spare = workshop.spare, None
            call = PartialFit(self, options, problem, spare)
            train_with_callbacks(self, call, X, y, sample_weight)
            workshop.spare = call.spare()
        return self

    def _forget(self) -> None:
        # By name, so that a subclass keeps what it has fitted itself.
        for name in FITTED:
            self.__dict__.pop(name, None)

    def _features_and_weights(
        self, X: Any, weights: Any
    ) -> tuple[Any, np.ndarray | None]:
        X = in_row_order(check_features(self, X, reset="coefs_" not in self.__dict__))
        return X, check_weights(weights, X.shape[0], "sample_weight")

    def _outputs(self, X: Any, link: str | None = None) -> np.ndarray:
        idle = (self._workshop or Workshop()).servers
        try:
            server = idle.pop()
        except IndexError:
            server = Server()
        outputs = server.outputs(self, X, link)
        idle.append(server)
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
        model = conversion.from_sklearn(cls, fitted)
        model._workshop = Workshop()
        return model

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
            If scikit-learn lacks the model's activation.
        """
        return conversion.to_sklearn(self)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coefs_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        fields = self.__dict__.copy()
        fields.pop("_workshop", None)
        fields["_state"] = to_plain(self._state)
        return fields

    def __setstate__(self, fields: dict[str, Any]) -> None:
        state = from_plain(fields["_state"])
        self.__dict__.update(fields, _state=state, _workshop=Workshop())
