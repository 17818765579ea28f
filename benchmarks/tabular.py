"""The tabular estimators' accuracy, intervals and costs, on public data.

    python -m benchmarks.tabular FOLDER [--part accuracy|costs] [--write]

FOLDER holds NAME.csv.gz, with the target last, and NAME.splits.npz, whose `test` has
the test rows of each standard split. docs/tabular.md says where the data comes from.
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
# Each set's split, and how many points of accuracy it may lose to boosting.
CLASSES = {"pendigits": (0, 0), "magic": (None, 0), "adult": (0, 0.5)}
COVERAGE = 0.87, 0.94
# A tenth of what RealMLP-TD takes on two cores of the machine in the docs.
SECONDS_PER_1000_ROWS = 0.45
TIMED, GROWTH_ROWS = ("concrete", "power", "california"), (20_000, 200_000)


def marked(text, is_met):
    return text if is_met else f"**{text} (missed)**"


def published_row(name, folder):
    results = [tasks.regress(folder, name, split) for split in range(20)]
    errors, covered = np.transpose(results)
    error = f"{report.figure(errors.mean())} ± {errors.std(ddof=1) / np.sqrt(20):.2g}"
    low, high = COVERAGE
    return {
        "Set": name,
        "sknn": marked(error, errors.mean() < MC_DROPOUT[name]),
        "MC dropout": report.figure(MC_DROPOUT[name]),
        "90% intervals cover": marked(
            f"{covered.mean():.1%}", low <= covered.mean() <= high
        ),
    }


def peers_row(name, folder):
    error, covered = tasks.regress(folder, name, None)
    boosting, realmlp = tasks.boosting_error(folder, name), REALMLP.get(name)
    return {
        "Set": name,
        "sknn": marked(report.figure(error), error <= min(boosting, realmlp or np.inf)),
        "RealMLP-TD": report.figure(realmlp) if realmlp else "not run",
        "Boosting": report.figure(boosting),
        "90% intervals cover": f"{covered:.1%}",
    }


def classes_row(name, folder):
    split, allowance = CLASSES[name]
    (accuracy, loss), (their_accuracy, their_loss) = tasks.classify(folder, name, split)
    return {
        "Set": name,
        "sknn accuracy": marked(
            f"{accuracy:.2%}", accuracy >= their_accuracy - allowance / 100
        ),
        "Boosting accuracy": f"{their_accuracy:.2%}",
        "sknn log loss": marked(report.figure(loss), allowance or loss <= their_loss),
        "Boosting log loss": report.figure(their_loss),
    }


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
        "Training rows": f"{n_rows:,}",
        "`fit`": report.duration(fit),
        "Per 1,000 rows (target)": report.target_cell(
            1000 * fit / n_rows, SECONDS_PER_1000_ROWS, " s", at_most=True
        ),
        "`predict` per row": report.duration(predict),
        "Extra memory in `fit`": f"{memory / 2**20:.0f} MiB",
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
    footer = report.conditions("tabular", cores, [SKLEARN])
    footer = footer.replace(f" {arguments.folder}", " FOLDER", 1)
    for part in [arguments.part] if arguments.part else parts:
        for file, (make_row, names) in parts[part].items():
            chosen = [name for name in names if re.search(arguments.only, name)]
            if rows := [make_row(name, arguments.folder.resolve()) for name in chosen]:
                report.publish({file: report.table(rows)}, footer, arguments.write)


if __name__ == "__main__":
    main()
