"""Race sknn against the installed peers, and print the results beside the targets."""

from functools import partial

from benchmarks import cases, chart, report
from benchmarks.peak import peak_gflops
from benchmarks.peers import JAX, MODULES, ONNX, SKLEARN, SKNN, TORCH, is_installed
from benchmarks.worker import run_pinned, time_cases

OTHERS = [TORCH, JAX, ONNX]
KEY = (
    "Times are of whole calls, without compiling; beside each is the model's error on "
    "its training rows (mean squared, or the share of wrong labels). A peer has the "
    "better of one and all cores. Beside a ratio is its target."
)


def speed_ups(case, timings):
    """Return sknn's speed-up over scikit-learn, and over the fastest other peer."""
    ours = timings[SKNN].get(case.name)
    return [
        report.speed_up(ours, [timings.get(peer, {}).get(case.name) for peer in group])
        for group in ([SKLEARN], OTHERS)
    ]


def case_row(case, timings, cores, peaks):
    row = {"Case": case.name, "Shape": str(case.workload)}
    for contender, timed in timings.items():
        entered = contender in (SKNN, *case.peers)
        row[contender] = report.timing_cell(timed.get(case.name)) if entered else ""
    targets = case.targets if cores > 1 else case.one_core_targets
    headings = ["Over scikit-learn", "Over the fastest other"]
    for heading, *ratio in zip(
        headings, speed_ups(case, timings), targets, strict=True
    ):
        row[heading] = report.target_cell(*ratio)
    row["Of FMA peak"] = peak_cell(case, timings[SKNN].get(case.name), cores, peaks)
    return row


def peak_cell(case, timing, cores, peaks):
    if not (timing and case.peak_target):
        return ""
    if case.workload.dtype not in peaks:
        return report.FAILED
    gflops = case.workload.flops / timing.seconds / 1e9
    share = 100 * gflops / (cores * peaks[case.workload.dtype])
    return report.target_cell(share, case.peak_target if cores > 1 else None, "%")


def chart_panel(group, timings):
    """Return sknn's speed-up over each peer that ran, by case."""
    return {
        case.name.removeprefix("fit "): {
            peer: report.speed_up(timings[SKNN][case.name], [timings[peer][case.name]])
            for peer in case.peers
            if peer in timings
        }
        for case in group
    }


def main():
    parser = report.make_parser(__doc__)
    parser.add_argument(
        "--peers", nargs="*", choices=[SKLEARN, *OTHERS], default=[SKLEARN, *OTHERS]
    )
    arguments = parser.parse_args()
    cores = arguments.cores
    # One core has targets for the main fits alone.
    pattern = arguments.only or ("^fit " if cores == 1 else "")
    fits, others, limits = (
        report.select(group, pattern)
        for group in (cases.FITS, cases.OTHER_CALLS, cases.LIMITS)
    )
    if not (fits or others or limits):
        parser.error(f"no case matches {pattern!r}")

    contenders = [
        name
        for name in MODULES
        if name in (SKNN, *arguments.peers) and is_installed(name)
    ]
    timings = {}
    for name in contenders:
        entered = [case for case in fits + others if name in (SKNN, *case.peers)]
        timings[name] = time_cases(name, entered, cores, arguments.repeats)
    dtypes = {case.workload.dtype for case in fits if case.peak_target}
    peaks = run_pinned("peak", {t: partial(peak_gflops, t) for t in dtypes}, 1)
    costs = run_pinned("costs", {limit.name: limit.measure for limit in limits}, cores)

    tables = {}
    for name, group in {
        "fit" if cores > 1 else "fit-one-core": fits,
        "calls": others,
    }.items():
        if group:
            rows = [case_row(case, timings, cores, peaks) for case in group]
            tables[name] = f"{report.table(rows)}\n\n{KEY}"
    if limits:
        tables["costs"] = report.limits_table(limits, costs)
    report.publish(
        tables, report.conditions("race", cores, contenders), arguments.write
    )
    if arguments.write and cores > 1:
        panels = {
            "Fitting": chart_panel(fits, timings),
            "Other calls and fits": chart_panel(others, timings),
        }
        chart.save(panels, report.hardware(cores), report.RESULTS / "speed.svg")


if __name__ == "__main__":
    main()
