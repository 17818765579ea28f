"""The race's cases and their targets, which asv tracks too."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from time import sleep

from benchmarks import calls, costs
from benchmarks.peers import JAX, ONNX, SKLEARN, TORCH
from benchmarks.workloads import DEFAULT, DEFAULT32, MEDIUM, SPARSE, WORKLOADS, Workload

NO_TARGETS = (None, None)
# Making the data wakes BLAS's threads. They spin on, which only scikit-learn can use.
BLAS_SPIN_SECONDS = 0.2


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
        if contender != SKLEARN:
            sleep(BLAS_SPIN_SECONDS)
        return calls.best_time(job, repeats, self.repeat_seconds)


@dataclass(frozen=True)
class Limit:
    """A cost of sknn's, and the most that it may be."""

    name: str
    measure: Callable
    at_most: float
    unit: str


FIT_TARGETS = {
    "default": (30, 3),
    "default32": (40, 3),
    "tanh": (15, 2),
    "logistic": (15, 2),
    "softplus": (None, 2),
    "online": (250, 4),
    "small-batch": (16, 2.5),
    "medium": (8, 2),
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
    return Case(
        f"fit {name}",
        calls.fit,
        workload,
        FIT_TARGETS[family],
        (TORCH, JAX) if family == "softplus" else (SKLEARN, TORCH, JAX),
        ONE_CORE_FIT_TARGETS.get(family, NO_TARGETS),
        85 if family == "wide" else None,
    )


FITS = [_fit_case(name, workload) for name, workload in WORKLOADS.items()]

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
        "wide": WORKLOADS["wide"],
    }.items()
]

PARTIAL_FITS = [
    Case(
        f"partial_fit {label}",
        calls.partial_fit,
        DEFAULT.but(rows=500 * batch, batch=batch, epochs=1),
        (12, None),
    )
    for label, batch in {"1 row": 1, "32 rows": 32}.items()
] + [
    Case(
        "partial_fit, hashed text",
        calls.partial_fit,
        SPARSE.but(rows=2_000, inputs=2**18, hidden=(16,)),
        (1, None),
    )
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

LBFGS = {"solver": "lbfgs"}
EARLY_STOPPING = {"early_stopping": True}
OTHER_FITS = [
    Case(name, calls.fit, workload, (target, None))
    for name, workload, target in [
        ("classifier, 10 classes", DEFAULT.but(classes=10, epochs=10), 10),
        ("classifier, 100 classes", DEFAULT.but(classes=100, epochs=10), 5),
        ("L-BFGS", DEFAULT.but(batch=20_000, epochs=30, options=LBFGS), 4),
        ("full batch", DEFAULT.but(batch=20_000, epochs=30), 4),
        ("early stopping", DEFAULT.but(options=EARLY_STOPPING), 4),
        ("sparse input", SPARSE, 4),
        ("150 rows", DEFAULT.but(rows=150, batch=150, epochs=200), 10),
    ]
]

OTHER_CALLS = PREDICTS + PARTIAL_FITS + SEARCHES + OTHER_FITS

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
