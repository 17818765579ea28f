"""Race sknn against the installed peers, and print the results beside the targets."""

from functools import partial

from benchmarks import cases, chart, report
from benchmarks.peak import peak_gflops
from benchmarks.peers import MODULES, SKLEARN, SKNN, is_installed
from benchmarks.worker import run_pinned, time_cases

PEERS = [name for name in MODULES if name != SKNN]


def speed_up(case, timings, peers):
    """Return sknn's speed-up over the fastest of some peers, if any of them ran."""
    theirs = [timings.get(peer, {}).get(case.name) for peer in peers]
    return report.speed_up(timings[SKNN].get(case.name), theirs)


def peak_share(case, timings, peaks):
    """Return the fit's dense operations a second, in per cent of the cores' limit."""
    timing, peak = timings[SKNN].get(case.name), peaks.get(case.workload.dtype)
    if timing and peak and case.peak_target:
        return 100 * case.workload.flops / timing.seconds / 1e9 / peak
    return None


def case_row(case, timings, peaks):
    ours = timings[SKNN].get(case.name)
    row = {"Case": case.name, "Shape": str(case.workload)}
    row[SKNN] = report.timing_cell(ours, with_error=False)
    for peer in PEERS:
        cell = report.target_cell(speed_up(case, timings, [peer]), None)
        has_run = peer in case.peers and peer in timings
        row[f"Over {peer}"] = (cell or report.FAILED) if has_run else ""
    row["Of FMA peak"] = report.target_cell(peak_share(case, timings, peaks), None, "%")
    return row


def error_row(case, timings):
    """Show that the contenders' models are equally good."""
    return {"Case": case.name} | {
        contender: f"{timed[case.name].error:.3g}" if case.name in timed else ""
        for contender, timed in timings.items()
    }


def goals(case, timings, peaks, cores):
    targets = case.targets if cores > 1 else case.one_core_targets
    rivals = {SKLEARN: [SKLEARN], "the fastest other": set(PEERS) - {SKLEARN}}
    for (label, peers), target in zip(rivals.items(), targets, strict=True):
        ratio = speed_up(case, timings, peers)
        yield report.Goal(f"{case.name}, over {label}", ratio, target)
    if cores > 1:
        share = peak_share(case, timings, peaks)
        yield report.Goal(f"{case.name}, of FMA peak", share, case.peak_target, "%")


def charted(timed_cases, timings):
    """Return speed-ups over scikit-learn by label: familiar jobs, and the weakest."""
    ratios = {
        case.name: speed_up(case, timings, [SKLEARN])
        for case in timed_cases
        if SKLEARN in case.peers
    }
    weakest = min(ratios, key=ratios.get)
    labels = {weakest: "The weakest job in the race"} | cases.CHARTED
    return {label: ratios[name] for name, label in labels.items()}


def main():
    parser = report.make_parser(__doc__)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    arguments = parser.parse_args()
    cores, pattern = arguments.cores, arguments.only
    groups, limits = cases.TABLES, cases.LIMITS
    if cores == 1 and not pattern:
        groups, limits = {"fit-one-core": cases.ONE_CORE_FITS}, []
    groups = {name: report.select(group, pattern) for name, group in groups.items()}
    chosen = [case for group in groups.values() for case in group]
    limits = report.select(limits, pattern)
    if not (chosen or limits):
        parser.error(f"no case matches {pattern!r}")

    timings = {}
    for name in [SKNN, *filter(is_installed, arguments.peers)]:
        entered = [case for case in chosen if name in (SKNN, *case.peers)]
        if entered:
            timings[name] = time_cases(name, entered, cores, arguments.repeats)
    dtypes = {case.workload.dtype for case in chosen if case.peak_target}
    peaks = run_pinned("peak", {t: partial(peak_gflops, t) for t in dtypes}, 1)
    peaks = {dtype: cores * peak for dtype, peak in peaks.items()}
    costs = run_pinned("costs", {limit.name: limit.measure for limit in limits}, cores)

    tables = {
        name: report.table([case_row(case, timings, peaks) for case in group])
        for name, group in groups.items()
        if group
    }
    if limits:
        tables["costs"] = report.limits_table(limits, costs)
    report.print_goals(
        [goal for case in chosen for goal in goals(case, timings, peaks, cores)]
        + report.limit_goals(limits, costs)
    )
    conditions = report.conditions("race", cores, timings)
    if cores == 1:
        report.publish(tables, conditions, arguments.write)
        return
    if fits := [case for case in chosen if case not in cases.PREDICTS]:
        tables["errors"] = report.table([error_row(case, timings) for case in fits])
    report.publish(tables | {"race": conditions}, None, arguments.write)
    if arguments.write:
        path = report.RESULTS / "speed.svg"
        chart.save(charted(chosen, timings), report.hardware(cores), path)


if __name__ == "__main__":
    main()
