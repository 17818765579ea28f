"""What a pickle of an MLP holds, and the migration of older formats.

It holds the estimator's plain attributes, and `_state`: its learner as builtins and
arrays, with a format version.
"""

from copy import copy
from typing import Any

import numpy as np

from sknn._formulas.columns import Tally, describe
from sknn._model import robust
from sknn._model.ranges import Ranges
from sknn._training.learner import Learner

FORMAT_VERSION = 2


def to_stored(fields: dict[str, Any]) -> dict[str, Any]:
    stored = fields.copy()
    stored.pop("_checked", None)
    if "loss_curve_" in stored:
        # Training extends it in place, so a shallow copy of a model needs its own.
        stored["loss_curve_"] = copy(stored["loss_curve_"])
    learner = stored.pop("_learner", None)
    state = {
        "format_version": FORMAT_VERSION,
        "learner": learner and learner.to_plain(),
    }
    return stored | {"_state": state}


def from_stored(stored: dict[str, Any]) -> dict[str, Any]:
    fields = stored.copy()
    state = fields.pop("_state")
    if (version := state["format_version"]) > FORMAT_VERSION:
        raise ValueError(
            f"This model is stored in format {version}, and this sknn reads formats up "
            f"to {FORMAT_VERSION}. Upgrade sknn to open it."
        )
    plain = _from_format_1(fields, state) if version == 1 else state["learner"]
    return fields | ({"_learner": Learner.from_plain(plain)} if plain else {})


def _from_format_1(fields: dict[str, Any], state: dict[str, Any]) -> Any:
    """Take the raw weights out of `fields`, and return a learner in format 2."""
    if "quantile" in fields:
        fields["tweedie_power"] = 1.5
    if "coefs_" not in fields:
        return None
    scaling = dict(state["scaling"])
    targets = scaling["y_offset"], scaling["y_scale"]
    if scaling["y_offset"] is None and (means := scaling["y_scale"]) is not None:
        # Counts were only divided by their mean.
        scaling.update(y_offset=np.log(means), y_scale=np.ones_like(means))
        targets = means, means
    weights = {
        "coefs": fields.pop("coefs_"),
        "intercepts": fields.pop("intercepts_", None),
        "precise": state["precise_intercepts"],
    }
    link = fields.pop("out_activation_", None)
    network = {"scaling": scaling, "link": link, "quantiles": (), "weights": weights}
    if state["memory"] is None:
        return {"network": network, "scales": None, "memory": None}

    statistics, recent = state["statistics"], state["recent_targets"]
    memory = dict(state["memory"])
    memory.update(
        shuffler=memory.pop("stream"),
        splitter=state["split_stream"],
        fingerprint=state["fingerprint"],
        n_counted=statistics["n_rows"],
        total_weight=statistics["total_weight"],
        was_trained=memory["step"] > 0,
    )

    def ranges(side: str, chosen: tuple) -> dict[str, Any] | None:
        if statistics[side] is None:
            return None
        with np.errstate(all="ignore"):
            profile = describe(statistics["total_weight"], *Tally(**statistics[side]))
        return Ranges.of(profile, None if chosen[1] is None else chosen)._asdict()

    has_targets = recent is not None and len(recent)
    scales = {
        "standardize": fields["standardize"],
        "x": ranges("X", (scaling["x_offset"], scaling["x_scale"])),
        "y": ranges("y", targets),
        "target_spread": robust.spread(recent[:, 1:], recent[:, 0])
        if has_targets
        else None,
        "first_rows": None if statistics["X"] else (),
    }
    return {"network": network, "scales": scales, "memory": memory}
