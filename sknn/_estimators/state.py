"""What a fitted model knows beyond its public attributes, and how that is stored."""

from typing import Any, NamedTuple

import numpy as np

from sknn._estimators.scaling import Scaling
from sknn._estimators.standardizing import Statistics
from sknn._training.run import Memory

FORMAT_VERSION = 1


class State(NamedTuple):
    """Never edited, so a fit that fails has changed nothing."""

    scaling: Scaling = Scaling()
    statistics: Statistics = Statistics()
    precise_intercepts: list[np.ndarray] | None = None
    memory: Memory | None = None
    fingerprint: int | None = None
    """Of the last `fit`'s problem and result, by which a warm start knows them."""
    split_stream: np.ndarray | None = None
    """The generator as it stood before the validation split, to draw that again."""
    recent_targets: np.ndarray | None = None
    """From `robust.remember`, for the losses that need a stream's quantiles."""

    def suited_to(self, sizes: tuple[int, ...]) -> "State":
        """Return a blank state if a user has changed the model's inputs or outputs."""
        recent = self.recent_targets
        suits = recent is None or recent.shape[1] == 1 + sizes[-1]
        return self if suits and self.statistics.describes(sizes) else State()


def to_plain(state: State) -> dict[str, Any]:
    """Return dicts, numbers and arrays, so that no pickle names one of our classes."""
    return state._asdict() | {
        "format_version": FORMAT_VERSION,
        "scaling": state.scaling._asdict(),
        "statistics": state.statistics.to_plain(),
        "memory": state.memory and vars(state.memory),
    }


def from_plain(plain: dict[str, Any]) -> State:
    fields = dict(plain)
    version = fields.pop("format_version")
    if version != FORMAT_VERSION:
        raise ValueError(
            f"This model is stored in format {version}, and this sknn reads format "
            f"{FORMAT_VERSION}. Upgrade sknn to open it."
        )
    fields["scaling"] = Scaling(**fields["scaling"])
    fields["statistics"] = Statistics.from_plain(fields["statistics"])
    fields["memory"] = fields["memory"] and Memory(**fields["memory"])
    return State(**fields)
