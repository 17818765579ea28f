"""What the two MLPs show of their insides."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import check_array

from sknn._data import arrays, frames
from sknn._explaining import networks
from sknn._explaining.methods import ExplainingMixin, as_row, check_one_row
from sknn._model.fitted import FittedNetwork
from sknn._training.learner import Learner


class ExplainingMLP(ExplainingMixin):
    """`BaseMLP` gives the two methods that check X and find the network."""

    _apply: Any
    _network: Any

    def hidden_features(self, X: Any, layer: int = -1) -> np.ndarray:
        """Return a hidden layer's values, after its activation.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Inputs, in the units of those in `fit`.
        layer : int, default=-1
            Its position in `hidden_layer_sizes`. -1 is the last hidden layer.

        Returns
        -------
        features : ndarray of shape (n_samples, n_units)
            In the model's dtype, without dropout.
        """
        if not isinstance(layer, Integral) or isinstance(layer, bool):
            raise TypeError(f"layer must be an integer, not {layer!r}.")
        return self._apply(self.__dict__, FittedNetwork.hidden, X, int(layer))

    def _jacobians(self, X: Any) -> np.ndarray:
        _, jacobians = self._apply(self.__dict__, networks.values_and_jacobians, X)
        return self._for_each_class(jacobians)

    def _contributions(self, X: Any, baseline: Any) -> np.ndarray:
        fields = self.__dict__
        sizes, _ = self._network(fields).form()
        mean, spread = _summary(fields["_learner"], sizes)
        if baseline is not None:
            mean = self._baseline(as_row(baseline), sizes[0])
        elif mean is None:
            raise ValueError(
                f"This {type(self).__name__} does not know the mean of its training "
                "rows. Pass a row to compare with, such as baseline=X.mean(axis=0)."
            )
        parts = self._apply(fields, networks.contributions, X, mean, spread)
        by_class = self._for_each_class(parts)
        if by_class is not parts:
            by_class[:, 0, -1] += 1
        return by_class

    def _baseline(self, row: Any, n_columns: int) -> np.ndarray:
        if frames.is_frame(row):
            row = arrays.check_features(self, row, reset=False, name="baseline")
        row = row.toarray() if sparse.issparse(row) else row
        # The mean of a sparse matrix is an `np.matrix`, which `check_array` refuses.
        row = check_array(np.asarray(row), dtype=np.float64, input_name="baseline")
        check_one_row(len(row))
        if row.size != n_columns:
            raise ValueError(f"baseline has {row.size} features, not {n_columns}.")
        return row[0]

    def _for_each_class(self, changes: np.ndarray) -> np.ndarray:
        """Of two classes the network has the second, whose gains the first loses."""
        if is_classifier(self) and changes.shape[1] == 1:
            return np.concatenate([-changes, changes], axis=1)
        return changes


def _summary(learner: Learner, sizes: tuple[int, ...]) -> tuple[Any, Any]:
    """Return the mean of X and the spread of y, where they are known."""
    assert learner.fitted is not None
    mean: Any = learner.training_mean
    y = learner.scales and learner.scales.y
    if mean is None:  # A stream may have been centred on the mean of its first rows.
        mean = learner.fitted.scaling.x_offset
    spread: Any = y.spread if y and y.is_standardized else None
    # A user may have replaced the weights with those of another shape.
    return (
        mean if np.shape(mean) == sizes[:1] else None,
        spread if np.shape(spread) in (sizes[-1:], (1,)) else None,
    )
