"""Time untuned shapes against scikit-learn, and print the worst cases first."""

import re

from benchmarks import chart, report, untuned
from benchmarks.peers import SKLEARN, SKNN
from benchmarks.worker import run_pinned, time_cases

TARGET = 1  # no case may be slower than scikit-learn
CHARTED = 15
KEY = (
    "Times are of whole calls, without compiling; beside a fit's is the model's error "
    "on its training rows (mean squared, or the share of wrong labels). scikit-learn "
    "has the better of one and all cores. In the AVX2 and SSE2 cases its NumPy and "
    "BLAS are held to AVX2 and SSE4.2. Beside a ratio is its target."
)


def shapes_by_build(pattern):
    """Yield each build's environment, and its shapes whose names match."""
    groups = [({}, untuned.SHAPES)] + [
        (environment, {f"{build}: {k}": v for k, v in untuned.BUILD_SHAPES.items()})
        for build, environment in untuned.BUILDS.items()
    ]
    for environment, shapes in groups:
        yield environment, {k: v for k, v in shapes.items() if re.search(pattern, k)}


def measure(shapes, environment, cores, repeats):
    """Return, by shape and call, the timings of sknn and of scikit-learn."""
    by_shape = {name: untuned.timed_calls(name, shapes[name]) for name in shapes}
    cases = [case for calls in by_shape.values() for case in calls.values()]
    ours, theirs = (
        time_cases(contender, cases, cores, repeats, environment)
        for contender in (SKNN, SKLEARN)
    )
    return {
        name: {
            call: (ours.get(case.name), theirs.get(case.name))
            for call, case in calls.items()
        }
        for name, calls in by_shape.items()
    }


def speed_up(ours, theirs):
    """Count a failure as 0, which puts it first."""
    return report.speed_up(ours, [theirs]) or 0


def shape_row(name, workload, timings):
    row = {"Case": name, "Shape": str(workload)}
    for call, pair in timings.items():
        for contender, timing in zip((SKNN, SKLEARN), pair, strict=True):
            cell = report.timing_cell(timing, with_error=call == "fit")
            row[f"{call}, {contender}"] = cell
        row[f"{call}, speed-up"] = report.target_cell(speed_up(*pair) or None, TARGET)
    return row


def weakest(results, call):
    ratios = {name: speed_up(*timings[call]) for name, timings in results.items()}
    return {k: {SKLEARN: ratios[k]} for k in sorted(ratios, key=ratios.get)[:CHARTED]}


def main():
    parser = report.make_parser(__doc__)
    arguments = parser.parse_args()
    cores, pattern = arguments.cores, arguments.only or ""

    workloads, results = {}, {}
    for environment, shapes in shapes_by_build(pattern):
        workloads |= shapes
        results |= measure(shapes, environment, cores, arguments.repeats)
    limits = report.select(untuned.GROWTH, pattern)
    if not (results or limits):
        parser.error(f"no case matches {pattern!r}")
    growth = run_pinned("growth", {each.name: each.measure for each in limits}, cores)

    tables = {}
    if results:
        order = sorted(
            results, key=lambda name: min(speed_up(*p) for p in results[name].values())
        )
        rows = [shape_row(name, workloads[name], results[name]) for name in order]
        tables["sweep"] = f"{report.table(rows)}\n\n{KEY}"
    if limits:
        tables["growth"] = report.limits_table(limits, growth)
    footer = report.conditions("sweep", cores, [SKNN, SKLEARN])
    report.publish(tables, footer, arguments.write)
    if arguments.write:
        panels = {
            f"{call}: weakest of {len(results)} cases": weakest(results, call)
            for call in untuned.CALLS
        }
        chart.save(panels, report.hardware(cores), report.RESULTS / "sweep.svg")


if __name__ == "__main__":
    main()
