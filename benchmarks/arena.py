"""The tabular estimators against CatBoost and RealMLP, on 18 public tables.

    python -m benchmarks.arena FOLDER [--catboost FILE] [--write]

FOLDER holds NAME.csv.gz, with the target last, and peers.csv, with each table's task
and the peers' errors. docs/tabular_method.md says where the data comes from.
"""

import argparse
import json
import re
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold
from threadpoolctl import threadpool_limits

from benchmarks import report
from benchmarks.peers import SKLEARN
from benchmarks.report import Goal
from sknn import TabularClassifierXW, TabularRegressorXW

# Smaller tables are scored on all three splits, as one would be too noisy.
ONE_SPLIT_ROWS = 2500
IDLE_COLUMNS, INTERACTION_ROWS = 300, (1000, 4000)
# No column of these has an effect of its own.
INTERACTIONS = {
    "x₀x₁ + x₂x₃": lambda x: x[0] * x[1] + x[2] * x[3],
    "sin(x₀) x₁": lambda x: np.sin(x[0]) * x[1],
    "sign(x₀x₁)": lambda x: np.sign(x[0] * x[1]),
    "x₀x₁x₂": lambda x: x[0] * x[1] * x[2],
}


def splits(folder, name, has_classes):
    """Yield X_train, X_test, y_train, y_test, as the peers had them."""
    X = pd.read_csv(folder / f"{name}.csv.gz")
    y = X.pop(X.columns[-1])
    folds = (StratifiedKFold if has_classes else KFold)(3, shuffle=True, random_state=0)
    for train, test in list(folds.split(X, y))[: 3 if len(X) < ONE_SPLIT_ROWS else 1]:
        yield X.iloc[train], X.iloc[test], y.iloc[train], y.iloc[test]


def sknn(X_train, X_test, has_classes):
    kind = TabularClassifierXW if has_classes else TabularRegressorXW
    return kind(random_state=0, n_threads=1), X_train, X_test


def catboost(X_train, X_test, has_classes):
    """Return a model and its tables. It takes text as categories, but with no gaps."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    text = list(X_train.select_dtypes(exclude="number"))
    model = (CatBoostClassifier if has_classes else CatBoostRegressor)(
        cat_features=text,
        random_seed=0,
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
    )
    return model, *(X.fillna(dict.fromkeys(text, "")) for X in (X_train, X_test))


def measure(contender, folder, name, has_classes):
    """Return the mean test error, and the mean CPU seconds of a fit."""
    results = []
    for *tables, y_train, y_test in splits(folder, name, has_classes):
        model, X_train, X_test = contender(*tables, has_classes)
        start = time.process_time()
        model.fit(X_train, y_train)
        seconds = time.process_time() - start
        if has_classes:
            error = log_loss(y_test, model.predict_proba(X_test))
        else:
            error = root_mean_squared_error(y_test, model.predict(X_test))
        results.append((error, seconds))
    return np.mean(results, axis=0).tolist()


def interaction_row(name):
    row = {"Target": name}
    for n_rows in INTERACTION_ROWS:
        generator = np.random.RandomState(0)
        X = generator.standard_normal((n_rows + 2000, IDLE_COLUMNS + 4))
        y = INTERACTIONS[name](X.T) + 0.1 * generator.standard_normal(len(X))
        model, X_train, X_test = sknn(X[:n_rows], X[n_rows:], has_classes=False)
        score = model.fit(X_train, y[:n_rows]).score(X_test, y[n_rows:])
        row[f"R² from {n_rows:,} rows"] = f"{score:.2f}"
    return row


def compare(folder, peers, stored):
    """Add our errors and both fit times to `peers`. `stored` caches CatBoost's runs."""
    known = json.loads(stored.read_text()) if stored and stored.exists() else {}
    # Compiling, or loading compiled code, happens once in a process.
    X = np.random.RandomState(0).rand(300, 3)
    for y, has_classes in (X[:, 0], False), (X[:, 0] > 0.5, True), (X.argmax(1), True):
        sknn(X, X, has_classes)[0].fit(X, y)
    for name, task in peers.task.items():
        case = folder, name, task == "classification"
        known[name] = known.get(name) or measure(catboost, *case)
        peers.loc[name, ["catboost", "catboost_seconds"]] = known[name]
        peers.loc[name, ["sknn", "seconds"]] = measure(sknn, *case)
        if stored:
            stored.write_text(json.dumps(known))
    peers["ratio"] = peers.sknn / peers[["catboost", "realmlp"]].min(axis=1)
    peers["time"] = peers.seconds / peers.catboost_seconds
    return peers


def arena_table(results):
    def error(value):
        return np.format_float_positional(value, 4, fractional=False, trim="-")

    rows = [
        {
            "Table": row.Index,
            "sknn": error(row.sknn),
            "CatBoost": error(row.catboost),
            "RealMLP": error(row.realmlp),
            "Error ratio": f"{row.ratio:.3f}",
            "`fit`": report.duration(row.seconds),
            "Time ratio": f"{row.time:.2f}",
        }
        for row in results.sort_values("ratio").itertuples()
    ]
    means = {
        "Table": "Geometric mean",
        "Error ratio": f"{gmean(results.ratio):.3f}",
        "Time ratio": f"{gmean(results.time):.2f}",
    }
    return report.table([*rows, dict.fromkeys(rows[0], "") | means])


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--catboost",
        type=Path,
        metavar="FILE",
        help="keep CatBoost's runs in this file, and reuse those that it holds",
    )
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument(
        "--only", metavar="PATTERN", default="", help="a regex for names"
    )
    scope.add_argument("--write", action="store_true", help="regenerate docs/results")
    arguments = parser.parse_args()
    peers = pd.read_csv(arguments.folder / "peers.csv", index_col="name")
    peers = peers[[bool(re.search(arguments.only, name)) for name in peers.index]]
    with threadpool_limits(1):
        results = compare(arguments.folder, peers.copy(), arguments.catboost)
        tables = {"arena": arena_table(results)}
        if not arguments.only:
            rows = [interaction_row(name) for name in INTERACTIONS]
            tables["arena_interactions"] = report.table(rows)
    report.print_goals(
        [
            Goal(
                "Error over the better peer's", gmean(results.ratio), 0.97, at_most=True
            ),
            Goal(
                "The same, on the worst table", results.ratio.max(), 1.1, at_most=True
            ),
            Goal("Wins", float(sum(results.ratio < 1)), 14, ""),
            Goal("CPU time over CatBoost's", gmean(results.time), 0.5, at_most=True),
        ]
    )
    footer = report.conditions("arena", 1, [SKLEARN]).removesuffix(".")
    for path, word in (arguments.folder, "FOLDER"), (arguments.catboost, "FILE"):
        footer = footer.replace(f" {path}", f" {word}", 1)
    tables["arena_conditions"] = f"{footer}, catboost {version('catboost')}."
    report.publish(tables, None, arguments.write)


if __name__ == "__main__":
    main()
