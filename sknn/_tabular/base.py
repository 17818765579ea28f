"""What the tabular regressor and classifier share."""

from collections.abc import Iterable
from inspect import signature
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import column_or_1d

from sknn._data.arrays import check_weights
from sknn._estimators.parameters import CONSTRAINTS
from sknn._host.cores import serial_blas
from sknn._sklearn_internals import HasMethods, Interval
from sknn._tabular import reading, splits, storage
from sknn._tabular.ensemble.interface import Settings
from sknn._tabular.explaining import ExplainingTabular, summarize
from sknn._tabular.fitting import Fitted, Problem, fit_plan
from sknn._tabular.model import TabularModel
from sknn._tabular.outputs.intervals import Intervals
from sknn._tabular.rows import Rows, normalize_weights
from sknn._tabular.threads import count_threads, make_workers

PARAMETERS = """\
cv : int, splitter or iterable of (train, test) indices, default=6
        The folds. Each trains networks of its own, and its held-out rows measure them.
        A number gives shuffled, stratified folds that keep copied rows together, or
        whole groups if `fit` gets `groups`. Pass `TimeSeriesSplit()` for rows in time
        order: its folds then measure forecasts, and the model still learns every row.
    n_repeats : int, default=1
        The size of the ensemble: how often to go through the folds, with new seeds.
    budget : float, default=1.0
        A factor on every network's epochs, and so on the time of `fit`.
    estimator : {network} or None, default=None
        Gives the networks its settings. None follows the size of the data. The ensemble
        sets its `early_stopping`, `standardize`, `warm_start` and the next four.
    random_state : int, RandomState or None, default=None
        Seeds the folds and the networks.
    n_threads : int or None, default=None
        The most folds to train at once. It never changes a result.
    device : {{"cpu", "cuda"}}, default="cpu"
        Where the networks train. They predict on the CPU.
    verbose : bool, default=False
        Print each fold's held-out error."""

ATTRIBUTES = """\
column_report_ : list of dict
        How each column was read: its "name", "read_as", "format" and share of "gaps".
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the model's sensitivity.
    n_features_in_ : int
        The columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X had any."""


class Response(NamedTuple):
    """A checked y."""

    given: np.ndarray
    """As a splitter expects it."""
    values: np.ndarray
    """(rows, targets), or class numbers."""
    is_used: np.ndarray
    """False for rows that are left out of training and of the score."""
    problem: Problem


def constraints(network_class: type) -> dict[str, list]:
    shared = "random_state", "n_threads", "device", "verbose"
    return {name: CONSTRAINTS[name] for name in shared} | {
        "cv": [
            Interval(Integral, 2, None, closed="left"),
            HasMethods(["split", "get_n_splits"]),
            Iterable,
        ],
        "n_repeats": [Interval(Integral, 1, None, closed="left")],
        "budget": [Interval(Real, 0, None, closed="neither")],
        "estimator": [None, network_class],
    }


class BaseTabular(ExplainingTabular, BaseEstimator):
    """Parameters, and after `fit` one `TabularModel` with what was measured of it."""

    _model: TabularModel
    cv: Any
    n_repeats: int
    budget: float
    estimator: Any
    random_state: Any
    n_threads: int | None
    device: str
    verbose: bool | int

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()`."""
        self.__dict__.update({k: v for k, v in arguments.items() if k != "self"})

    def _response(self, y: Any, weights: np.ndarray, times: list[int]) -> Response:
        """`times` are the table's numeric columns that hold moments in time."""
        raise NotImplementedError

    def _assess(
        self, fitted: Fitted, data: Rows, plan: splits.Plan, left_out: np.ndarray
    ) -> tuple[Intervals | None, dict[str, Any]]:
        """Return any intervals, and the fitted attributes that differ by estimator."""
        raise NotImplementedError

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None
    ) -> Self:
        """Train the ensemble. If this raises, or on Ctrl-C, the model is as it was.

        Parameters
        ----------
        X : {dataframe, array-like} of shape (n_samples, n_features)
            Numbers, booleans, text, categories, dates and durations, with any gaps.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Targets or labels. Only the regressor takes several outputs.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. None may be negative.
        groups : array-like of shape (n_samples,), default=None
            Labels of rows that belong together, for `cv`.

        Returns
        -------
        self : object
            The fitted model.
        """
        self._validate_params()
        settings = self._settings()
        X = reading.as_table(X)
        given = check_weights(sample_weight, len(X), "sample_weight")
        weights = np.ones(len(X)) if given is None else normalize_weights(given)
        reader, table = reading.learn(X, weights > 0)
        response = self._response(y, weights, reader.times)
        data = Rows(
            table, response.values, normalize_weights(weights * response.is_used)
        )
        left_out = np.flatnonzero((weights > 0) & ~response.is_used)
        plan = self._plan(X.native, response.given, groups, data)
        workers = make_workers(count_threads(self.n_threads))
        with serial_blas:
            fitted = fit_plan(response.problem, data, plan, settings, workers)
            intervals, attributes = self._assess(fitted, data, plan, left_out)
            explainer, importances = summarize(reader, fitted.predictor, data)
        attributes |= {
            "_model": TabularModel(reader, fitted.predictor, intervals, explainer),
            "feature_importances_": importances,
            "column_report_": reader.report,
            "n_features_in_": reader.n_columns,
        }
        if reader.names:
            attributes["feature_names_in_"] = np.array(reader.names, object)
        kept = {k: v for k, v in vars(self).items() if not k.endswith("_")}
        # One assignment, so that another thread sees the old model or the new one.
        self.__dict__ = kept | attributes
        return self

    def _settings(self) -> Settings:
        network = None
        if self.estimator is not None:
            self.estimator._config()  # checks its parameters
            network = self.estimator.get_params()
            # Class weights reach the networks in the rows' weights.
            network.pop("class_weight", None)
        return Settings(self.budget, network, self.device, bool(self.verbose))

    def _plan(self, X: Any, y: np.ndarray, groups: Any, data: Rows) -> splits.Plan:
        if groups is not None:
            groups = column_or_1d(
                check_array(groups, dtype=None, ensure_2d=False, input_name="groups")
            )
            check_consistent_length(y, groups)
        cv = self.cv
        splits.check_fold_count(cv, self.n_repeats, X, y, groups)
        cv = (
            int(cv)
            if isinstance(cv, Integral)
            else splits.given_splits(cv, X, y, groups)
        )
        generator = check_random_state(self.random_state)
        return splits.plan_folds(cv, self.n_repeats, data, groups, generator)

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        """Return the parameters' defaults, with any that a subclass does not offer."""
        return {
            parameter.name: parameter.default
            for ancestor in reversed(cls.__mro__)
            for parameter in signature(ancestor.__init__).parameters.values()  # type: ignore[misc]
            if parameter.default is not parameter.empty
        }

    def _own_or_networks(self, name: str) -> Any:
        """Return a parameter, or if it was left at its default, that of `estimator`."""
        value, default = getattr(self, name), self._defaults()[name]
        is_default = type(value) is type(default) and value == default
        return getattr(self.estimator, name, default) if is_default else value

    def _read(self, X: Any) -> tuple[TabularModel, reading.Table]:
        """Return the model as it is now, whatever `fit` does meanwhile, and X read."""
        if (model := self.__dict__.get("_model")) is None:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call `fit` first."
            )
        return model, model.reader.read(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return storage.to_stored(self.__dict__)

    def __setstate__(self, stored: dict[str, Any]) -> None:
        # Parameters that came after the model was stored take their defaults.
        self.__dict__ = self._defaults() | storage.from_stored(stored)
