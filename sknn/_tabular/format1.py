"""Predicts for models that sknn 0.1 stored. Nothing here may change what they give.

Each fold of such a model blends up to three members, and each member has an encoding
of its own. An encoding's inputs come in five groups, and each `*_of` names columns:

- Every numeric column, scaled by `centre` and `spread` and squashed to `±limit`.
- Whether the numeric columns `gaps_of` are missing.
- Ramps, which rise from 0 at `ramp_start` to 1 at `ramp_width` further on.
- Whether a column of levels holds the level `hot_code`.
- `lookups`: a table's row, chosen by a level or by a number's cell.
"""

from typing import Any

import numpy as np

from sknn._formulas.activations import ACTIVATIONS
from sknn._tabular.model import Predictor
from sknn._tabular.outputs.classes import Classes
from sknn._tabular.outputs.intervals import Intervals, Spread
from sknn._tabular.outputs.noise import Curve
from sknn._tabular.outputs.targets import Targets
from sknn._tabular.reading import Table

PRIVATE_FIELDS = "_schema", "_folds", "_targets", "_calibrations"


class Format1Ensemble:
    def __init__(self, folds: list[dict[str, Any]], has_classes: bool) -> None:
        self._folds, self._has_classes = folds, has_classes
        self.shares = np.array([fold["share"] for fold in folds])

    def predict(self, table: Table) -> np.ndarray:
        blends: Any = (fold["share"] * self._blend(fold, table) for fold in self._folds)
        return sum(blends)  # type: ignore[return-value]

    def predict_folds(self, table: Table) -> np.ndarray:
        return np.stack([self._blend(fold, table) for fold in self._folds])

    def state(self) -> dict[str, Any]:
        return {"folds": self._folds, "has_classes": self._has_classes}

    def _blend(self, fold: dict[str, Any], table: Table) -> np.ndarray:
        blend: Any = sum(
            member["factor"] * _forward(member, _encode(table, member["encoding"]))
            for member in fold["members"]
        )
        if not self._has_classes:
            return blend
        if fold["members"][0]["link"] == "logistic":
            blend = np.concatenate([0 * blend, blend], axis=1)
        odds = np.exp(blend - blend.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


def _encode(table: Table, encoding: dict[str, Any]) -> np.ndarray:
    gaps = np.isnan(table.numbers)
    numbers = np.where(gaps, encoding["centre"], table.numbers)
    with np.errstate(over="ignore"):
        scaled = np.clip((numbers - encoding["centre"]) / encoding["spread"], -1e9, 1e9)
        ramps = numbers[:, encoding["ramp_of"]] - encoding["ramp_start"]
        ramps = np.clip(ramps / encoding["ramp_width"], 0, 1)
    groups = [
        scaled / np.sqrt(1 + (scaled / encoding["limit"]) ** 2),
        gaps[:, encoding["gaps_of"]],
        ramps,
        table.codes[:, encoding["hot_of"]] == encoding["hot_code"],
        *(_look_up(table, lookup) for lookup in encoding["lookups"]),
    ]
    inputs = np.concatenate([group.astype(np.float32) for group in groups], axis=1)
    return (inputs - encoding["offset"]) * encoding["gain"]


def _look_up(table: Table, lookup: dict[str, Any]) -> np.ndarray:
    if lookup["edges"] is None:
        cells = table.codes[:, lookup["of"]]
    else:
        values = table.numbers[:, lookup["of"]]
        cells = np.where(
            np.isnan(values), 0, np.searchsorted(lookup["edges"], values) + 1
        )
    return np.take(np.asarray(lookup["table"], like=cells), cells, axis=0, mode="clip")


def _forward(member: dict[str, Any], values: np.ndarray) -> np.ndarray:
    """Return a regressor's predictions, or a classifier's logits."""
    *hidden, (coef, intercept) = member["layers"]
    for hidden_coef, hidden_intercept in hidden:
        formula = ACTIVATIONS[member["activation"]].formula
        values, _ = formula(values @ hidden_coef + hidden_intercept)
    outputs = (values @ coef + intercept).astype(np.float64)
    return np.exp(outputs) if member["link"] == "exp" else outputs


def migrate(fields: dict[str, Any]) -> tuple[Predictor, Intervals | None]:
    """Return what predicts, from the fields of a fitted estimator."""
    folds = [
        fold | {"members": [_plain(member) for member in fold["members"]]}
        for fold in fields["_folds"]
    ]
    ensemble = Format1Ensemble(folds, "classes_" in fields)
    if "classes_" in fields:
        labels = fields["classes_"]
        return Predictor(ensemble, Classes(labels, np.ones(len(labels)))), None
    stored = fields["_targets"]
    endless = np.full(len(stored["unit"]), np.inf)
    targets = Targets(
        **stored, floor=-endless, ceiling=endless, trend=None, quantiles=()
    )
    spreads = map(_spread, fields["_calibrations"], targets.offset, targets.unit)
    return Predictor(ensemble, targets), Intervals(list(spreads), None)


def _plain(member: dict[str, Any]) -> dict[str, Any]:
    """Keep only the weights of a member's MLP estimator."""
    network = member["network"]
    layers = zip(network.coefs_, network.intercepts_, strict=True)
    return {
        "encoding": member["encoding"],
        "factor": member["factor"],
        "layers": [(np.array(coef), np.array(intercept)) for coef, intercept in layers],
        "activation": network.activation,
        "link": network.out_activation_,
    }


def _spread(calibration: dict[str, np.ndarray], offset: float, unit: float) -> Spread:
    """Its intervals were symmetric, and followed the prediction alone."""
    knots, sizes = (calibration["knots"] - offset) / unit, calibration["usual"] / unit
    scores, shares = calibration["scores"], calibration["shares"]
    std = np.sqrt(np.average(scores**2, weights=np.diff(shares, prepend=0)))
    curve = Curve(0, knots, np.append(sizes, np.nan), None)
    return Spread([curve], shares, scores, scores, float(std))
