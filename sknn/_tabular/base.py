"""What the tabular regressor and classifier share."""

import threading
from collections.abc import Iterable
from functools import partial
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_consistent_length, check_random_state
from sklearn.utils._param_validation import HasMethods, Interval
from sklearn.utils.validation import check_is_fitted, column_or_1d

from sknn._estimators.inputs import check_weights
from sknn._estimators.parameters import CONSTRAINTS
from sknn._estimators.problem import LIGHTEST_WEIGHT
from sknn._host.cores import serial_blas
from sknn._tabular import reading
from sknn._tabular.ensemble.interface import Fold, Settings, Task, Workers
from sknn._tabular.ensemble.training import FoldEnsemble, train_ensemble
from sknn._tabular.splits import make_folds
from sknn._tabular.threads import count_threads, side_by_side

FORMAT_VERSION = 1
BLOCK_ROWS = 4096

PARAMETERS = """\
cv : int, splitter or iterable of (train, test) indices, default=6
        The folds. Each trains three networks, and its held-out rows choose their
        epochs and their blend. A number gives shuffled, stratified folds, or whole
        groups if `fit` gets `groups`. Pass `TimeSeriesSplit()` for rows in time order.
    n_repeats : int, default=1
        The size of the ensemble: how often to go through the folds, with new seeds.
    budget : float, default=1.0
        A factor on every network's epochs, and so on the time of `fit`.
    estimator : {network} or None, default=None
        The network to train copies of. None follows the size of the data. The ensemble
        sets its `early_stopping`, `standardize`, `warm_start` and the next four.
    random_state : int, RandomState or None, default=None
        Seeds the folds and the networks.
    n_threads : int or None, default=None
        The most folds to train at once. It never changes a result.
    device : {{"cpu", "cuda"}}, default="cpu"
        Where the networks train and predict.
    verbose : bool, default=False
        Print each fold's held-out squared errors, as shares of the variance."""

ATTRIBUTES = """\
n_features_in_ : int
        The columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X had any."""


class Assessment(NamedTuple):
    """The data of a fit, and what the folds made of their held-out `rows`."""

    table: reading.Table
    y: np.ndarray
    weights: np.ndarray
    folds: list[Fold]
    rows: np.ndarray
    expected: np.ndarray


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


class BaseTabular(BaseEstimator):
    """A fitted one holds builtins, arrays and MLP estimators, so its pickles last."""

    def __init__(
        self,
        *,
        cv: Any = 6,
        n_repeats: int = 1,
        budget: float = 1.0,
        estimator: Any = None,
        random_state: Any = None,
        n_threads: int | None = None,
        device: str = "cpu",
        verbose: bool | int = False,
    ) -> None:
        self.cv = cv
        self.n_repeats = n_repeats
        self.budget = budget
        self.estimator = estimator
        self.random_state = random_state
        self.n_threads = n_threads
        self.device = device
        self.verbose = verbose

    def _make_task(self, y: Any, weights: np.ndarray) -> tuple[np.ndarray, Task]:
        """Return y checked, and the task that it sets."""
        raise NotImplementedError

    def _assess(self, found: Assessment) -> None:
        """Learn what follows from the blend's results on held-out rows."""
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
        before = self.__dict__.copy()
        try:
            self._fit(X, y, sample_weight, groups)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _fit(self, X: Any, y: Any, weights: Any, groups: Any) -> None:
        X = reading.as_table(X)
        weights = check_weights(
            1 if weights is None else weights, len(X), "sample_weight"
        )
        if weights is None or not weights.any():
            raise ValueError(
                "Sample weights must contain at least one non-zero number."
            )
        weights = weights / weights.max()
        weights[weights < LIGHTEST_WEIGHT] = 0
        weights /= weights[weights > 0].mean()
        y, task = self._make_task(y, weights)
        if groups is not None:
            groups = check_array(
                groups, dtype=None, ensure_2d=False, input_name="groups"
            )
            groups = column_or_1d(groups)
            check_consistent_length(y, groups)
        generator = check_random_state(self.random_state)
        strata = task.targets.reshape(len(y), -1)[:, 0]
        folds = make_folds(
            self.cv, self.n_repeats, (X.native, y, groups), strata, weights, generator
        )
        self._reader = reading.Reader.learn(X, weights > 0)
        self.column_report_, self.n_features_in_ = self._reader.report, X.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if self._reader.names:
            self.feature_names_in_ = np.array(self._reader.names, object)
        # Only rows of no weight can hold a cell that does not suit the schema.
        table = self._reader.read(X, is_lenient=True)

        network = self.estimator and self.estimator.get_params()
        settings = Settings(self.budget, network, self.device, bool(self.verbose))
        n_threads = count_threads(self.n_threads)
        workers = Workers(partial(side_by_side, n_threads=n_threads), threading.Event())
        with serial_blas:
            self._ensemble, held_out = train_ensemble(
                table, task, folds, settings, workers
            )
            rows = np.concatenate([fold.held_out for fold in folds])
            expected = np.concatenate(held_out)
            self._assess(Assessment(table, y, weights, folds, rows, expected))

    def _expected(self, X: Any) -> np.ndarray:
        """Return standardized targets or probabilities, averaged over the folds."""
        check_is_fitted(self)
        self._validate_params()
        X = reading.as_table(X)
        table = self._reader.read(X)

        def average(start: int) -> Any:
            return self._ensemble.predict(table.take(slice(start, start + BLOCK_ROWS)))

        starts = range(0, len(X), BLOCK_ROWS)
        n_threads = count_threads(self.n_threads) if len(starts) > 1 else 1
        return np.concatenate(side_by_side(average, starts, n_threads))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        fields = self.__dict__ | {"_format_version": FORMAT_VERSION}
        if "_ensemble" in fields:
            fields["_reader"] = self._reader.state()
            fields["_ensemble"] = self._ensemble.state()
        return fields

    def __setstate__(self, fields: dict[str, Any]) -> None:
        fields = dict(fields)
        if (version := fields.pop("_format_version")) != FORMAT_VERSION:
            raise ValueError(
                f"This model is stored in format {version}, and this sknn reads format "
                f"{FORMAT_VERSION}. Upgrade sknn to open it."
            )
        self.__dict__.update(fields)
        if "_schema" in fields:
            names = fields.get("feature_names_in_")
            schema = self.__dict__.pop("_schema")
            fields["_reader"] = reading.Reader.from_format1(schema, names).state()
        if "_reader" in fields:
            self._reader = reading.Reader.from_state(fields["_reader"])
            self._ensemble = FoldEnsemble.from_state(
                fields.get("_ensemble")
                or {"folds": fields["_folds"], "has_classes": "classes_" in fields}
            )
