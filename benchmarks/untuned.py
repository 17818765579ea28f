"""The sweep's cases: shapes, data and processors that no kernel was tuned for."""

import platform
from functools import partial
from itertools import pairwise

from benchmarks import calls, costs
from benchmarks.cases import LBFGS, Case, Limit
from benchmarks.workloads import DEFAULT, DEFAULT32, MEDIUM, TEXT, WORKLOADS

CALLS = {"fit": calls.fit, "predict": calls.predict}
FIT_SECONDS = 0.1  # roughly what scikit-learn should need for a shape
REPEAT_SECONDS = 0.05
EPOCHS = 4
FEWEST_ROWS = 100  # fewer do not look scaled, and sknn alone would standardize them


def _sized(workload=DEFAULT, **changes):
    """Change a workload, and cut its rows so that all shapes take about as long."""
    workload = workload.but(**changes)
    widths, batch = workload.widths, workload.batch
    weights = sum(inputs * units for inputs, units in pairwise(widths))
    # A rough model of scikit-learn's step: Python, the update, activations, products.
    nanoseconds = (
        40_000 * len(widths) + 10 * weights + batch * (5 * sum(widths) + weights / 20)
    )
    batches = max(1, round(1e9 * FIT_SECONDS / nanoseconds / EPOCHS))
    if batches * batch < FEWEST_ROWS:
        return workload.but(rows=FEWEST_ROWS, epochs=1)
    return workload.but(rows=min(workload.rows, batches * batch), epochs=EPOCHS)


SGD = {"solver": "sgd"}
# ReLU units die at this rate, and their moments then decay into subnormal numbers.
DYING = DEFAULT32.but(hidden=(64, 64), batch=32, options={"learning_rate_init": 0.03})

SHAPES = {
    **{f"inputs {n:,}": _sized(inputs=n) for n in [1, 3, 100, 784, 5_000]},
    **{f"width {n:,}": _sized(hidden=(n,)) for n in [1, 2, 5, 17, 300, 2_048]},
    **{f"depth {n}": _sized(hidden=(100,) * n) for n in [0, 2, 4, 8]},
    **{f"batch {n:,}": _sized(batch=n) for n in [1, 2, 7, 50, 2_000]},
    "batch full": _sized(batch=DEFAULT.rows),
    **{f"outputs {n}": _sized(outputs=n) for n in [2, 3, 17, 200]},
    # Several extremes at once.
    "1 input, 1 unit": _sized(inputs=1, hidden=(1,)),
    "5,000 inputs, depth 0": _sized(inputs=5_000, hidden=()),
    "5,000 inputs, 1 unit": _sized(inputs=5_000, hidden=(1,)),
    "5,000 inputs, batch 1": _sized(inputs=5_000, batch=1),
    "5,000 inputs, width 2,048": _sized(DEFAULT32, inputs=5_000, hidden=(2_048,)),
    "depth 8, width 3": _sized(hidden=(3,) * 8),
    "depth 8, width 512": _sized(DEFAULT32, hidden=(512,) * 8),
    "depth 2, width 2,048": _sized(hidden=(2_048, 2_048)),
    "depth 2, width 2,048, float32": _sized(DEFAULT32, hidden=(2_048, 2_048)),
    "width 1,024, batch 1": _sized(DEFAULT32, hidden=(1_024, 1_024), batch=1),
    "width 1,024, batch full": _sized(DEFAULT32, hidden=(1_024, 1_024), batch=2_000),
    "200 outputs, depth 0": _sized(inputs=300, hidden=(), outputs=200),
    "200 outputs, width 2,048": _sized(hidden=(2_048,), outputs=200),
    "2 classes": _sized(classes=2),
    "200 classes": _sized(classes=200),
    "SGD": _sized(options=SGD),
    "SGD, width 1,024": _sized(DEFAULT32, hidden=(1_024, 1_024), options=SGD),
    **{
        f"{label}, {inputs:,} inputs": _sized(form=form, inputs=inputs)
        for form, label in {"frame": "DataFrame", "fortran": "Fortran order"}.items()
        for inputs in [8, 1_000]
    },
    "Fortran order, depth 0": _sized(form="fortran", inputs=1_000, hidden=()),
    "long float32": DEFAULT32.but(epochs=40),
    "long float32, dying units": DYING.but(rows=3_200, epochs=40),
    "ten times the rows": DEFAULT.but(rows=200_000, epochs=1),
}

# What each library would choose on an older processor. Numba needs the features as
# well as the name. NumPy has no kernels below SSE4.2, so that is the peer of SSE2.
_AVX512 = "X86_V4 AVX512_ICL AVX512_SPR"
_X86_BUILDS = {
    "AVX2": {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma",
        "OPENBLAS_CORETYPE": "Haswell",
        "NPY_DISABLE_CPU_FEATURES": _AVX512,
    },
    "SSE2": {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
        "OPENBLAS_CORETYPE": "Nehalem",
        "NPY_DISABLE_CPU_FEATURES": f"X86_V3 {_AVX512}",
    },
}
BUILDS = _X86_BUILDS if platform.machine() == "x86_64" else {}
BUILD_SHAPES = {
    name: _sized(WORKLOADS[name]) for name in ["default", "online", "medium", "wide"]
}


def timed_calls(name, workload):
    """Return a shape's Case for each call."""
    return {
        label: Case(f"{label} {name}", call, workload, repeat_seconds=REPEAT_SECONDS)
        for label, call in CALLS.items()
    }


BRIEF = DEFAULT.but(epochs=EPOCHS)
# Linear is 10; the rest allows for data that outgrows a level of the cache.
GROWTH = [
    Limit(
        f"ten times the {dimension}: {name}",
        partial(costs.growth, call, workload, dimension),
        15,
        "×",
    )
    for name, call, workload, dimension in [
        ("fit", calls.fit, BRIEF, "rows"),
        ("fit, from 200,000", calls.fit, BRIEF.but(rows=200_000, epochs=1), "rows"),
        ("fit, medium", calls.fit, MEDIUM.but(epochs=1), "rows"),
        ("fit, online", calls.fit, WORKLOADS["online"], "rows"),
        # A batch larger than the data is all of it.
        ("fit, full batch", calls.fit, BRIEF.but(batch=10 * BRIEF.rows), "rows"),
        ("fit, L-BFGS", calls.fit, BRIEF.but(options=LBFGS), "rows"),
        ("fit, DataFrame", calls.fit, BRIEF.but(form="frame"), "rows"),
        ("fit, text", calls.fit, TEXT.but(rows=2_000, inputs=5_000, epochs=1), "rows"),
        ("predict", calls.predict, BRIEF.but(rows=200_000), "rows"),
        ("fit, float32", calls.fit, DEFAULT32.but(epochs=8), "epochs"),
        ("fit, dying units", calls.fit, DYING.but(rows=3_200, epochs=8), "epochs"),
    ]
]
