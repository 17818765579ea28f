"""The scales of a model's problem. `fit`, or a stream's first rows, chooses them."""

from typing import Any, NamedTuple

import numpy as np

from sknn._data.rows import Rows, stack, weight_unit
from sknn._formulas.columns import Profile
from sknn._host.surveys import survey
from sknn._model import robust
from sknn._model.heads import Head
from sknn._model.ranges import Ranges
from sknn._model.scaling import UNSCALED, Scaling
from sknn._model.standardizing import input_scales, target_moments

# This many rows tell a standard deviation to within about 5%. It is a power of two,
# as a stream chooses whenever its rows pass one.
CHOOSING_ROWS = 256


class Scales(NamedTuple):
    """Never edited, so a call that fails has changed nothing."""

    standardize: bool | str
    """The parameter that they were chosen under."""
    scaling: Scaling = UNSCALED
    x: Ranges | None = None
    y: Ranges | None = None
    target_spread: np.ndarray | None = None
    """The robust spread of raw y, for a head that needs it."""
    first_rows: tuple[Rows, ...] | None = None
    """A stream's rows, until it has enough of them to choose for good."""

    @classmethod
    def chosen(
        cls,
        standardize: bool | str,
        rows: Rows,
        head: Head,
        profile: Profile | None = None,
    ) -> "Scales":
        """Choose from rows of which some have weight. `profile` is X's, if at hand."""
        scales = cls(standardize).with_target_spread(rows, head)
        if not standardize:
            return scales
        return scales.with_inputs(rows, head, profile).with_targets(rows, head)

    def with_inputs(
        self, rows: Rows, head: Head, profile: Profile | None = None
    ) -> "Scales":
        X, _, weights = rows
        profile = profile or survey(X, weights)
        unit = 1.0 if weights is None else weight_unit(weights.sum() / rows.n_counted)
        chosen = input_scales(profile, self.standardize != "auto", unit)
        return self._with(Ranges.of(profile, chosen), self.y, head)

    def with_targets(self, rows: Rows, head: Head) -> "Scales":
        if not head.has_target_units:
            return self
        profile = survey(rows.y, rows.weights)
        moments = target_moments(profile, self.standardize != "auto")
        chosen = moments and head.centre_and_spread(rows.y, rows.weights, moments)
        return self._with(self.x, Ranges.of(profile, chosen), head)

    def with_target_spread(self, rows: Rows, head: Head) -> "Scales":
        if not head.needs_target_spread:
            return self
        return self._replace(target_spread=robust.spread(rows.y, rows.weights))

    def _with(self, x: Ranges | None, y: Ranges | None, head: Head) -> "Scales":
        inputs = (x.centre, x.spread) if x and x.is_standardized else (None, None)
        outputs: Any = None, None
        if y and y.is_standardized:
            outputs = head.output_scaling(y.centre, y.spread)
        return self._replace(scaling=Scaling(*inputs, *outputs), x=x, y=y)

    def suit(self, standardize: bool | str, rows: Rows, head: Head) -> bool:
        """Whether they still apply, as a user may change parameters or layers."""
        x, y, spread = self.x, self.y, self.target_spread
        if standardize != self.standardize:
            return False
        if self.first_rows:
            X, targets, _ = self.first_rows[0]
            return (X.shape[1], targets.shape[1]) == (rows.X.shape[1], rows.y.shape[1])
        return (
            (x is None or len(x.centre) == rows.X.shape[1])
            and (y is None or len(y.centre) == rows.y.shape[1])
            and not (
                head.needs_target_spread
                and (spread is None or len(spread) != rows.y.shape[1])
            )
        )

    def contain(self, rows: Rows) -> bool:
        x, y = self.x, self.y
        return (x is None or x.contain(rows.X)) and (y is None or y.contain(rows.y))

    def at_row(self, n_rows: int) -> "Scales":
        x, y = (ranges and ranges.at_row(n_rows) for ranges in (self.x, self.y))
        return self._replace(x=x, y=y)

    def tamed(self, rows: Rows) -> Rows:
        x = self.x
        if x is None or not x.is_standardized or x.contain(rows.X):
            return rows
        return rows._replace(X=x.tamed(rows.X))

    def choosing(self, rows: Rows, head: Head, n_before: int) -> "Scales":
        """Take in more of a stream's first rows, after `n_before` that had weight."""
        assert self.first_rows is not None
        n_rows = n_before + rows.n_counted
        if n_rows == n_before:
            return self
        if n_rows >= CHOOSING_ROWS or not (
            self.standardize or head.needs_target_spread
        ):
            # Enough rows at once are not copied, as they may fill the memory.
            if rows.n_counted < CHOOSING_ROWS:
                X, y, weights = stack((*self.first_rows, rows))
                X = robust.without_strays(X) if isinstance(X, np.ndarray) else X
                rows = Rows(X, robust.without_strays(y), weights)
            return Scales.chosen(self.standardize, rows, head)
        if self.contain(rows) and (waiting := self.waiting(rows, n_before)):
            return waiting
        joined = stack((*self.first_rows, rows.copy()))
        return Scales.chosen(self.standardize, joined, head)._replace(
            first_rows=(joined,)
        )

    def waiting(self, rows: Rows, n_before: int) -> "Scales | None":
        """Only remember more first rows, or return None if it is time to choose again.

        Choosing takes as long as ten one-row calls, so it waits for twice the rows.
        """
        if (n_before + rows.n_counted).bit_length() != n_before.bit_length():
            return None
        return Scales(*self[:-1], (*(self.first_rows or ()), rows.copy()))

    def including(self, rows: Rows, head: Head, n_before: int) -> "Scales":
        """Widen the scales of any columns that rows keep falling outside of."""
        old_x, old_y, stop = self.x, self.y, n_before + rows.n_counted
        x, y = (
            ranges and ranges.including(values, rows.weights, n_before, stop)
            for ranges, values in ((old_x, rows.X), (old_y, rows.y))
        )
        if x is old_x and y is old_y:
            return self
        scales = self._replace(x=x, y=y)
        if y and old_y and y.spread is not old_y.spread:
            if self.target_spread is not None:
                spread = self.target_spread * (y.spread / old_y.spread)
                scales = scales._replace(target_spread=spread)
        elif not (x and old_x and x.spread is not old_x.spread):
            return scales
        return scales._with(x, y, head)

    def have_leapt(self, old: "Scales") -> bool:
        sides = (self.x, old.x), (self.y, old.y)
        return any(now and before and now.has_leapt(before) for now, before in sides)

    def to_plain(self) -> dict[str, Any]:
        """Return builtins and arrays, without the scaling, which the network holds."""
        first = self.first_rows
        return {
            "standardize": self.standardize,
            "x": self.x and self.x._asdict(),
            "y": self.y and self.y._asdict(),
            "target_spread": self.target_spread,
            "first_rows": first and (tuple(stack(first)),),
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any], scaling: Scaling) -> "Scales":
        x, y = (plain[side] and Ranges(**plain[side]) for side in "xy")
        first = plain["first_rows"]
        first = first and tuple(Rows(*rows).copy() for rows in first)
        return cls(plain["standardize"], scaling, x, y, plain["target_spread"], first)
