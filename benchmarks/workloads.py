"""The shapes that are measured, and seeded synthetic data for each."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

INK_SHARE = 0.19  # of MNIST's pixels are not 0


@dataclass(frozen=True)
class Workload:
    """A data set and a network to train on it; the defaults are scikit-learn's."""

    rows: int = 20_000
    inputs: int = 8
    hidden: tuple[int, ...] = (100,)
    batch: int = 200
    dtype: str = "float64"
    epochs: int = 20
    activation: str = "relu"
    outputs: int = 1
    classes: int = 0  # 0 means regression
    form: str = "array"  # see `make_data`
    words: int = 50  # stored values in a row of text
    options: dict = field(default_factory=dict)  # further estimator parameters

    def but(self, **changes):
        return replace(self, **changes)

    @property
    def widths(self):
        return (self.inputs, *self.hidden, self.classes or self.outputs)

    @property
    def steps(self):
        return self.epochs * -(-self.rows // self.batch)

    @property
    def flops(self):
        """Operations in a dense fit's products; no gradient flows back into X."""
        weights = np.multiply(self.widths[:-1], self.widths[1:])
        return int(self.epochs * self.rows * (6 * weights.sum() - 2 * weights[0]))

    @property
    def parameters(self):
        """Estimator parameters under which every epoch runs."""
        return {
            "hidden_layer_sizes": self.hidden,
            "activation": self.activation,
            "batch_size": self.batch,
            "max_iter": self.epochs,
            "n_iter_no_change": self.epochs + 1,
            "tol": 0.0,
            "random_state": 0,
            **self.options,
        }

    def __str__(self):
        """Describe the workload, leaving out a default batch size and dtype."""
        dtype = self.options.get("dtype", self.dtype)
        parts = [
            f"{self.rows:,} rows",
            "-".join(map(str, self.widths)),
            f"batch {self.batch:,}" * (self.batch != min(self.rows, Workload.batch)),
            dtype * (dtype != Workload.dtype),
            f"{self.epochs:,} epochs" * (self.epochs > 1),
        ]
        return ", ".join(filter(None, parts))


DEFAULT = Workload()
DEFAULT32 = Workload(dtype="float32")
MEDIUM = Workload(20_000, 32, (128, 128), 200, "float32", epochs=10)
WIDE = Workload(10_240, 128, (512, 512), 512, "float32", epochs=4)
TEXT = Workload(8_000, 100_000, epochs=3, classes=2, form="text")

# An "-odd" workload lies near its namesake, on sizes that fill no vector or tile.
WORKLOADS = {
    "default": DEFAULT,
    "default-odd": DEFAULT.but(inputs=11, hidden=(93,)),
    "default32": DEFAULT32,
    "default32-odd": DEFAULT32.but(inputs=7, hidden=(107,)),
    "tanh": DEFAULT.but(activation="tanh"),
    "logistic": DEFAULT.but(activation="logistic"),
    "softplus": DEFAULT.but(activation="softplus"),
    "online": Workload(2_000, 8, (32,), 1, epochs=4),
    "online-odd": Workload(2_000, 7, (35,), 1, epochs=4),
    "small-batch": Workload(19_200, 16, (64, 64), 32, epochs=4),
    "small-batch-odd": Workload(19_200, 19, (67, 59), 32, epochs=4),
    "medium": MEDIUM,
    "medium-odd": MEDIUM.but(inputs=37, hidden=(131, 117)),
    "wide": WIDE,
    "wide-odd": WIDE.but(inputs=117, hidden=(523, 499)),
}


# BLAS's threads spin on after a product, and would take a core from what is timed next.
@threadpool_limits.wrap(1)
def make_data(workload):
    """Return X in the workload's form, and a y that a network can learn from it."""
    random = np.random.default_rng(0)
    shape = workload.rows, workload.inputs
    if workload.form in ("digits", "iris"):
        return _bundled(workload.form)
    if workload.form in ("text", "word counts"):
        X = _word_counts(*shape, workload.words, random)
        X = (_tfidf(X) if workload.form == "text" else X).astype(workload.dtype)
    elif workload.form == "pixels":
        is_inked = random.random(shape) < INK_SHARE
        X = random.random(shape, dtype=workload.dtype) * is_inked
    else:
        X = random.standard_normal(shape, dtype=workload.dtype)
    y = _teacher_targets(X, workload, random)
    if workload.form == "fortran":
        X = np.asfortranarray(X)
    elif workload.form == "raw units":
        X, y = 50 * X + 1_000, 50 * y + 1_000
    elif workload.form == "frame":
        import pandas as pd

        X = pd.DataFrame(X).add_prefix("x")
    elif workload.form == "text labels":
        y = np.char.add("class ", y.astype(str))
    return X, y


def error(predicted, y):
    """Return the share of wrong labels, or the mean squared error."""
    predicted = np.reshape(predicted, y.shape)
    if y.dtype.kind in "iU":
        return float(np.mean(predicted != y))
    return float(np.mean((predicted - y) ** 2))


def _bundled(name):
    """Return a data set that ships with scikit-learn; the digits lie in [0, 1]."""
    from sklearn import datasets

    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return X / 16 if name == "digits" else X, y


def _teacher_targets(X, workload, random):
    """Return the noisy outputs of a small random tanh network."""
    hidden = X @ random.standard_normal((workload.inputs, 16))
    hidden = np.tanh(hidden / hidden.std())
    scores = hidden @ random.standard_normal((16, workload.widths[-1]))
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    scores += 0.1 * random.standard_normal(scores.shape)
    if workload.classes:
        return scores.argmax(axis=1)
    if workload.options.get("loss") == "poisson":
        scores = random.poisson(np.exp(scores / 2))
    return scores.squeeze().astype(workload.dtype)


def _word_counts(rows, terms, words, random):
    """Return CSR rows of counts, with term frequencies near Zipf's law."""
    ranks = np.sort((terms - words) ** random.random((rows, words))).astype(int)
    ranks += np.arange(words)  # makes a row's terms distinct
    columns = np.sort(random.permutation(terms)[ranks])
    starts = np.arange(0, ranks.size + 1, words)
    counts = random.geometric(0.6, ranks.size).astype(float)
    return sparse.csr_matrix((counts, columns.ravel(), starts), (rows, terms))


def _tfidf(counts):
    """Return rows of unit length."""
    from sklearn.feature_extraction.text import TfidfTransformer

    return TfidfTransformer().fit_transform(counts)
