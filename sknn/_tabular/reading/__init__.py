"""A table as users hold it, read into numbers and the codes of levels.

`learn` decides in `fit` what each column holds and in which format. A `Reader` then
reads every table by that decision.
"""

from sknn._tabular.reading.columns import Columns, as_table
from sknn._tabular.reading.reader import Reader, Source, Table, learn

__all__ = ["Columns", "Reader", "Source", "Table", "as_table", "learn"]
