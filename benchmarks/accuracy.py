"""Test accuracy on real data in raw units, with default settings.

The folder holds NAME.csv.gz for each set, with a header and the target last.
"""

import argparse
import warnings
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tqdm import tqdm

from benchmarks import report
from sknn import MLPRegressorXW

SETS = (
    *("yacht", "energy", "concrete", "wine_red", "kin8nm"),
    *("power", "naval", "bike", "california_sk"),
)
SEEDS = range(3)
CORRUPTED_SHARE, CORRUPTION_SIZE = 0.05, 20


def load(folder, name):
    table = np.loadtxt(folder / f"{name}.csv.gz", delimiter=",", skiprows=1)
    return table[:, :-1], table[:, -1]


def mean_over_splits(X, y, measure):
    """Average `measure(seed, X_train, X_test, y_train, y_test)` over the seeds."""
    results = [
        measure(seed, *train_test_split(X, y, test_size=0.2, random_state=seed))
        for seed in SEEDS
    ]
    return np.mean(results)


def mean_r2(X, y, make_model, spoil=None):
    def measure(seed, X_train, X_test, y_train, y_test):
        y_train = spoil(y_train, seed) if spoil else y_train
        model = make_model(random_state=seed).fit(X_train, y_train)
        return r2_score(y_test, model.predict(X_test))

    return mean_over_splits(X, y, measure)


def by_hand(scaler, kind=MLPRegressorXW, **parameters):
    """Return a maker of models behind `scaler`, with standardized targets."""
    return lambda random_state: TransformedTargetRegressor(
        make_pipeline(scaler, kind(random_state=random_state, **parameters)),
        transformer=StandardScaler(),
    )


def cell(r2):
    return f"{r2:.3f}" if abs(r2) < 100 else f"{r2:,.0f}"


def default_row(name, X, y):
    ours = mean_r2(X, y, MLPRegressorXW)
    scaled = mean_r2(X, y, by_hand(StandardScaler(), MLPRegressor))
    return {
        "Data": name,
        "Rows × inputs": f"{len(X):,} × {X.shape[1]}",
        "sknn, raw": cell(ours),
        "scikit-learn, raw": cell(mean_r2(X, y, MLPRegressor)),
        "scikit-learn, standardized": cell(scaled),
    }


def coverage(seed, X_train, X_test, y_train, y_test, **parameters):
    model = MLPRegressorXW(
        "quantile", quantile=(0.1, 0.9), random_state=seed, **parameters
    )
    low, high = model.fit(X_train, y_train).predict(X_test).T
    return np.mean((low <= y_test) & (y_test <= high))


def corrupt(y, seed):
    generator = np.random.default_rng(seed)
    is_hit = generator.random(len(y)) < CORRUPTED_SHARE
    return y + is_hit * generator.normal(0, CORRUPTION_SIZE * y.std(), len(y))


def losses_row(name, X, y):
    huber = partial(MLPRegressorXW, "huber")
    stopped = partial(coverage, early_stopping=True)
    return {
        "Data": name,
        "Covered": f"{mean_over_splits(X, y, coverage):.1%}",
        "With early stopping": f"{mean_over_splits(X, y, stopped):.1%}",
        "Corrupted, Huber": cell(mean_r2(X, y, huber, corrupt)),
        "Corrupted, squared error": cell(mean_r2(X, y, MLPRegressorXW, corrupt)),
    }


class Float32(MLPRegressorXW):
    def __init__(self, random_state):
        super().__init__(random_state=random_state, dtype="float32")


class NarrowedFirst(Float32):
    """Predicts as a float32 runtime would from the raw-unit weights."""

    def predict(self, X):
        (first, last), (first_bias, last_bias) = self.coefs_, self.intercepts_
        hidden = X.astype(np.float32) @ first + first_bias
        return (hidden.clip(min=0) @ last + last_bias).ravel()


def shortcut_rows(data):
    """Measure the ways of standardizing that look right and are not."""

    def row(case, X, y, shortcut, make_theirs, make_ours=MLPRegressorXW):
        return {
            "Data": case,
            "sknn": cell(mean_r2(X, y, make_ours)),
            "Shortcut": shortcut,
            "With the shortcut": cell(mean_r2(X, y, make_theirs)),
        }

    def behind(scaler):
        return by_hand(scaler, standardize=False)

    X, y = data["yacht"]
    is_large = abs(X).max(axis=0) > 2
    large_only = ColumnTransformer(
        [("large", StandardScaler(), is_large)], remainder="passthrough"
    )
    yield row("yacht", X, y, "Scale only the large columns", behind(large_only))

    X, y = data["kin8nm"]
    shortcut = "Leave small numbers alone"
    yield row("kin8nm as 0.1 X + 2", 0.1 * X + 2, y, shortcut, behind("passthrough"))

    X, y = data["concrete"]
    generator = np.random.default_rng(0)
    one_hot = np.eye(300)[generator.integers(300, size=len(X))]
    pixels = one_hot * generator.integers(1, 256, one_hot.shape)
    for case, more in {"indicators": one_hot, "rarely lit pixels": pixels}.items():
        case, wide = f"concrete with 300 {case}", np.hstack([X, more])
        yield row(case, wide, y, "Scale every column alike", behind(StandardScaler()))

    dated = np.column_stack([X, generator.integers(2015, 2025, len(X))])
    case, uncentred = "sparse concrete with years", StandardScaler(with_mean=False)
    yield row(case, sparse.csr_array(dated), y, "Do not centre", behind(uncentred))

    case, shortcut = "concrete + 1.7e9, float32", "Narrow X before centring it"
    yield row(case, X + 1.7e9, y, shortcut, NarrowedFirst, Float32)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--write", action="store_true", help="regenerate docs/results")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    data = {name: load(arguments.data, name) for name in SETS}

    def table(make_row):
        names = tqdm(SETS, make_row.__name__, disable=None)
        return report.table([make_row(name, *data[name]) for name in names])

    sections = {
        "accuracy": ["Test R² on data in raw units.", table(default_row)],
        "losses": [
            "The share of test rows between the 0.1 and 0.9 quantiles of one model, "
            "which should be near 80%. Then R² on clean test rows, after "
            f"{CORRUPTED_SHARE:.0%} of the training targets got normal noise of "
            f"{CORRUPTION_SIZE} standard deviations.",
            table(losses_row),
        ],
    }
    sections["accuracy"] += [
        "Test R² on data that simpler ways of standardizing get wrong.",
        report.table(list(shortcut_rows(data))),
    ]
    footer = (
        "Measured by `python -m benchmarks.accuracy DATA --write`, with scikit-learn "
        f"{version('scikit-learn')}. Settings are the defaults, and each figure is the "
        f"mean over {len(SEEDS)} random 80/20 splits."
    )
    tables = {name: "\n\n".join(parts) for name, parts in sections.items()}
    report.publish(tables, footer, arguments.write)


if __name__ == "__main__":
    main()
