"""A table as a network's float32 inputs. `design` makes the encodings; this runs them.

An encoding is a dict of arrays, so that a pickle of it names none of our classes.
Its inputs come in five groups, in this order, and each `*_of` names source columns:

- Every numeric column, scaled by `centre` and `spread` and squashed to `±limit`.
- Whether the numeric columns `gaps_of` are missing.
- Ramps, which rise from 0 at `ramp_start` to 1 at `ramp_width` further on.
- Whether a text column holds the level `hot_code`.
- `lookups`: a table's row, chosen by a text column's level or a number's cell.

Last, each input has its `offset` taken off and is multiplied by its `gain`.
"""

from typing import Any

import numpy as np

from sknn._tabular.reading import Table

Encoding = dict[str, Any]

# Cells encoded at once, so that float64 temporaries stay in the second-level cache.
BLOCK_CELLS = 2**17


def cells_of(table: Table, lookup: dict[str, Any]) -> np.ndarray:
    """Return which row of a lookup's table each row takes."""
    if lookup["edges"] is None:
        return table.codes[:, lookup["of"]]
    values = table.numbers[:, lookup["of"]]
    return np.where(np.isnan(values), 0, lookup["edges"].searchsorted(values) + 1)


def unscaled_inputs(table: Table, encoding: Encoding) -> np.ndarray:
    """Return the inputs before their offsets and gains."""
    n_rows, width = len(table.numbers), len(encoding["gain"])
    inputs, step = np.empty((n_rows, width), np.float32), BLOCK_CELLS // width + 16
    for start in range(0, n_rows, step):
        rows = slice(start, start + step)
        np.concatenate(_groups(table.take(rows), encoding), axis=1, out=inputs[rows])
    return inputs


def scale_in_place(inputs: np.ndarray, encoding: Encoding) -> np.ndarray:
    inputs -= encoding["offset"]
    inputs *= encoding["gain"]
    return inputs


def encode(table: Table, encoding: Encoding) -> np.ndarray:
    return scale_in_place(unscaled_inputs(table, encoding), encoding)


def _groups(table: Table, encoding: Encoding) -> list[np.ndarray]:
    gaps = np.isnan(table.numbers)
    numbers = np.where(gaps, encoding["centre"], table.numbers)
    with np.errstate(over="ignore"):
        scaled = ((numbers - encoding["centre"]) / encoding["spread"]).clip(-1e9, 1e9)
        ramps = numbers[:, encoding["ramp_of"]]
        ramps -= encoding["ramp_start"]
        ramps /= encoding["ramp_width"]
    return [
        scaled / np.sqrt(1 + (scaled / encoding["limit"]) ** 2),
        gaps[:, encoding["gaps_of"]],
        ramps.clip(0, 1, out=ramps),
        table.codes[:, encoding["hot_of"]] == encoding["hot_code"],
        *(
            lookup["table"].take(cells_of(table, lookup), axis=0, mode="clip")
            for lookup in encoding["lookups"]
        ),
    ]
