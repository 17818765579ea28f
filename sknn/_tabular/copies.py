"""Tells rows that were copied from rows that repeat by nature.

A held-out copy of a training row rewards a network for learning by heart, so copies
must share a fold. But where new rows will repeat the old ones too, as in a table of a
few discrete columns, a fold has to train on the very rows that it holds out.
"""

import numpy as np

from sknn._tabular.reading import Table

# Equal rows are copies if chance would give a row fewer twins than this.
CHANCE_TWINS = 0.2
# Copies share their target. If more of the repeated inputs than this have several
# targets, the inputs recur by nature, as when all columns describe one of few products.
CONFLICTING_SHARE = 0.1
# Nobody copies a whole table more often than this.
MOST_COPIES = 10


def find_copies(table: Table, y: np.ndarray) -> np.ndarray:
    """Number the rows from 0, so that only copies of each other share a number."""
    n_rows = len(y)
    columns = [values for values in table.numbers.T if not _is_serial(values)]
    inputs, log_chance = _combine([*columns, *table.codes.T], n_rows)
    if inputs.max() + 1 == n_rows:
        return np.arange(n_rows)
    records, _ = _combine([inputs, *y.reshape(n_rows, -1).T], n_rows)
    sizes = np.bincount(inputs)
    _, firsts = np.unique(records, return_index=True)
    n_conflicting = np.sum(np.bincount(inputs[firsts]) > 1)
    if n_conflicting <= CONFLICTING_SHARE * np.sum(sizes > 1):
        twins = n_rows * np.exp(log_chance) * ~_is_measured(columns, sizes[inputs])
    elif y.ndim == 2:
        # Among rows with the same inputs, only an equal target is a coincidence.
        twins = sizes[inputs] * np.exp(_combine(list(y.T), n_rows)[1])
    else:
        return np.arange(n_rows)
    is_copy = (twins < CHANCE_TWINS) & (n_rows <= MOST_COPIES * len(firsts))
    leaders = np.where(is_copy, firsts[records], np.arange(n_rows))
    return np.unique(leaders, return_inverse=True)[1]


def _is_serial(values: np.ndarray) -> bool:
    """Recognize a row number or a record's ID, which even a copy gets anew."""
    return bool((values % 1 == 0).all()) and len(np.unique(values)) == len(values)


def _is_measured(columns: list[np.ndarray], repeats: np.ndarray) -> np.ndarray:
    """Mark rows with a fraction that no other row holds: a measurement, not an ID."""
    is_measured = np.zeros(len(repeats), bool)
    for values in columns:
        _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        is_measured |= (values % 1 > 0) & (counts[codes] == repeats)
    return is_measured


def _combine(columns: list[np.ndarray], n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct rows, and give their log-chance if columns were unrelated."""
    numbers, log_chance = np.zeros(n_rows, np.int64), np.zeros(n_rows)
    for values in columns:
        _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        distinct, numbers = np.unique(numbers * n_rows + codes, return_inverse=True)
        log_chance += np.log(counts / n_rows)[codes]
        if len(distinct) == n_rows:
            break
    return numbers, log_chance
