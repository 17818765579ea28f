"""What the race and the sweep share: their arguments, tables and result files."""

import argparse
import platform
import re
import shlex
import sys
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
from llvmlite.binding import get_host_cpu_name
from tabulate import tabulate

from benchmarks import peers
from benchmarks.worker import ROOT, available_cores

RESULTS = ROOT / "docs" / "results"
FAILED = "**failed**"


class Goal(NamedTuple):
    name: str
    value: float | None
    target: float | None
    unit: str = "×"
    at_most: bool = False


def make_parser(description):
    parser = argparse.ArgumentParser(description=description)
    cores = available_cores()
    parser.add_argument("--cores", type=int, choices=range(1, cores + 1), default=cores)
    parser.add_argument(
        "--repeats", type=int, default=2, help="runs to take the best of, if slow"
    )
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument("--only", metavar="PATTERN", help="a regex for case names")
    scope.add_argument("--write", action="store_true", help="regenerate docs/results")
    return parser


def select(cases, pattern):
    return [case for case in cases if re.search(pattern or "", case.name)]


def figure(value):
    """Format to three significant digits, without an exponent."""
    return np.format_float_positional(value, 3, fractional=False, trim="-")


def duration(seconds):
    for unit, size in {"s": 1, "ms": 1e-3}.items():
        if seconds >= size:
            return f"{figure(seconds / size)} {unit}"
    return f"{figure(seconds * 1e6)} µs"


def timing_cell(timing, with_error=True):
    if not timing:
        return FAILED
    return duration(timing.seconds) + (f" ({timing.error:.3g})" if with_error else "")


def target_cell(value, target, unit="×", at_most=False):
    """Show a value, its target if it has one, and whether it was missed."""
    if value is None:
        return ""
    text = f"{figure(value)}{unit}"
    if target is None:
        return text
    if value <= target if at_most else value >= target:
        return f"{text} ({target:g})"
    return f"**{text} ({target:g}, missed)**"


def speed_up(ours, theirs):
    """Return the fastest of their times over ours, or None if either is lacking."""
    seconds = [timing.seconds for timing in theirs if timing]
    return min(seconds) / ours.seconds if ours and seconds else None


def limits_table(limits, measured):
    """Format what was measured, given by name."""

    def row(limit):
        cell = target_cell(measured.get(limit.name), None, limit.unit)
        return {"Cost": limit.name, "Measured": cell or FAILED}

    return table([row(limit) for limit in limits])


def limit_goals(limits, measured):
    return [
        Goal(each.name, measured.get(each.name), each.at_most, each.unit, at_most=True)
        for each in limits
    ]


def print_goals(goals):
    """Print measurements beside their targets, which the written tables leave out."""
    rows = [
        {"Goal": name, "Measured (target)": target_cell(value, target, *rest)}
        for name, value, target, *rest in goals
        if value is not None and target is not None
    ]
    if rows:
        print(table(rows), end="\n\n")


def table(rows):
    """Format dicts as a Markdown table, without the columns that are empty."""
    columns = {key: [row[key] for row in rows] for key in rows[0]}
    filled = {key: cells for key, cells in columns.items() if any(cells)}
    return tabulate(filled, "keys", "github", disable_numparse=True)


def hardware(cores):
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = found[1] if found else platform.machine()
    return f"{cores} core{'s' * (cores > 1)} of {processor} ({get_host_cpu_name()})"


def conditions(command, cores, contenders):
    """Describe the hardware, the versions and the command."""
    packages = ["numba", "numpy", "scipy"]
    for contender in contenders:
        packages += peers.MODULES[contender]
    packages = [peers.SKLEARN if name == "sklearn" else name for name in packages]
    versions = ", ".join(f"{name} {version(name)}" for name in dict.fromkeys(packages))
    return (
        f"Measured by `python -m benchmarks.{shlex.join([command, *sys.argv[1:]])}` "
        f"on {hardware(cores)}, with Python {platform.python_version()}, {versions}."
    )


def publish(tables, footer, write):
    """Print tables, keyed by file name, and save them if asked and none has failed.

    `footer` ends each file. A page of many tables gives None, and its conditions as
    one of the tables.
    """
    print(*filter(None, [*tables.values(), footer]), sep="\n\n")
    if any(FAILED in text for text in tables.values()):
        sys.exit("Some cases failed; nothing was written.")
    if write:
        RESULTS.mkdir(parents=True, exist_ok=True)
        for name, text in tables.items():
            whole = "\n\n".join(filter(None, [text, footer]))
            (RESULTS / f"{name}.md").write_text(f"{whole}\n", "utf-8")
