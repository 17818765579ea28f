"""On a machine with a GPU: test the CUDA backend, sanitize it, and race it."""

import re
import shutil
import subprocess
import sys
from functools import partial
from importlib.metadata import version
from itertools import takewhile

from benchmarks import calls, peers, report
from benchmarks.peers import JAX, SKNN, TORCH
from benchmarks.worker import ROOT, run_pinned
from benchmarks.workloads import MEDIUM, WORKLOADS, error, make_data

STAGES = ["tests", "sanitizer", "race", "crossover"]
KERNEL_TESTS = [
    "tests/backends/test_backends.py",
    "tests/backends/cuda/test_launches.py",
]
PYTEST = [sys.executable, "-m", "pytest", "-q", "--device=cuda", *KERNEL_TESTS]
# Numba probes the driver with calls that may fail, and raises for those that matter.
SANITIZER = ["compute-sanitizer", "--error-exitcode=1", "--report-api-errors=no"]

GPU, CPU, GRAPHS = "sknn, GPU", "sknn, CPU", "PyTorch, graphs"
CPU_CORES = 2  # the target is set against this many
NARROW_WIDTH = 128  # up to here the targets are set against the peers
CROSSOVER_BATCHES, CROSSOVER_WIDTHS = (32, 200, 1024), [2**n for n in range(4, 11)]
RACE_KEY = (
    "Times are of whole fits from host arrays, without compiling or capturing; beside "
    "each is the mean squared error on the training rows. Each library keeps its "
    "default precision for products, which for JAX may be TF32. Beside a ratio is its "
    "target."
)


def captured(work):
    """Return a function that replays `work` as a CUDA graph."""
    import torch

    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        work()  # Adam's state and cuBLAS's workspace must exist before the capture.
    with torch.cuda.graph(graph, stream=stream):
        work()
    return graph.replay


def graphed_fit(workload, device):
    """`peers`' PyTorch fit, with each whole epoch as one replay of a graph."""
    import torch
    from torch.nn import functional

    X, y = make_data(workload)
    name = workload.activation.replace("logistic", "sigmoid")
    activate = getattr(torch, f"{name}_", None) or getattr(functional, name)
    # A graph is tied to its tensors, so each fit copies into these.
    tensor = partial(torch.tensor, device=device)
    initial, orders = peers.seeded_start(workload)
    layers = [[tensor(part, requires_grad=True) for part in pair] for pair in initial]
    parameters = [part for layer in layers for part in layer]
    data, order = [tensor(X), tensor(y.reshape(len(X), -1))], tensor(next(orders))
    optimizer = torch.optim.Adam(
        parameters,
        lr=peers.LEARNING_RATE,
        weight_decay=2 / workload.outputs * peers.ALPHA / workload.batch,
        fused=True,
        capturable=True,
    )

    def forward(X):
        for weights, biases in layers[:-1]:
            X = activate(torch.addmm(biases, X, weights))
        return torch.addmm(layers[-1][1], X, layers[-1][0])

    def epoch():
        batches = (part.index_select(0, order).split(workload.batch) for part in data)
        for X_batch, y_batch in zip(*batches, strict=True):
            optimizer.zero_grad()
            functional.mse_loss(forward(X_batch), y_batch).backward()
            optimizer.step()

    replay = captured(epoch)

    @torch.no_grad()
    def send(targets, arrays):
        for target, array in zip(targets, arrays, strict=True):
            target.copy_(torch.from_numpy(array).view_as(target))

    def fit():
        initial, orders = peers.seeded_start(workload)
        send(parameters + data, [*(part for pair in initial for part in pair), X, y])
        for state in optimizer.state.values():
            for moment in state.values():
                moment.zero_()
        for rows in orders:
            send([order], [rows])
            replay()
        return parameters[-1].sum().item()  # waits for the device

    def score(_):
        predicted = forward(data[0][: calls.SCORED_ROWS]).detach().cpu().numpy()
        return error(predicted, y[: calls.SCORED_ROWS])

    return calls.Job(fit, score)


def time_fit(contender, workload, repeats, device="cuda"):
    if contender == GRAPHS:
        job = graphed_fit(workload, device)
    elif contender == CPU:
        job = calls.fit(SKNN, workload)
    else:
        job = calls.fit(SKNN if contender == GPU else contender, workload, device)
    return calls.best_time(job, repeats)


def time_fits(contender, workloads, arguments):
    """Return each workload's Timing by name, from a process of the contender's own."""
    tasks = {
        name: partial(time_fit, contender, workload, arguments.repeats)
        for name, workload in workloads.items()
    }
    cores = min(CPU_CORES, arguments.cores) if contender == CPU else arguments.cores
    return run_pinned(contender, tasks, cores, {"JAX_PLATFORMS": "cuda"})


def race_row(name, workload, timings):
    row = {"Case": name, "Shape": str(workload)}
    row |= {who: report.timing_cell(timed.get(name)) for who, timed in timings.items()}
    is_narrow = max(workload.hidden) <= NARROW_WIDTH
    for heading, rivals, target in [
        ("Over eager PyTorch", [TORCH], 5 if is_narrow else None),
        ("Over the fastest peer", [TORCH, GRAPHS, JAX], 2 if is_narrow else None),
        ("Over our CPU", [CPU], 10 if name.startswith("wide") else None),
    ]:
        theirs = [timings[rival].get(name) for rival in rivals]
        ratio = report.speed_up(timings[GPU].get(name), theirs)
        row[heading] = report.target_cell(ratio, target)
    return row


def race(workloads, arguments):
    contenders = GPU, CPU, TORCH, GRAPHS, JAX
    timings = {who: time_fits(who, workloads, arguments) for who in contenders}
    rows = [race_row(name, workload, timings) for name, workload in workloads.items()]
    return f"{report.table(rows)}\n\n{RACE_KEY}"


def crossover_row(batch, ratios):
    """`ratios` has the GPU's speed-up by rising width. It must win at all beyond."""
    row = {"Batch": f"{batch:,}"}
    for width, ratio in ratios.items():
        row[str(width)] = report.target_cell(ratio, None) or report.FAILED
    wins = list(takewhile(lambda width: (ratios[width] or 0) > 1, reversed(ratios)))
    return row | {"The GPU wins from": str(wins[-1]) if wins else "none of these"}


def crossover(arguments):
    base = MEDIUM.but(rows=10_240, epochs=4)
    workloads = {
        (batch, width): base.but(batch=batch, hidden=(width, width))
        for batch in CROSSOVER_BATCHES
        for width in CROSSOVER_WIDTHS
    }
    gpu, cpu = (time_fits(who, workloads, arguments) for who in (GPU, CPU))
    ratios = {key: report.speed_up(gpu.get(key), [cpu.get(key)]) for key in workloads}
    rows = [
        crossover_row(
            batch, {width: ratios[batch, width] for width in CROSSOVER_WIDTHS}
        )
        for batch in CROSSOVER_BATCHES
    ]
    return (
        f"{report.table(rows)}\n\nThe GPU's speed-up over our CPU path, by the width "
        f"of two hidden layers: {base.rows:,} rows of {base.inputs} inputs, "
        f"{base.dtype}, {base.epochs} epochs."
    )


def describe_gpu():
    from numba import cuda

    from sknn._backends.cuda import device

    if device.SIMULATED:
        raise RuntimeError("NUMBA_ENABLE_CUDASIM is set, so no GPU would be used.")
    device.require_gpu()
    return f"{cuda.get_current_device().name}, with numba-cuda {version('numba-cuda')}"


def check(*command):
    print("$", *command, flush=True)
    if subprocess.run(command, cwd=ROOT).returncode:
        sys.exit("That check failed, so nothing was timed.")


def main():
    parser = report.make_parser(__doc__)
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES)
    arguments = parser.parse_args()
    stages, pattern = arguments.stages, arguments.only or ""
    workloads = {
        name: WORKLOADS[name] for name in WORKLOADS if re.search(pattern, name)
    }
    if not workloads:
        parser.error(f"no case matches {pattern!r}")
    gpu = run_pinned("GPU", {"name": describe_gpu}, 1).get("name") or sys.exit(1)
    if "sanitizer" in stages and not shutil.which(SANITIZER[0]):
        parser.error(f"{SANITIZER[0]}, from the CUDA toolkit, is not on the PATH")
    rivals = [TORCH, JAX] if "race" in stages else []
    if not all(map(peers.is_installed, rivals)):
        parser.error("the race needs CUDA builds of torch and jax, and optax")

    if "tests" in stages:
        check(*PYTEST, "tests/backends/cuda/test_cuda_estimators.py")
    if "sanitizer" in stages:
        check(*SANITIZER, "--tool=memcheck", *PYTEST)
        # racecheck records every access to shared memory, so keep to small cases.
        check(*SANITIZER, "--tool=racecheck", *PYTEST, "-m", "not large")
    tables = {}
    if "race" in stages:
        tables["gpu"] = race(workloads, arguments)
    if "crossover" in stages:
        tables["gpu-crossover"] = crossover(arguments)
    conditions = report.conditions("gpu", arguments.cores, [SKNN, *rivals])
    cpu_cores = min(CPU_CORES, arguments.cores)
    footer = f"{conditions} GPU: {gpu}. Our CPU path had {cpu_cores} of those cores."
    report.publish(tables, footer, arguments.write)


if __name__ == "__main__":
    # Workers find their tasks by module name, and have a `__main__` of their own.
    from benchmarks import gpu

    gpu.main()
