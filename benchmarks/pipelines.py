"""Does the default `standardize="auto"` ever lose to scikit-learn's way, in a pipeline?

    python -m benchmarks.pipelines FOLDER [--write]

Each real data set goes through each transformer, and then to a default MLP and to one
with `standardize=False`, which gives scikit-learn's numbers.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import cluster, datasets, decomposition, feature_selection
from sklearn import kernel_approximation as kernels
from sklearn import preprocessing as pre
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.random_projection import GaussianRandomProjection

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
    squares = pre.PolynomialFeatures(2), decomposition.PCA(min(n_columns, 10), **seed)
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
        "standard, PCA, squares": [standard(), squares[1], squares[0]],
        "min-max, VarianceThreshold, products": [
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
