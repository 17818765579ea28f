"""The race's cases and their targets, which asv tracks too."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from benchmarks import calls, costs
from benchmarks.peers import AUTOCAST, JAX, ONNX, SKLEARN, TORCH
from benchmarks.workloads import (
    DEFAULT,
    DEFAULT32,
    MEDIUM,
    TEXT,
    WIDE,
    WORKLOADS,
    Workload,
)

NO_TARGETS = (None, None)


@dataclass(frozen=True)
class Case:
    """A timed call. Targets are speed-ups over (scikit-learn, the fastest other)."""

    name: str
    call: Callable
    workload: Workload
    targets: tuple = NO_TARGETS
    peers: tuple[str, ...] = (SKLEARN,)
    one_core_targets: tuple = NO_TARGETS
    peak_target: float | None = None  # per cent of the cores' FMA peak
    needs_cores: bool = False  # pointless to try on one core
    repeat_seconds: float = calls.REPEAT_SECONDS

    def time(self, contender, repeats):
        job = self.call(contender, self.workload)
        return calls.best_time(job, repeats, self.repeat_seconds)


@dataclass(frozen=True)
class Limit:
    """A cost of sknn's, and the most that it may be."""

    name: str
    measure: Callable
    at_most: float
    unit: str


# The targets are for two cores with AVX-512.
FIT_TARGETS = {
    "default": (30, 3),
    "default32": (40, 3),
    "tanh": (18, 2),
    "logistic": (15, 2),
    "softplus": (None, 2),
    "online": (300, 4),
    "small-batch": (24, 2.5),
    "medium": (10.5, 2),
    "wide": (3, 1.2),
}
ONE_CORE_FIT_TARGETS = {
    "default": (15, 1.5),
    "default32": (20, 1.5),
    "online": (150, 3),
    "small-batch": (10, 1.5),
    "medium": (4, 1.1),
}


def _fit_case(name, workload):
    family = name.removesuffix("-odd")
    peers = (SKLEARN,) * (family != "softplus") + (TORCH, JAX) * (name == family)
    return Case(
        f"fit {name}",
        calls.fit,
        workload,
        FIT_TARGETS[family],
        peers,
        ONE_CORE_FIT_TARGETS.get(family, NO_TARGETS),
        85 if family == "wide" else None,
    )


FITS = [_fit_case(name, workload) for name, workload in WORKLOADS.items()]
ONE_CORE_FITS = [case for case in FITS if case.name[4:] in ONE_CORE_FIT_TARGETS]

WIDTHS = {
    "width 512": WIDE,
    "odd widths": WORKLOADS["wide-odd"],
    "width 1,024": WIDE.but(hidden=(1_024,) * 3, epochs=1),
}
# PyTorch's autocast is the peer of bfloat16, and its plain float32 that of ours.
PRECISIONS = [
    Case(
        f"{dtype}, {name}",
        calls.fit,
        workload.but(options={"dtype": dtype}),
        (None, 1),
        (peer,),
        needs_cores=True,
    )
    for name, workload in WIDTHS.items()
    for dtype, peer in {"float32": TORCH, "bfloat16": AUTOCAST}.items()
]

SMALL = Workload(150, 10, batch=150, epochs=200)
LBFGS = {"solver": "lbfgs"}
EARLY_STOPPING = {"early_stopping": True}
JOBS = [
    Case("text", calls.fit, TEXT, (25, None), needs_cores=True),
    Case(
        "MNIST's shape",
        calls.fit,
        Workload(5_000, 784, epochs=10, classes=10, form="pixels"),
        (4.3, None),
        peak_target=75,
    ),
    Case(
        "digits",
        calls.fit,
        Workload(1_797, 64, epochs=100, classes=10, form="digits"),
        (8.5, None),
        peak_target=75,
    ),
    Case(
        "GridSearchCV on iris",
        calls.pipeline_search,
        SMALL.but(inputs=4, classes=3, form="iris"),
        (10, None),
    ),
    Case("150 rows", calls.fit, SMALL, (18, None)),
    Case(
        "500 rows, early stopping",
        calls.fit,
        SMALL.but(rows=500, batch=200, options=EARLY_STOPPING),
        (22, None),
    ),
]

PREDICTS = [
    Case(
        f"predict {label}, {name}",
        call,
        workload.but(rows=rows, epochs=1),
        (None, target),
        (SKLEARN, ONNX),
    )
    for label, call, rows, target in [
        ("1 row", calls.predict_one_row, 2_000, 1),
        ("200,000 rows", calls.predict, 200_000, 2),
    ]
    for name, workload in {
        "default": DEFAULT,
        "default32": DEFAULT32,
        "medium": MEDIUM,
        "wide": WIDE,
    }.items()
]

STREAM = Workload(600, 12, batch=1, epochs=1)
HASHED = TEXT.but(rows=2_000, inputs=2**18, hidden=(16,), epochs=1)
PARTIAL_FITS = [
    Case(name, partial(calls.partial_fit, predicts_first=both), workload, (ratio, None))
    for name, both, workload, ratio in [
        ("partial_fit 1 row", False, STREAM, 20),
        ("predict, then partial_fit 1 row", True, STREAM, 18),
        ("partial_fit 1 row, raw units", False, STREAM.but(form="raw units"), 13),
        ("partial_fit 1 row, Huber", False, STREAM.but(options={"loss": "huber"}), 13),
        ("partial_fit 1 row, DataFrame", False, STREAM.but(form="frame"), 13),
        (
            "partial_fit 32 rows, text labels",
            False,
            STREAM.but(rows=12_800, batch=32, classes=3, form="text labels"),
            30,
        ),
        ("partial_fit, hashed text", False, HASHED, 2),
    ]
]

SEARCHED = DEFAULT.but(rows=4_000, epochs=50)
SEARCHES = [
    Case("GridSearchCV", calls.grid_search, SEARCHED, (20, None)),
    Case(
        "GridSearchCV, n_jobs=2",
        partial(calls.grid_search, n_jobs=2),
        SEARCHED,
        (12, None),
        needs_cores=True,
    ),
]

WORD_COUNTS = TEXT.but(
    rows=4_000,
    inputs=20_000,
    epochs=1,
    form="word counts",
    options={"standardize": True},
)
OTHER_FITS = [
    Case(name, calls.fit, workload, (target, None))
    for name, workload, target in [
        ("classifier, 10 classes", DEFAULT.but(classes=10, epochs=10), 10),
        ("classifier, 100 classes", DEFAULT.but(classes=100, epochs=10), 5),
        ("L-BFGS", DEFAULT.but(batch=20_000, epochs=30, options=LBFGS), 4),
        ("full batch", DEFAULT.but(batch=20_000, epochs=30), 4),
        ("early stopping", DEFAULT.but(options=EARLY_STOPPING), 4),
        ("word counts, centred", WORD_COUNTS, 4),
    ]
]

TABLES = {
    "jobs": JOBS,
    "fit": FITS,
    "other-fits": SEARCHES + OTHER_FITS,
    "bfloat16": PRECISIONS,
    "partial_fit": PARTIAL_FITS,
    "predict": PREDICTS,
}
"""The timed cases, by the name of their file in docs/results."""

CHARTED = {
    "fit default": "Fit a table of 20,000 rows",
    "text": "Fit text with 100,000 words",
    "partial_fit 1 row": "Learn from a stream, row by row",
    "150 rows": "Fit 150 rows",
    "GridSearchCV on iris": "Grid search on iris",
    "digits": "Fit scikit-learn's digits",
    "MNIST's shape": "Fit 5,000 images of 28 × 28",
    "fit wide": "Fit two layers of 512 units",
    "predict 200,000 rows, wide": "Predict with two layers of 512",
}
"""The cases in the README's chart, with their labels. The weakest of all joins them."""

ACTIVATIONS = ["identity", "logistic", "tanh", "softplus", "leaky_relu", "silu", "gelu"]
LOSSES = ["poisson", "absolute_error", "huber", "quantile"]
OPTIONS = {
    **{name: DEFAULT.but(activation=name) for name in ACTIVATIONS},
    **{name: DEFAULT.but(options={"loss": name}) for name in LOSSES},
    "dropout": DEFAULT.but(options={"dropout": 0.2}),
    "weight_decay": DEFAULT.but(options={"weight_decay": 0.01}),
    "cosine": DEFAULT.but(options={"learning_rate": "cosine"}),
}

START_UP = [
    Limit("first fit and predict, empty cache", costs.cold_compile, 8, " s"),
    Limit(
        "new process, warm cache, beyond scikit-learn", costs.warm_start_up, 0.6, " s"
    ),
]

# Here a copy of X is 100% or, narrowed, 50%; rows × hidden units is 156%.
TALL = Workload(rows=100_000, inputs=64, epochs=2)
MEMORY = [
    Limit(f"memory: {name}", partial(costs.extra_memory, call, workload), 25, "% of X")
    for name, call, workload in [
        ("fit", calls.fit, TALL),
        ("fit, standardizing", calls.fit, TALL.but(form="raw units")),
        ("fit, full batch", calls.fit, TALL.but(batch=TALL.rows)),
        ("fit, L-BFGS", calls.fit, TALL.but(options=LBFGS)),
        ("fit, early stopping", calls.fit, TALL.but(options=EARLY_STOPPING)),
        ("predict", calls.predict, TALL),
        ("predict, standardizing", calls.predict, TALL.but(form="raw units")),
    ]
]

CONTENTION = [
    Limit(f"{label}: {name}", partial(measure, WORKLOADS[name]), 1.5, "× one thread")
    for label, measure in {
        "busy cores": costs.slowdown_on_busy_cores,
        "fits side by side": costs.slowdown_side_by_side,
    }.items()
    for name in ["default", "medium"]
]

OPTION_STEPS = [
    Limit(f"option: {name}", partial(costs.step_over_relu, workload), 2, "× ReLU")
    for name, workload in OPTIONS.items()
]

LIMITS = START_UP + MEMORY + CONTENTION + OPTION_STEPS
