"""The tabular estimators' accuracy, intervals and costs, on public data.

    python -m benchmarks.tabular FOLDER [--part accuracy|costs] [--write]

FOLDER holds NAME.csv.gz, with the target last, and NAME.splits.npz, whose `test` has
the test rows of each standard split. docs/tabular_method.md credits the data.
"""

import argparse
import re
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import report
from benchmarks import tabular_tasks as tasks
from benchmarks.peers import SKLEARN
from benchmarks.worker import available_cores, run_pinned

# Mean test RMSE over the 20 splits, from the 2018 logs of Gal and Ghahramani's code.
MC_DROPOUT = {
    "concrete": 4.83,
    "energy": 0.539,
    "kin8nm": 0.0789,
    "naval": 0.00074,
    "power": 4.01,
    "wine_red": 0.622,
    "yacht": 0.666,
}
# Test RMSE of pytabkit 1.8.0's RealMLP-TD with seed 0, on the split of `tasks.load`.
REALMLP = {
    "yacht": 0.830,
    "energy": 0.607,
    "concrete": 5.05,
    "wine_red": 0.615,
    "kin8nm": 0.0628,
    "power": 3.56,
    "bike": 39.7,
    "california_sk": 0.476,
}
# Each set's standard split, or None for a random one.
CLASSES = {"pendigits": 0, "magic": None, "adult": 0}
# The large sets vary little from split to split, and would take most of the time.
FEWER_SPLITS = dict.fromkeys(["kin8nm", "naval", "power"], 5)
TIMED, GROWTH_ROWS = ("concrete", "power", "california"), (10_000, 100_000)


def published_row(name, folder):
    n_splits = FEWER_SPLITS.get(name, 20)
    results = [tasks.regress(folder, name, split) for split in range(n_splits)]
    errors, covered = np.transpose(results)
    standard_error = errors.std(ddof=1) / np.sqrt(n_splits)
    return {
        "Set": name,
        "Splits": str(n_splits),
        "sknn": f"{report.figure(errors.mean())} ± {standard_error:.2g}",
        "MC dropout": report.figure(MC_DROPOUT[name]),
        "90% intervals cover": f"{covered.mean():.1%}",
    }


def peers_row(name, folder):
    error, covered = tasks.regress(folder, name, None)
    realmlp = REALMLP.get(name)
    return {
        "Set": name,
        "sknn": report.figure(error),
        "RealMLP": report.figure(realmlp) if realmlp else "not run",
        "Boosting": report.figure(tasks.boosting_error(folder, name)),
        "90% intervals cover": f"{covered:.1%}",
    }


def classes_row(name, folder):
    ours, theirs = (
        f"{report.figure(loss)} ({accuracy:.2%})"
        for accuracy, loss in tasks.classify(folder, name, CLASSES[name])
    )
    return {"Set": name, "sknn": ours, "Boosting": theirs}


def costs_row(name, folder, cores):
    """Each fit has a process of its own, whose peak memory is then that fit's."""
    load = partial(tasks.load, folder, name, None)
    if name not in TIMED:
        load = partial(tasks.synthetic, int(name.removeprefix("synthetic_")))
    found = run_pinned(name, {name: partial(tasks.costs, load)}, cores)
    if not found:
        raise SystemExit(f"Timing {name} failed.")
    n_rows, fit, predict, memory = found[name]
    return {
        "Set": name.partition("_")[0],
        "Rows": f"{n_rows:,}",
        "`fit`": report.duration(fit),
        "`predict` per row": report.duration(predict),
        "Memory of `fit`": f"{memory / 2**20:.0f} MiB",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=["accuracy", "costs"], help="both by default")
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument("--only", metavar="PATTERN", default="", help="a regex for sets")
    scope.add_argument("--write", action="store_true", help="regenerate docs/results")
    arguments, cores = parser.parse_args(), available_cores()
    parts = {
        "accuracy": {
            "tabular_peers": (peers_row, [*REALMLP, "california"]),
            "tabular_classes": (classes_row, CLASSES),
            "tabular_published": (published_row, MC_DROPOUT),
        },
        "costs": {
            "tabular_costs": (
                partial(costs_row, cores=cores),
                [*TIMED, *(f"synthetic_{n_rows}" for n_rows in GROWTH_ROWS)],
            )
        },
    }
    tables = {}
    for part in [arguments.part] if arguments.part else parts:
        for file, (make_row, names) in parts[part].items():
            chosen = [name for name in names if re.search(arguments.only, name)]
            if rows := [make_row(name, arguments.folder.resolve()) for name in chosen]:
                tables[file] = report.table(rows)
        footer = report.conditions("tabular", cores, [SKLEARN])
        footer = footer.replace(f" {arguments.folder}", " FOLDER", 1)
        tables[f"tabular_{part}_conditions"] = footer
    report.publish(tables, None, arguments.write)


if __name__ == "__main__":
    main()
