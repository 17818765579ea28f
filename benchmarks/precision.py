"""Compare the test errors of float32 and bfloat16 with the spread between seeds."""

import argparse
import warnings
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split

from benchmarks import report
from benchmarks.accuracy import load
from benchmarks.worker import available_cores
from sknn import MLPClassifierXW, MLPRegressorXW
from sknn._compiler.simd.target import HAS_BFLOAT16

REGRESSIONS, CLASSIFICATIONS = ["bike", "kin8nm", "naval"], ["pendigits"]
SEEDS = range(5)
OPTIONS = {
    "hidden_layer_sizes": (256, 256),
    "learning_rate": "cosine",
    "max_iter": 30,
    "standardize": True,
}


def errors(X, y, kind, dtype):
    """Return each seed's RMSE, or share of wrong labels, on the same held-out fifth."""
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=0.2, random_state=0
    )
    for seed in SEEDS:
        model = kind(**OPTIONS, dtype=dtype, random_state=seed).fit(X_train, y_train)
        predicted = model.predict(X_test)
        if kind is MLPClassifierXW:
            yield 100 * np.mean(predicted != y_test)
        else:
            yield np.sqrt(np.mean((predicted - y_test) ** 2))


def row(name, X, y, kind):
    cells = {"Data": name, "Error": "% wrong" if kind is MLPClassifierXW else "RMSE"}
    for dtype in ("float32", "bfloat16"):
        found = np.array(list(errors(X, y, kind, dtype)))
        spread = np.format_float_positional(found.std(ddof=1), 2, fractional=False)
        cells[dtype] = f"{report.figure(found.mean())} ± {spread.rstrip('.')}"
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--write", action="store_true", help="regenerate docs/results")
    arguments = parser.parse_args()
    if not HAS_BFLOAT16:
        parser.exit(1, "This processor has no bfloat16 instructions.\n")
    warnings.simplefilter("ignore", ConvergenceWarning)
    kinds = dict.fromkeys(REGRESSIONS, MLPRegressorXW)
    kinds |= dict.fromkeys(CLASSIFICATIONS, MLPClassifierXW)
    rows = [row(name, *load(arguments.data, name), kinds[name]) for name in kinds]
    # Its 64 inputs are enough for the first layer to be rounded too.
    rows.append(row("digits", *load_digits(return_X_y=True), MLPClassifierXW))
    footer = (
        "Measured by `python -m benchmarks.precision DATA --write` on "
        f"{report.hardware(available_cores())}."
    )
    report.publish({"bfloat16_errors": report.table(rows)}, footer, arguments.write)


if __name__ == "__main__":
    main()
