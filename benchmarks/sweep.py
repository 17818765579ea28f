"""Time untuned shapes against scikit-learn, and print the worst cases first."""

import re

from benchmarks import report, untuned
from benchmarks.peers import SKLEARN, SKNN
from benchmarks.worker import run_pinned, time_cases

TARGET = 1  # no case may be slower than scikit-learn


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
        row[f"`{call}`"] = report.target_cell(speed_up(*pair) or None, None)
    return {heading: cell or report.FAILED for heading, cell in row.items()}


def main():
    parser = report.make_parser(__doc__)
    parser.set_defaults(repeats=1)  # scikit-learn runs twice, on one core and on all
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

    worst = {
        name: min(speed_up(*pair) for pair in pairs.values())
        for name, pairs in results.items()
    }
    order, tables = sorted(worst, key=worst.get), {}
    if results:
        rows = [shape_row(name, workloads[name], results[name]) for name in order]
        tables["sweep"] = report.table(rows)
    if limits:
        tables["growth"] = report.limits_table(limits, growth)
    slowest = [report.Goal(f"slowest: {k}", worst[k], TARGET) for k in order[:1]]
    report.print_goals(slowest + report.limit_goals(limits, growth))
    footer = report.conditions("sweep", cores, [SKNN, SKLEARN])
    report.publish(tables, footer, arguments.write)


if __name__ == "__main__":
    main()
