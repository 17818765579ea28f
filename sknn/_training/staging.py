"""A standing dataset that a stream's short calls copy their rows into.

Checking a row and making a dataset of it takes several times as long as learning from
it. Here one compiled test shows that rows are finite and move no scale, and all else is
set up already.
"""

import numpy as np

from sknn._backends.interface import Dataset, Plan
from sknn._host.bounds import BoundedRows
from sknn._model.heads import Head
from sknn._model.scales import Scales

# Calls of up to this many rows share a trainer, whatever their sizes.
SHORT_CALL = 256
# Calls with more values than this are long enough to hide their set-up.
MOST_VALUES = 2**13
_LARGEST = np.finfo(float).max


class Staging:
    data: Dataset

    def __init__(self, plan: Plan, head: Head, n_targets: int) -> None:
        self._head, self._dtype = head, plan.network.dtype
        n_features = plan.network.sizes[0]
        self._sides = slice(n_features), slice(n_features, None)
        self._capacity = min(SHORT_CALL, MOST_VALUES // (n_features + n_targets))
        self._rows = BoundedRows(self._capacity, n_features + n_targets)
        self._n_rows = 0
        self.is_stale = True
        """Whether the scales may have changed since it last took rows."""

    def take(self, X: np.ndarray, y: np.ndarray, scales: Scales, start: int) -> bool:
        """Make these the first rows of `data`, unless they need a closer look.

        `start` rows of the stream came before.
        """
        n_rows = len(X)
        if n_rows > self._capacity:
            return False
        if self.is_stale:
            self._renew(scales)
        for ranges in self._drifting:
            if ranges.must_follow(start, start + n_rows):
                return False
        if n_rows != self._n_rows:
            self._views = [part[:n_rows] for part in (*self._raw, self.data.targets)]
            self._n_rows = n_rows
        inputs, raw_targets, targets = self._views
        if X.shape != inputs.shape or y.shape != raw_targets.shape:
            return False
        inputs[...], raw_targets[...] = X, y
        if not self._rows.are_inside(n_rows):
            return False
        self._head.check(y, "y")
        targets[...] = self._head.targets(y, scales.scaling)
        return True

    def _renew(self, scales: Scales) -> None:
        rows, head = self._rows, self._head
        for ranges, columns in zip((scales.x, scales.y), self._sides, strict=True):
            rows.floor[columns] = ranges.floor.clip(-_LARGEST) if ranges else -_LARGEST
            rows.ceiling[columns] = (
                ranges.ceiling.clip(max=_LARGEST) if ranges else _LARGEST
            )
        X, _ = self._raw = [rows.values[:, columns] for columns in self._sides]
        setting = head.setting(scales.scaling, scales.target_spread)
        targets = np.zeros((self._capacity, head.n_losses), self._dtype)
        self.data = Dataset(
            scales.scaling.inputs(X, self._dtype), targets, None, setting
        )
        self._drifting = [r for r in (scales.x, scales.y) if r and r.drift is not None]
        self._n_rows, self.is_stale = 0, False
