"""Bars for the columns of X: how much each matters, and what each did to one row."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_scalar

from sknn._explaining.methods import as_row
from sknn._tabular.reading import as_table
from sknn.plot._common import as_text, axes_or_new, unwrap

# Longer names and cells would leave the bars no room.
LONGEST_TEXT = 40
DIGITS = 4


class FeatureImportanceDisplay:
    """A bar for each column's share of the importance, the largest at the top.

    Make one with :meth:`from_estimator`.

    Parameters
    ----------
    importances : array-like of shape (n_features,)
        Each column's share.
    feature_names : sequence of str, default=None
        None stands for x0, x1 and so on.

    Attributes
    ----------
    bars_ : matplotlib.container.BarContainer
        The bars, from the top down.
    ax_ : matplotlib.axes.Axes
        The axes that hold them.
    figure_ : matplotlib.figure.Figure
        The figure that holds the axes.
    """

    def __init__(self, *, importances: Any, feature_names: Any = None) -> None:
        self.importances, self.feature_names = importances, feature_names

    def plot(
        self, ax: Axes | None = None, *, max_features: int | None = 15, **kwargs: Any
    ) -> Self:
        """Draw the bars.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            Where to draw. None makes a new figure.
        max_features : int or None, default=15
            The columns after this many share one bar. None shows them all.
        **kwargs : dict
            Passed to `ax.barh`.

        Returns
        -------
        display : FeatureImportanceDisplay
            This display.
        """
        sizes, labels = _ranked(
            self.importances, self.feature_names, None, max_features
        )
        ax = _labelled(ax, labels)
        self.bars_ = ax.barh(range(len(sizes)), sizes, **kwargs)
        ax.set_xlabel("Share of importance")
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        self.ax_, self.figure_ = ax, ax.figure
        return self

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        feature_names: Any = None,
        ax: Axes | None = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the `feature_importances_` of a fitted model.

        Parameters
        ----------
        estimator : estimator
            The model, a pipeline that ends in it, or a search that has refitted either.
            The columns of a pipeline are those that reach its last step.
        feature_names : sequence of str, default=None
            Take the place of the model's own.
        ax : matplotlib.axes.Axes, default=None
            Where to draw. None makes a new figure.
        **kwargs : dict
            Passed to :meth:`plot`.

        Returns
        -------
        display : FeatureImportanceDisplay
            The display, already drawn.
        """
        transformers, model = unwrap(estimator)
        if not hasattr(model, "feature_importances_"):
            raise ValueError(
                f"This {type(model).__name__} has no feature_importances_ to draw. "
                "sknn's models get them from fit, and lose them in partial_fit."
            )
        names = _names(transformers, model) if feature_names is None else feature_names
        display = cls(importances=model.feature_importances_, feature_names=names)
        return display.plot(ax, **kwargs)


class ContributionsDisplay:
    """A waterfall that leads from the baseline to one row's prediction.

    Make one with :meth:`from_estimator`.

    Parameters
    ----------
    contributions : array-like of shape (n_features + 1,)
        Each column's part, and last the baseline.
    feature_names : sequence of str, default=None
        None stands for x0, x1 and so on.
    feature_values : sequence, default=None
        The row's cells, which are shown beside the names.
    output_name : str, default="Prediction"
        The label of the horizontal axis.

    Attributes
    ----------
    bars_ : matplotlib.container.BarContainer
        The bars, from the top down.
    lines_ : list of matplotlib.lines.Line2D
        The lines at the baseline and at the prediction.
    ax_ : matplotlib.axes.Axes
        The axes that hold them.
    figure_ : matplotlib.figure.Figure
        The figure that holds the axes.
    """

    def __init__(
        self,
        *,
        contributions: Any,
        feature_names: Any = None,
        feature_values: Any = None,
        output_name: str = "Prediction",
    ) -> None:
        self.contributions, self.output_name = contributions, output_name
        self.feature_names, self.feature_values = feature_names, feature_values

    def plot(
        self, ax: Axes | None = None, *, max_features: int | None = 10, **kwargs: Any
    ) -> Self:
        """Draw the waterfall, with the largest parts first.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            Where to draw. None makes a new figure.
        max_features : int or None, default=10
            The columns after this many share one bar. None shows them all.
        **kwargs : dict
            Passed to `ax.barh`.

        Returns
        -------
        display : ContributionsDisplay
            This display.
        """
        *parts, baseline = self.contributions
        names, values = self.feature_names, self.feature_values
        sizes, labels = _ranked(parts, names, values, max_features)
        ends, ax = baseline + sizes.cumsum(), _labelled(ax, labels)
        style: dict[str, Any] = {"color": np.where(sizes < 0, "tab:orange", "tab:blue")}
        self.bars_ = ax.barh(
            range(len(sizes)), sizes, left=ends - sizes, **style | kwargs
        )
        signed = ["+" * int(size > 0) + _cell(size) for size in sizes]
        # The backing keeps the two lines from striking the labels through.
        backing = {"facecolor": ax.get_facecolor(), "edgecolor": "none", "pad": 0.5}
        ax.bar_label(self.bars_, signed, padding=3, fontsize="small", bbox=backing)
        digits = _digits_to_tell(baseline, ends[-1])
        self.lines_ = [
            ax.axvline(
                place,
                color="0.3",
                linestyle=dash,
                label=f"{name}: {_cell(place, digits)}",
            )
            for name, place, dash in [
                ("Baseline", baseline, ":"),
                ("Prediction", ends[-1], "--"),
            ]
        ]
        # Bars hold the limits to their ends, which would cut off their labels.
        ax.use_sticky_edges = False
        ax.margins(x=0.25)
        ax.set_xlabel(as_text(self.output_name))
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        row: int = 0,
        output: int | None = None,
        baseline: Any = None,
        feature_names: Any = None,
        ax: Axes | None = None,
        **kwargs: Any,
    ) -> Self:
        """Draw `predict_contributions` for one row of X.

        Parameters
        ----------
        estimator : estimator
            The model, a pipeline that ends in it, or a search that has refitted either.
            The columns of a pipeline are those that reach its last step.
        X : array-like of shape (n_samples, n_features)
            As for the estimator's `predict`.
        row : int, default=0
            The position in X of the row to explain.
        output : int, default=None
            The position of the class or the target. None is the most probable class,
            or the first target.
        baseline : array-like of shape (1, n_features), default=None
            A row like those of X to compare with. None is the training mean.
        feature_names : sequence of str, default=None
            Take the place of the model's own.
        ax : matplotlib.axes.Axes, default=None
            Where to draw. None makes a new figure.
        **kwargs : dict
            Passed to :meth:`plot`.

        Returns
        -------
        display : ContributionsDisplay
            The display, already drawn.
        """
        transformers, model = unwrap(estimator)
        if not hasattr(model, "predict_contributions"):
            raise ValueError(
                f"This {type(model).__name__} has no predict_contributions."
            )
        X, baseline = _one_row(X, row), as_row(baseline)
        for transformer in transformers:
            X = transformer.transform(X)
            baseline = None if baseline is None else transformer.transform(baseline)
        by_output = np.atleast_2d(model.predict_contributions(X, baseline=baseline)[0])
        if output is not None and not -len(by_output) <= output < len(by_output):
            raise ValueError(f"output is {output}, for {len(by_output)} output(s).")
        if is_classifier(model):
            output = by_output.sum(axis=1).argmax() if output is None else output
            name = f"Probability of {model.classes_[output]}"
        else:
            name = f"Output {output or 0}" if len(by_output) > 1 else "Prediction"
        names = _names(transformers, model) if feature_names is None else feature_names
        display = cls(
            contributions=by_output[output or 0],
            feature_names=names,
            feature_values=_cells(X, _own_names(model)),
            output_name=name,
        )
        return display.plot(ax, **kwargs)


def _own_names(model: Any) -> Any:
    if hasattr(model, "column_report_"):
        return [column["name"] for column in model.column_report_]
    return getattr(model, "feature_names_in_", None)


def _names(transformers: list[Pipeline], model: Any) -> Any:
    """Return the names of the columns that reach a model, or None."""
    if hasattr(model, "feature_names_in_") or not transformers:
        return _own_names(model)
    names = None
    with suppress(AttributeError):  # A transformer need not name its outputs.
        for transformer in transformers:
            names = transformer.get_feature_names_out(names)
        return names
    return None


def _one_row(X: Any, row: int) -> Any:
    if isinstance(X, Mapping) and not sparse.issparse(X):
        table = as_table(X)
        cells = (table.values(index)[row] for index in range(table.shape[1]))
        return [dict(zip(X, cells, strict=True))]
    X = sparse.csr_array(X) if sparse.issparse(X) else X
    return _safe_indexing(as_row(X) if hasattr(X, "iloc") else X, [row])


def _cells(row: Any, names: Any) -> Sequence:
    """Return the cells of a table's only row, in the order of the model's columns."""
    table = as_table(row.toarray() if sparse.issparse(row) else row)
    cells = table.only_row(range(table.shape[1]))
    by_name = dict(zip(map(str, table.names or ()), cells, strict=False))
    if names is None or not all(str(name) in by_name for name in names):
        return cells
    return [by_name[str(name)] for name in names]


def _ranked(
    sizes: Any, names: Any, values: Any, max_features: int | None
) -> tuple[np.ndarray, list[str]]:
    """Return the bars' sizes and labels, the largest first and the rest as one."""
    sizes = np.asarray(sizes, float)
    if max_features is not None:
        check_scalar(max_features, "max_features", Integral, min_val=1)
    for kind, given in (("feature_names", names), ("feature_values", values)):
        if given is not None and len(given) != len(sizes):
            raise ValueError(
                f"{kind} has {len(given)} entries for {len(sizes)} columns."
            )
    names = (
        [f"x{index}" for index in range(len(sizes))] if names is None else list(names)
    )
    order = np.argsort(-abs(sizes), kind="stable")
    # One column left over takes no more room under its own name.
    n_shown = (
        max_features if max_features and len(sizes) > max_features + 1 else len(sizes)
    )
    shown, rest = order[:n_shown], order[n_shown:]
    labels = [_shortened(names[index]) for index in shown]
    if values is not None:
        cells = list(values)
        labels = [
            f"{a} = {_cell(cells[i])}" for a, i in zip(labels, shown, strict=True)
        ]
    if not len(rest):
        return sizes[shown], labels
    return np.append(sizes[shown], sizes[rest].sum()), [
        *labels,
        f"{len(rest):,} other columns",
    ]


def _labelled(ax: Axes | None, labels: list[str]) -> Axes:
    ax = axes_or_new(ax)
    ax.set_yticks(range(len(labels)), list(map(as_text, labels)))
    ax.yaxis.set_inverted(True)
    return ax


def _digits_to_tell(first: float, second: float) -> int:
    """Return how many digits show the difference of two numbers to about a tenth."""
    ratio = abs(first) / abs(second - first) if first != second else 1
    return int(np.clip(np.log10(max(ratio, 1)) + 3, DIGITS, 15))


def _cell(value: Any, digits: int = DIGITS) -> str:
    if not isinstance(value, Real) or isinstance(value, Integral):
        return _shortened(value)
    number = float(value)
    is_whole = 10 ** (digits - 1) <= abs(number) < 1e12
    return f"{number:.0f}" if is_whole else f"{number:.{digits}g}"


def _shortened(value: object) -> str:
    text = " ".join(str(value).split())
    return text if len(text) <= LONGEST_TEXT else f"{text[: LONGEST_TEXT - 1]}…"
