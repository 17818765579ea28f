"""Time a tabular model's prediction of one record, and its reading of spelled cells."""

import argparse
import time
import timeit
from functools import partial

import numpy as np
import pandas as pd
from onnxruntime import InferenceSession, SessionOptions
from skl2onnx import to_onnx
from sklearn.base import is_classifier
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)

import sknn.onnx  # noqa: F401 (the import registers the converters)
from benchmarks import peers, report
from benchmarks.worker import available_cores
from sknn import TabularClassifierXW, TabularRegressorXW
from sknn._tabular import reading

TRAINING_ROWS, CELLS = 3000, 1_000_000
SHARE_OF_BOOSTING = 1 / 3
REGRESSORS = TabularRegressorXW, HistGradientBoostingRegressor
CLASSIFIERS = TabularClassifierXW, HistGradientBoostingClassifier
# The columns of numbers and of text, and our estimator and its peer.
TABLES = {
    "6 numbers": (6, 0, REGRESSORS),
    "10 numbers": (10, 0, REGRESSORS),
    "4 numbers, 2 texts": (4, 2, REGRESSORS),
    "7 numbers, 3 texts; classes": (7, 3, CLASSIFIERS),
}
DATES = "%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M:%S", "%b %d, %Y"


def make_table(n_numbers, n_texts):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(TRAINING_ROWS, n_numbers))).add_prefix("x")
    y = np.sin(2 * X["x0"]) + X["x1"] * X["x2"] + random.normal(0, 0.3, len(X))
    for n_levels in (4, 20, 100)[:n_texts]:
        levels = random.integers(n_levels, size=len(X))
        X[f"text{n_levels}"] = pd.Categorical([f"level {level}" for level in levels])
        y += random.normal(0, 0.5, n_levels)[levels]
    return X, y


def best_time(call):
    return min(timeit.repeat(call, number=10, repeat=20)) / 10


def one_record(n_numbers, n_texts, kinds):
    """Return the seconds that each way of predicting one row takes."""
    X, y = make_table(n_numbers, n_texts)
    y = y > 0 if is_classifier(kinds[0]()) else y
    ours, boosting = (kind(random_state=0).fit(X, y) for kind in kinds)
    row, options = X[:1], SessionOptions()
    options.intra_op_num_threads = 1
    session = InferenceSession(to_onnx(ours, row).SerializeToString(), options)
    calls = {
        "Frame": partial(ours.predict, row),
        "Dict": partial(ours.predict, row.to_dict("records")),
        "ONNX": partial(session.run, None, {key: row[[key]].to_numpy() for key in row}),
        "Boosting": partial(boosting.predict, row),
    }
    return {name: best_time(call) for name, call in calls.items()}


def spelled_columns():
    random = np.random.default_rng(0)
    amounts = random.uniform(0, 1e6, CELLS).tolist()
    for pattern in "{:.2f}", "${:,.2f}":
        yield list(map(pattern.format, amounts))
    times = pd.to_datetime(random.integers(1.3e9, 1.6e9, CELLS), unit="s")
    for pattern in DATES:
        yield times.strftime(pattern).tolist()


def reading_row(cells):
    X, start = pd.DataFrame({"cells": cells}), time.process_time()
    reader, _ = reading.learn(X)
    middle = time.process_time()
    reader.read(X)
    return {
        "A million cells such as": f"`{cells[0]}`",
        "Distinct": f"{len(set(cells)) / len(cells):.1%}",
        "In `fit`": report.duration(middle - start),
        "In `predict`": report.duration(time.process_time() - middle),
    }


def time_records():
    times = {name: one_record(*table) for name, table in TABLES.items()}
    report.print_goals(
        report.Goal(
            name, row["Frame"] / row["Boosting"], SHARE_OF_BOOSTING, at_most=True
        )
        for name, row in times.items()
    )
    return [
        {"Table": name} | {way: report.duration(value) for way, value in row.items()}
        for name, row in times.items()
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["record", "reading"])
    parser.add_argument("--write", action="store_true", help="regenerate docs/results")
    arguments = parser.parse_args()
    if arguments.part == "record":
        rows, contenders = time_records(), [peers.SKLEARN, peers.ONNX]
    else:
        rows, contenders = list(map(reading_row, spelled_columns())), []
    footer = report.conditions("serving", available_cores(), contenders)
    tables = {f"serving_{arguments.part}": report.table(rows)}
    report.publish(tables, footer, arguments.write)


if __name__ == "__main__":
    main()
