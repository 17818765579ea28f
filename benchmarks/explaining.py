"""What explanations cost, and how they rank columns beside SHAP and permutation.

The folder holds NAME.csv.gz for each set, with a header and the target last. This
needs shap.
"""

import argparse
import timeit
import warnings
from pathlib import Path
from time import process_time
from unittest.mock import patch

import numpy as np
import shap
from scipy.stats import spearmanr
from sklearn.exceptions import ConvergenceWarning
from sklearn.inspection import permutation_importance
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from benchmarks import report
from benchmarks.accuracy import load
from sknn import MLPRegressorXW, TabularRegressorXW
from sknn._tabular import base
from sknn._training import learner

SETS = "concrete", "energy", "wine_red", "kin8nm", "power", "california_sk"
MODELS = {"MLP": MLPRegressorXW, "Tabular": TabularRegressorXW}
SUMMARIZERS = {"MLP": (learner, "network_importances"), "Tabular": (base, "summarize")}
MOST_ROWS, EXPLAINED_ROWS = 4000, 1000
# KernelExplainer takes the same time for each row, so fewer of them tell its pace.
SHAP_ROWS = 40


def with_noise(X, rng):
    """Add normal, uniform, binary and skewed columns that say nothing of the target."""
    n = len(X)
    noise = 100 * rng.normal(size=n), rng.random(n), rng.random(n) < 0.3
    return np.column_stack([X, *noise, rng.exponential(size=n)])


def seconds(call):
    return min(timeit.repeat(call, timer=process_time, number=1, repeat=7))


def timed_fit(kind, X, y):
    """Return a model, and the time of its importances and of its whole fit."""
    summarize, spent = getattr(*SUMMARIZERS[kind]), []

    def timed(*arguments):
        start = process_time()
        summary = summarize(*arguments)
        spent.append(process_time() - start)
        return summary

    with patch.object(*SUMMARIZERS[kind], timed):
        for _ in range(2):  # The first loads the kernels and warms the caches.
            start = process_time()
            model = MODELS[kind](n_threads=1, random_state=0).fit(X, y)
    return model, spent[-1], process_time() - start


def measure(name, kind, X, y):
    """Return a row for the table of costs, and one for the table of rankings."""
    rng, n_real = np.random.default_rng(0), X.shape[1]
    rows = rng.permutation(len(X))[:MOST_ROWS]
    X, X_test, y, y_test = train_test_split(
        with_noise(X[rows], rng), y[rows], random_state=0
    )
    model, summarizing, fitting = timed_fit(kind, X, y)
    explained = np.resize(X_test, (EXPLAINED_ROWS, X.shape[1]))
    predicting = seconds(lambda: model.predict(explained))
    gradients = seconds(lambda: model.input_gradients(explained))
    contributing = seconds(lambda: model.predict_contributions(explained))

    explainer = shap.KernelExplainer(model.predict, X.mean(axis=0, keepdims=True))
    start = process_time()
    shapley = explainer.shap_values(explained[:SHAP_ROWS], l1_reg=False, silent=True)
    sampling = (process_time() - start) * EXPLAINED_ROWS / SHAP_ROWS
    parts = model.predict_contributions(explained[:SHAP_ROWS])[:, :-1]

    permuted = permutation_importance(model, X_test, y_test, random_state=0)
    losses, shares = permuted.importances_mean, model.feature_importances_
    share_of_fit = f"{summarizing / fitting:.1%}"
    label = {"Set": name, "Model": kind}
    costs = {
        "Gradients / predict": f"{gradients / predicting:.1f}×",
        "Contributions": report.duration(contributing),
        "SHAP / contributions": f"{sampling / contributing:,.0f}×",
        "Importances (of fit)": f"{report.duration(summarizing)} ({share_of_fit})",
    }
    ranks = {
        "ρ with SHAP": f"{spearmanr(abs(parts).sum(0), abs(shapley).sum(0))[0]:.2f}",
        "ρ with permutation": f"{spearmanr(shares, losses)[0]:.2f}",
        "Largest noise share": f"{shares[n_real:].max():.1%}",
        "Real columns below it": str((shares[:n_real] < shares[n_real:].max()).sum()),
    }
    return label | costs, label | ranks


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--write", action="store_true", help="regenerate docs/results")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    threadpool_limits(1)
    results = [
        measure(name, kind, *load(arguments.data, name))
        for kind in arguments.models
        for name in arguments.sets
    ]
    footer = (
        "Measured by `python -m benchmarks.explaining DATA --write` as CPU time on "
        f"{report.hardware(1)}, with shap {shap.__version__}."
    )
    tables = "\n\n".join(map(report.table, zip(*results, strict=True)))
    report.publish({"explaining": tables}, footer, arguments.write)


if __name__ == "__main__":
    main()
