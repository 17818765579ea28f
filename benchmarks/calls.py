"""The calls that are timed, each prepared so that only the call itself remains."""

from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.workloads import error, make_data

SCORED_ROWS = 2_000
WARM_UP_ROWS = 100
GRID = {"hidden_layer_sizes": [(50,), (100,)], "alpha": [1e-4, 1e-3, 1e-2]}

REPEAT_SECONDS = 0.3  # quick calls repeat until this much time is spent
LONG_SECONDS = 1.0  # a call this long averages out its own noise


class Job(NamedTuple):
    run: Callable  # the timed work
    score: Callable  # from the result of `run` to the error on the training rows
    calls: int = 1  # how many calls one `run` makes


class Timing(NamedTuple):
    seconds: float
    error: float


def best_time(job, repeats=2, repeat_seconds=REPEAT_SECONDS):
    """Return the best time per call, and the error of the last run."""
    times = []
    while sum(times) < repeat_seconds or (
        len(times) < repeats and sum(times) < LONG_SECONDS * (repeats - 1)
    ):
        start = perf_counter()
        result = job.run()
        times.append(perf_counter() - start)
    return Timing(min(times) / job.calls, job.score(result))


def fit(contender, workload, device="cpu"):
    X, y = make_data(workload)
    train = peers.make_fit(contender, workload, device)
    if contender in (peers.SKNN, peers.JAX):
        train(X, y)  # compiles
    else:  # a first fit imports lazily, which takes PyTorch seconds
        brief = workload.but(rows=min(workload.rows, WARM_UP_ROWS), epochs=1)
        peers.make_fit(contender, brief, device)(X[: brief.rows], y[: brief.rows])
    return Job(lambda: train(X, y), _scorer(X, y))


def predict(contender, workload):
    X, y = make_data(workload)
    apply = _fitted_predict(contender, workload, X, y)
    return Job(lambda: apply(X), lambda predicted: error(predicted, y))


def predict_one_row(contender, workload):
    X, y = make_data(workload)
    apply = _fitted_predict(contender, workload, X, y)
    rows = [X[i : i + 1] for i in range(1_000)]
    return Job(
        lambda: [apply(row) for row in rows],
        lambda predicted: error(predicted, y[: len(rows)]),
        len(rows),
    )


def partial_fit(contender, workload, predicts_first=False):
    """Stream the rows, a batch per call, through a model that has seen them once."""
    X, y = make_data(workload)
    size = workload.batch
    stream = [(X[i : i + size], y[i : i + size]) for i in range(0, len(y), size)]
    model = peers.make_estimator(contender, workload)
    model.partial_fit(
        *stream[0], **{"classes": np.unique(y)} if workload.classes else {}
    )

    def run(stream=stream):
        for X_batch, y_batch in stream:
            if predicts_first:
                model.predict(X_batch)
            model.partial_fit(X_batch, y_batch)

    run(stream[1:])
    # The number of timed passes varies, so the error is that of the first.
    first_error = _scorer(X, y)(model.predict)
    return Job(run, lambda _: first_error, len(stream))


def grid_search(contender, workload, n_jobs=None):
    from sklearn.model_selection import GridSearchCV

    X, y = make_data(workload)

    def run(workload=workload):
        model = peers.make_estimator(contender, workload)
        search = GridSearchCV(model, GRID, cv=3, n_jobs=n_jobs, error_score="raise")
        return search.fit(X, y).predict

    run(workload.but(epochs=1))  # compiles, and starts joblib's workers
    return Job(run, _scorer(X, y))


def pipeline_search(contender, workload):
    """Search over a scaler and a classifier, which stops when its defaults say so."""
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler

    X, y = make_data(workload)
    kind = type(peers.make_estimator(contender, workload))
    grid = {f"mlp__{name}": values for name, values in GRID.items()}

    def run(epochs=workload.epochs):
        model = kind(max_iter=epochs, random_state=0)
        pipeline = Pipeline([("scale", StandardScaler()), ("mlp", model)])
        return GridSearchCV(pipeline, grid, error_score="raise").fit(X, y).predict

    run(epochs=1)  # compiles
    return Job(run, _scorer(X, y))


def _scorer(X, y):
    return lambda apply: error(apply(X[:SCORED_ROWS]), y[:SCORED_ROWS])


def _fitted_predict(contender, workload, X, y):
    """Return the `predict` of a briefly trained model, already called once."""
    trainer = peers.SKLEARN if contender == peers.ONNX else contender
    rows = min(workload.rows, SCORED_ROWS)
    brief = workload.but(epochs=1, batch=min(rows, 200))
    with threadpool_limits(1):  # or BLAS's threads would spin beside ONNX Runtime
        model = peers.make_estimator(trainer, brief).fit(X[:rows], y[:rows])
    apply = peers.onnx_predict(model, X) if contender == peers.ONNX else model.predict
    apply(X[:rows])
    return apply
