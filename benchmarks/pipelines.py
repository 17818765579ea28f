"""Whether `standardize="auto"` loses to scikit-learn's way, behind its transformers.

Each real data set goes through each transformer, and then to a default MLP and to one
with `standardize=False`, which gives scikit-learn's numbers. The folder holds
NAME.csv.gz for each set, with a header and the target last.
"""

import argparse
import warnings
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import cluster, datasets, decomposition, feature_selection
from sklearn import kernel_approximation as kernels
from sklearn import preprocessing as pre
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.random_projection import GaussianRandomProjection
from tqdm import tqdm

from benchmarks import report
from sknn import MLPClassifierXW, MLPRegressorXW

MARGIN = 0.02
N_SPLITS, MOST_TEST_ROWS = 3, 2000
# The most training rows of each set. Few rows are where scaling can do most harm.
REGRESSIONS = {
    "yacht": 300,
    "energy": 500,
    "concrete": 700,
    "wine_red": 1000,
    "power": 500,
    "california_sk": 1500,
    "arena/cpu_act": 500,
    "arena/cancer_mortality": 500,
    "arena/ames": 300,
}
CLASSIFICATIONS = {
    "pendigits": 500,
    "magic": 1000,
    "arena/diabetes": 500,
    "arena/satimage": 300,
    "arena/heloc": 500,
}
BUNDLED = {"digits": 200, "breast_cancer": 300, "wine": 120}


def real_sets(folder):
    """Yield each set's name, numeric columns, target, task and training rows."""
    for name, n_rows in (REGRESSIONS | CLASSIFICATIONS).items():
        table = pd.read_csv(Path(folder, f"{name}.csv.gz"))
        X = table.iloc[:, :-1].select_dtypes("number")
        X, y = X.fillna(X.median()).to_numpy(float), table.iloc[:, -1].to_numpy()
        yield Path(name).name, X, y, name in CLASSIFICATIONS, n_rows
    for name, n_rows in BUNDLED.items():
        yield name, *getattr(datasets, f"load_{name}")(return_X_y=True), True, n_rows


def transformers(n_columns):
    standard, unit = pre.StandardScaler, lambda: pre.MinMaxScaler(clip=True)
    fewer, seed = max(n_columns - 1, 1), {"random_state": 0}
    leading = decomposition.PCA(min(n_columns, 10), **seed)
    return {
        "none": ["passthrough"],
        "StandardScaler": [standard()],
        "MinMaxScaler": [unit()],
        "MaxAbsScaler": [pre.MaxAbsScaler()],
        "RobustScaler": [pre.RobustScaler()],
        "Normalizer": [pre.Normalizer()],
        "QuantileTransformer": [pre.QuantileTransformer(n_quantiles=100)],
        "PowerTransformer": [standard(), pre.PowerTransformer()],
        "arcsinh": [pre.FunctionTransformer(np.arcsinh)],
        "KBinsDiscretizer": [pre.KBinsDiscretizer(strategy="uniform")],
        "SplineTransformer": [pre.SplineTransformer()],
        "PCA": [decomposition.PCA()],
        "TruncatedSVD": [decomposition.TruncatedSVD(fewer, **seed)],
        "standard, PCA": [standard(), decomposition.PCA()],
        "min-max, PCA": [unit(), decomposition.PCA()],
        "min-max, TruncatedSVD": [unit(), decomposition.TruncatedSVD(fewer, **seed)],
        "min-max, NMF": [unit(), decomposition.NMF(min(fewer, 15), **seed)],
        "standard, KernelPCA": [standard(), decomposition.KernelPCA(50, kernel="rbf")],
        "standard, RBFSampler": [standard(), kernels.RBFSampler(gamma="scale", **seed)],
        "standard, Nystroem": [standard(), kernels.Nystroem(n_components=50, **seed)],
        "min-max, AdditiveChi2Sampler": [unit(), kernels.AdditiveChi2Sampler()],
        "standard, KMeans": [standard(), cluster.KMeans(20, **seed)],
        "standard, FeatureAgglomeration": [standard(), cluster.FeatureAgglomeration(4)],
        "standard, random projection": [
            standard(),
            GaussianRandomProjection(20, **seed),
        ],
        "standard, PCA, squares": [standard(), leading, pre.PolynomialFeatures(2)],
        "min-max, ten columns, products": [
            unit(),
            feature_selection.VarianceThreshold(),
            pre.FunctionTransformer(lambda X: X[:, :10]),
            pre.PolynomialFeatures(2),
        ],
    }


def transformed_splits(X, y, n_rows, steps):
    n_rows = min(n_rows, len(y) * 3 // 4)
    sizes = {"train_size": n_rows, "test_size": min(len(y) - n_rows, MOST_TEST_ROWS)}
    for seed in range(N_SPLITS):
        X_train, X_test, *targets = train_test_split(X, y, random_state=seed, **sizes)
        pipeline = make_pipeline(*steps)
        yield pipeline.fit_transform(X_train), pipeline.transform(X_test), *targets


def scores(X, y, is_classes, n_rows, steps):
    """Return the mean test scores with "auto" and with no standardizing."""
    kind, found = MLPClassifierXW if is_classes else MLPRegressorXW, []
    splits = transformed_splits(X, y, n_rows, steps)
    for seed, (X_train, X_test, y_train, y_test) in enumerate(splits):
        models = (kind(standardize=how, random_state=seed) for how in ("auto", False))
        found.append([m.fit(X_train, y_train).score(X_test, y_test) for m in models])
    return np.mean(found, axis=0)


def summary(pairs):
    def count(flags):
        return f"{flags.sum()} ({flags.mean():.1%})"

    def row(label, gains):
        return {
            "Scores": label,
            f"Better by {MARGIN}": count(gains > MARGIN),
            f"Worse by {MARGIN}": count(gains < -MARGIN),
            "Worse by 0.1": count(gains < -0.1),
        }

    floored = pairs.auto.clip(0) - pairs.plain.clip(0)
    rows = [row("As they are", pairs.auto - pairs.plain), row("Negative as 0", floored)]
    losses = [
        {
            "Data": pair.data,
            "Transformers": pair.steps,
            '`"auto"`': f"{pair.auto:.2f}",
            "`False`": f"{pair.plain:.2f}",
        }
        for pair in pairs[floored < -MARGIN].itertuples()
    ]
    sections = [
        f'Test R² or accuracy of `"auto"` against `False`, over {len(pairs)} pairs of '
        f"one of {pairs.data.nunique()} real data sets and one of "
        f"{pairs.steps.nunique()} pipelines. A negative R² is worse than guessing the "
        "mean, so the second row calls two such models equally useless.",
        report.table(rows),
    ]
    if losses:
        sections += ["These are the losses in that row.", report.table(losses)]
    return "\n\n".join(sections)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--write", action="store_true", help="regenerate docs/results")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    pairs = [
        (name, label, *scores(X, y, *task, steps))
        for name, X, y, *task in tqdm(list(real_sets(arguments.data)), disable=None)
        for label, steps in transformers(X.shape[1]).items()
    ]
    pairs = pd.DataFrame(pairs, columns=["data", "steps", "auto", "plain"])
    print(pairs[pairs.auto < pairs.plain - MARGIN].to_string(index=False), end="\n\n")
    footer = (
        "Measured by `python -m benchmarks.pipelines DATA --write`, with scikit-learn "
        f"{version('scikit-learn')}. Other settings are the defaults. Each score is "
        f"the mean over {N_SPLITS} random splits, with 120 to 1,500 training rows."
    )
    report.publish({"pipelines": summary(pairs)}, footer, arguments.write)


if __name__ == "__main__":
    main()
