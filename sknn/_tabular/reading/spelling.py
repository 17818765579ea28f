"""What a text may mean, and how its column settles a text that may mean two things.

"03/04/2020" and "1,234" each fit formats that give them different values. Such a cell
is never guessed at. It takes the format that `fit` chose, or the one that the cells
beside it fit, and otherwise it has no value.
"""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

# No number or date is longer, so longer text is not searched.
LONGEST = 80
# A format is not in doubt while no more than this share of cells, typos, contradict it.
TYPO_SHARE = 0.02
# If this share of a later table's cells contradict the format of `fit`, it has changed.
# Three in five dates have a day past the 12th, so a swap with the month passes this.
CHANGED_SHARE = 0.25

# The marks that are dropped are invisible. Windows and browsers put them around fields.
_LOOKALIKES = str.maketrans("−–’", "--'", "\u200b\u200e\u200f\ufeff")

Formats = tuple[str, ...]


class Spelling(NamedTuple):
    formats: Formats
    """All that the text fits."""
    values: tuple[float, ...]
    """One for each format, or just one if they agree."""
    unit: str = ""


def tidy(text: str) -> str:
    """Replace typographic spaces, signs and digits with the plain ones."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_LOOKALIKES)
    return text.strip()


class Evidence:
    """Counts how many of a column's distinct cells fit each format."""

    def __init__(self, spellings: Iterable[Spelling]) -> None:
        self.counts = Counter(spelling.formats for spelling in spellings)

    def support(self, formats: Collection[str]) -> int:
        """Return the number of cells that fit any of these formats."""
        return sum(
            count
            for fitting, count in self.counts.items()
            if any(format in fitting for format in formats)
        )

    def plausible(self, formats: Formats, chosen: Collection[str]) -> list[int]:
        """Return the places of those rival formats that the column may be in."""
        n_cells = self.support(formats)
        misses = [n_cells - self.support([format]) for format in formats]
        places = range(len(formats))
        expected = [place for place in places if formats[place] in chosen]
        if held := [at for at in expected if misses[at] <= TYPO_SHARE * n_cells]:
            return held
        return [at for at in places if misses[at] * TYPO_SHARE <= min(misses)] + [
            at for at in expected if misses[at] < CHANGED_SHARE * n_cells
        ]


def settle(spellings: dict[str, Spelling], chosen: Collection[str]) -> dict[str, float]:
    """Return the value of each text that is not ambiguous in this column."""
    settled, rivals = {}, {}
    evidence = None
    for text, (formats, values, _) in spellings.items():
        if len(values) == 1:
            settled[text] = values[0]
            continue
        if formats not in rivals:
            evidence = evidence or Evidence(spellings.values())
            rivals[formats] = evidence.plausible(formats, chosen)
        value, *others = {values[place] for place in rivals[formats]}
        if not others:
            settled[text] = value
    return settled
