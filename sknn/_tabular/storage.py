"""A tabular estimator's pickle, which names no class of ours but the estimator's.

Its model is stored as builtins and arrays, so that the code can be rearranged freely.
"""

from typing import Any

from sknn._tabular import format1
from sknn._tabular.ensemble.predicting import FoldEnsemble
from sknn._tabular.explaining import Explainer, Reference
from sknn._tabular.model import Predictor, TabularModel
from sknn._tabular.outputs.classes import Classes
from sknn._tabular.outputs.intervals import Intervals, Spread
from sknn._tabular.outputs.noise import Curve
from sknn._tabular.outputs.novelty import Novelty
from sknn._tabular.outputs.targets import Targets
from sknn._tabular.outputs.trends import Trend
from sknn._tabular.reading import Reader

FORMAT_VERSION = 2
# These names, and those of the tuples' fields, are part of the format.
TUPLES: dict[str, Any] = {
    "predictor": Predictor,
    "classes": Classes,
    "targets": Targets,
    "trend": Trend,
    "intervals": Intervals,
    "spread": Spread,
    "curve": Curve,
    "novelty": Novelty,
    "reference": Reference,
}
_NAMES = {kind: name for name, kind in TUPLES.items()} | {
    FoldEnsemble: "ensemble",
    format1.Format1Ensemble: "ensemble of format 1",
}


def to_stored(fields: dict[str, Any]) -> dict[str, Any]:
    """Return what to pickle for an estimator's `__dict__`."""
    stored: dict[str, Any] = fields | {"_format_version": FORMAT_VERSION}
    if model := stored.get("_model"):
        stored["_model"] = {
            "reader": model.reader.state(),
            "predictor": _pack(model.predictor),
            "intervals": _pack(model.intervals),
            "reference": _pack(model.explainer and model.explainer.reference),
        }
    return stored


def from_stored(stored: dict[str, Any]) -> dict[str, Any]:
    """Return an estimator's `__dict__`."""
    fields = dict(stored)
    if (version := fields.pop("_format_version")) > FORMAT_VERSION:
        raise ValueError(
            f"This model is stored in format {version}, and this sknn reads formats up "
            f"to {FORMAT_VERSION}. Upgrade sknn to open it."
        )
    if "_model" in fields:
        reader = Reader.from_state(fields["_model"]["reader"])
        parts = [_unpack(fields["_model"][name]) for name in ("predictor", "intervals")]
        if reference := _unpack(fields["_model"]["reference"]):
            parts.append(Explainer(reader, parts[0], reference))
    elif "_schema" in fields:
        reader = Reader.from_format1(fields["_schema"], fields.get("feature_names_in_"))
        fields["column_report_"] = reader.report
        parts = list(format1.migrate(fields))
        fields = {k: v for k, v in fields.items() if k not in format1.PRIVATE_FIELDS}
    else:
        return fields
    return fields | {"_model": TabularModel(reader, *parts)}


def _pack(value: Any) -> Any:
    if isinstance(value, list):
        return [_pack(item) for item in value]
    if (name := _NAMES.get(type(value))) is None:
        return value
    if name not in TUPLES:
        return {"kind": name, "fields": value.state()}
    return {"kind": name, "fields": {k: _pack(v) for k, v in value._asdict().items()}}


def _unpack(value: Any) -> Any:
    match value:
        case list():
            return [_unpack(item) for item in value]
        case {"kind": "ensemble", "fields": state}:
            return FoldEnsemble.from_state(state)
        case {"kind": "ensemble of format 1", "fields": state}:
            return format1.Format1Ensemble(**state)
        case {"kind": name, "fields": fields}:
            return TUPLES[name](**{k: _unpack(v) for k, v in fields.items()})
    return value
