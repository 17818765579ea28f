"""Draw speed-ups as bars that grow from 1× on a logarithmic axis."""

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter

from benchmarks.peers import JAX, ONNX, SKLEARN, TORCH

# Mid-tones on a clear background suit light and dark pages alike. The bars' colours
# are Okabe and Ito's, which colour-blind readers can tell apart.
INK = "#767d87"
COLOURS = {SKLEARN: "#E69F00", TORCH: "#CC79A7", JAX: "#0072B2", ONNX: "#009E73"}
STYLE = {
    "font.size": 9.5,
    "text.color": INK,
    "xtick.color": INK,
    "ytick.color": INK,
    "savefig.transparent": True,
    "svg.hashsalt": "sknn",  # the same figures give the same file
}
WIDTH, BAR_INCHES, MARGIN_INCHES = 9.5, 0.125, 1.5
GAP = 0.7  # between cases, in bars


def save(panels, hardware, path):
    """Draw {title: {case: {peer: speed-up}}} side by side, on one scale."""
    groups = [group for panel in panels.values() for group in panel.values()]
    ratios = [ratio for group in groups for ratio in group.values()]
    tallest = max(
        sum(_height(group) for group in panel.values()) for panel in panels.values()
    )
    with mpl.rc_context(STYLE):
        size = WIDTH, MARGIN_INCHES + BAR_INCHES * tallest
        figure = Figure(size, layout="constrained")
        figure.supxlabel(f"Whole calls on {hardware}; logarithmic scale", size=9)
        handles = {}
        all_axes = figure.subplots(1, len(panels), sharex=True, squeeze=False)[0]
        for axes, (title, panel) in zip(all_axes, panels.items(), strict=True):
            _draw_panel(axes, title, panel)
            axes.set_xlim(min(1, *ratios) / 1.15, 2.5 * max(1, *ratios))
            bars, peers = axes.get_legend_handles_labels()
            handles |= zip(peers, bars, strict=True)
        figure.legend(
            handles.values(),
            handles.keys(),
            title="sknn's speed-up over",
            title_fontproperties={"size": 13, "weight": "bold"},
            loc="outside upper center",
            ncols=len(handles),
            frameon=False,
        )
        figure.savefig(path, metadata={"Date": None})


def _height(group):
    # A lone bar still needs room for its case's name.
    return max(len(group), 1.5) + GAP


def _draw_panel(axes, title, panel):
    top, middles = 0.0, []
    for group in panel.values():
        middles.append(top + _height(group) / 2)
        top += _height(group)
        for i, (peer, ratio) in enumerate(group.items()):
            y = middles[-1] + i - (len(group) - 1) / 2
            axes.barh(y, ratio - 1, 0.85, left=1, color=COLOURS[peer], label=peer)
            decimals = (ratio < 10) + (ratio < 1)
            text = f" {ratio:.{decimals}f}×"
            axes.text(max(1, ratio), y, text, size=8.5, va="center_baseline")
    axes.set_title(title, loc="left", weight="bold", size=10.5)
    axes.set_yticks(middles, list(panel))
    axes.set_ylim(top, 0)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}×"))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.axvline(1, color=INK, linewidth=1)
    axes.grid(axis="x", color=INK, alpha=0.25)
    axes.set_axisbelow(True)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
