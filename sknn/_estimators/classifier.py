"""The classifier."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.special import log_expit, log_softmax
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.metaestimators import available_if

from sknn._data import labels
from sknn._data.arrays import as_labels, check_targets
from sknn._data.rows import Rows
from sknn._estimators import docstrings
from sknn._estimators.base import BaseMLP, has_minibatches
from sknn._estimators.parameters import CONSTRAINTS
from sknn._model.heads import classification_head
from sknn._sklearn_internals import StrOptions
from sknn._training.config import Config
from sknn._training.problem import Problem


class MLPClassifierXW(ClassifierMixin, BaseMLP):
    __doc__ = f"""A multilayer perceptron for classes, in place of `MLPClassifier`.

    The output is a softmax for three classes or more, and a sigmoid for two classes or
    for each column of a multilabel matrix.

    Parameters
    ----------
    {docstrings.PARAMETERS}
    class_weight : dict, list of dict, "balanced" or None, default=None
        A weight for each class, which multiplies `sample_weight`. "balanced" gives all
        classes the same total. Multilabel targets take one dict a column.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels, or the column numbers of multilabel targets.
    {docstrings.ATTRIBUTES}
    """

    _sklearn_class = "MLPClassifier"
    _parameter_constraints: ClassVar[dict[str, list]] = {
        **CONSTRAINTS,
        "class_weight": [None, dict, list, StrOptions({"balanced"})],
    }
    _has_sparse_labels = False
    loss = "log_loss"
    class_weight: Any
    n_outputs_: int

    def __init__(
        self,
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
        class_weight: Any = None,
    ) -> None:
        self._keep(locals())

    @property
    def _is_multilabel(self) -> bool:
        return self.out_activation_ == "logistic" and self.n_outputs_ > 1

    def _problem(
        self, config: Config, X: Any, y: Any, weights: np.ndarray | None, **more: Any
    ) -> Problem:
        if "classes_" not in self.__dict__:
            self._has_sparse_labels = sparse.issparse(y)
        y = check_targets(self, y, X.shape[0], None, "y")
        if "classes" in more:
            self._declare_classes(more["classes"], y)
        else:
            self._find_classes(y)
        rows = Rows(X, labels.encode(y, self.classes_, "y"), weights)
        return Problem(rows, classification_head(len(self.classes_), y.ndim == 2))

    def _quick_targets(self, y: Any, n_rows: int, more: dict) -> np.ndarray | None:
        if self.class_weight is not None or "classes_" not in self.__dict__:
            return None
        y = check_targets(self, y, n_rows, None, "y")
        self._declare_classes(more["classes"], y)
        # Kernels trust class numbers, and a user may have changed `classes_`.
        if (
            classification_head(len(self.classes_), y.ndim == 2)
            is not self._learner.head
        ):
            return None
        return labels.encode(y, self.classes_, "y")

    def _find_classes(self, y: np.ndarray) -> None:
        found = labels.classes_of(y)
        if not hasattr(self, "classes_"):
            self.classes_ = found
        elif not np.array_equal(found, self.classes_):
            raise ValueError(
                "warm_start can only be used where `y` has the same classes as in "
                f"the previous call to fit. Previously got {self.classes_}, `y` has "
                f"{found}"
            )

    def _declare_classes(self, classes: Any, y: np.ndarray) -> None:
        if isinstance(self.class_weight, str):
            raise ValueError(
                "class_weight='balanced' is not supported for partial_fit, as one "
                "batch does not tell the classes' shares. Pass a dict."
            )
        if classes is None:
            if not hasattr(self, "classes_"):
                raise ValueError(
                    "classes must be passed on the first call to partial_fit."
                )
            return
        known = getattr(self, "classes_", None)
        if known is not None and np.array_equal(classes, known):
            return
        if y.ndim == 1:
            y = np.asarray(as_labels(classes, "classes"))
        declared = labels.classes_of(y)
        if known is None:
            self.classes_ = declared
        elif not np.array_equal(known, declared):
            raise ValueError(
                f"`classes={classes!r}` is not the same as on last call to "
                f"partial_fit, was: {known!r}"
            )

    def _held_out(self, X: Any, y: Any, weights: Any, problem: Problem) -> Rows:
        y = check_targets(self, y, X.shape[0], None, "y_val")
        encoded = labels.encode(y, self.classes_, "y_val")
        if encoded.shape[1] != problem.rows.y.shape[1]:
            raise ValueError("y_val must be multilabel if, and only if, y is.")
        return Rows(X, encoded, weights)

    def _weighted(self, problem: Problem) -> Problem:
        if self.class_weight is None:
            return problem
        rows, head, held_out = problem
        weigh = labels.class_weigher(rows, self.class_weight, self.classes_)
        return Problem(weigh(rows), head, held_out and weigh(held_out))

    @available_if(has_minibatches)
    def partial_fit(
        self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None
    ) -> Self:
        """Train for one pass over these rows, from where the model stands.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Numeric inputs, in any units. One row is enough.
        y : array-like of shape (n_samples,) or (n_samples, n_classes)
            Labels, or a multilabel matrix. They need not include every class.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.
        classes : array-like of shape (n_classes,), default=None
            Every label that the stream may bring. The first call needs it.

        Returns
        -------
        self : object
            The fitted model.
        """
        return self._partial_fit(X, y, sample_weight, classes=classes)

    def predict(self, X: Any) -> Any:
        """Predict the most probable class, or each label that is more likely than not.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Inputs, in the units of those in `fit`.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_classes)
            Labels. A multilabel matrix is sparse if the one in `fit` was.
        """
        fields = self.__dict__
        logits = self._outputs(fields, X, "identity")
        if fields["_learner"].fitted.link == "softmax":
            return fields["classes_"].take(logits.argmax(axis=1))
        if logits.shape[1] == 1:
            return fields["classes_"].take(logits.ravel() > 0, mode="clip")
        indicators = (logits > 0).astype(int)
        return sparse.csr_matrix(indicators) if self._has_sparse_labels else indicators

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Inputs, in the units of those in `fit`.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        shares = self._outputs(self.__dict__, X)
        return (
            np.concatenate([1 - shares, shares], 1) if shares.shape[1] == 1 else shares
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose labels are all predicted right.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Inputs, in the units of those in `fit`.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        score : float
            The accuracy, from 0 to 1.
        """
        predicted = self.predict(X)
        # On small data, the checks of `accuracy_score` take a tenth of a search.
        if (
            sample_weight is None
            and type(y) is np.ndarray
            and y.shape == predicted.shape == (len(predicted),)
            and y.dtype.kind == predicted.dtype.kind
            and y.dtype.kind in "iubU"
        ):
            return int(np.count_nonzero(predicted == y)) / len(y)
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Predict log-probabilities, which stay finite where probabilities round to 0.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Inputs, in the units of those in `fit`.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        fields = self.__dict__
        logits = self._outputs(fields, X, "identity")
        if fields["_learner"].fitted.link == "softmax":
            return log_softmax(logits, axis=1)
        if logits.shape[1] == 1:
            return log_expit(np.hstack([-logits, logits]))
        # Labels whose probabilities round to the same number must tie here too.
        shares = self._outputs(fields, X)
        return np.log(shares, out=log_expit(logits), where=logits > 0)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
