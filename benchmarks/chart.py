"""Draw speed-ups as bars that grow from 1× on a logarithmic axis."""

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

# Mid-tones on a clear background suit light and dark pages alike.
INK, BAR = "#767d87", "#2b8cbe"
STYLE = {
    "font.size": 11,
    "text.color": INK,
    "xtick.color": INK,
    "ytick.color": INK,
    "savefig.transparent": True,
    "svg.fonttype": "none",  # keeps the labels as text
    "svg.hashsalt": "sknn",  # the same figures give the same file
}
WIDTH, BAR_INCHES, MARGIN_INCHES = 8, 0.3, 1.1
TICKS = 1, 2, 5, 10, 20, 50, 100, 200, 500


def save(ratios, hardware, path):
    """Draw {label: speed-up over scikit-learn}, the largest first."""
    labels = sorted(ratios, key=ratios.get, reverse=True)
    with mpl.rc_context(STYLE):
        size = WIDTH, MARGIN_INCHES + BAR_INCHES * len(labels)
        figure = Figure(size, layout="constrained")
        figure.suptitle("sknn's speed-up over scikit-learn", weight="bold")
        figure.supxlabel(f"Whole calls on {hardware}; logarithmic scale", size=9)
        axes = figure.subplots()
        for y, ratio in enumerate(map(ratios.get, labels)):
            axes.barh(y, ratio - 1, 0.7, left=1, color=BAR)
            text = f" {ratio:.{int(ratio < 10)}f}×"
            axes.text(max(1, ratio), y, text, va="center_baseline")
        axes.set_xscale("log")
        axes.set_xticks(TICKS, [f"{tick}×" for tick in TICKS])
        axes.set_xlim(min(1, *ratios.values()) / 1.05, 1.5 * max(1, *ratios.values()))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_yticks(range(len(labels)), labels)
        axes.invert_yaxis()
        axes.axvline(1, color=INK, linewidth=1)
        axes.grid(axis="x", color=INK, alpha=0.25)
        axes.set_axisbelow(True)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        figure.savefig(path, metadata={"Date": None})
