"""The notebooks' figures: one colour-blind-safe style, and the plots that recur."""

import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib.figure
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.ticker import LogLocator, NullLocator
from numpy.typing import ArrayLike

from .checks import Array, check_choice, check_count

# Okabe and Ito's colours, then four of Paul Tol's.
BLUE, ORANGE, GREEN, RED, PINK = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7"
SKY, INDIGO, WINE, OLIVE, GREY = "#56B4E9", "#332288", "#882255", "#999933", "#777777"
PALETTE = [BLUE, ORANGE, GREEN, RED, PINK, SKY, INDIGO, WINE, OLIVE, GREY]
COLORS = {
    **dict.fromkeys(["Gradient descent", "SGD"], BLUE),
    **{"Momentum": ORANGE, "Nesterov": SKY, "AdaGrad": GREEN, "RMSprop": PINK, "Adam": RED},
    **dict.fromkeys(["Levenberg-Marquardt", "LM", "Network"], INDIGO),
    **dict.fromkeys(["Forward Euler", "Linear model", "Logistic regression"], OLIVE),
    **dict.fromkeys(["Crank-Nicolson", "Lanczos", "Gradient boosting"], WINE),
    **dict.fromkeys(["Chebyshev", "LAPACK", "scikit-learn", "Constant guess"], GREY),
    **dict.fromkeys(["Exact", "OLS", "Paper"], "#000000"),
}
REPEATS = ("fold", "seed", "random_state")  # Columns that number the runs of one setting.


class Figure(matplotlib.figure.Figure):
    """A figure that a notebook stores with its caption as the alternative text."""

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        return {}, {"image/png": {"alt": " ".join(self.get_supxlabel().split())}}


def use_style() -> None:
    """Set the style of all later figures."""
    sizes = {"figure.figsize": (5.5, 3.6), "figure.dpi": 90, "axes.titlesize": 10.5}
    sizes |= {"legend.fontsize": 8.5, "legend.title_fontsize": 8.5}
    looks = {"figure.constrained_layout.use": True, "grid.color": "0.92"}
    sns.set_theme("paper", "whitegrid", PALETTE, "DejaVu Sans", 1.05, rc=sizes | looks)


def color(name: str) -> str:
    """The colour that an optimizer or method has in every figure. `COLORS` lists the names."""
    check_choice("name", name, list(COLORS))
    return COLORS[name]


def plain(text: object) -> str:
    """Escape text, so that matplotlib shows `$` and a leading `_` as typed."""
    escaped = str(text).replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" + escaped if escaped.startswith("_") else escaped


def panels(
    n: int = 1,
    caption: str = "",
    titles: Sequence[str] = (),
    columns: int = 3,
    size: tuple[float, float] | None = None,
    sharey: bool = False,
    **settings: Any,
) -> list[Axes]:
    """A list of `n` new axes, at most `columns` to a row, above a plain-text `caption`.

    `size` is that of one panel, in inches. `settings`, such as ``xlabel="Epoch"`` or
    ``yscale="log"``, apply to every panel. For a single one, write ``(ax,) = panels(1, ...)``.
    """
    check_count("n", n, high=100)
    check_count("columns", columns)
    columns = min(n, columns)
    rows = -(-n // columns)
    width, height = size or (min(6.4, 10 / columns), 3.5 if columns < 3 else 2.9)
    lines = textwrap.wrap(caption, int(13 * width * columns), break_on_hyphens=False)
    inches = (width * columns, height * rows + 0.17 * len(lines))
    figure = plt.figure(figsize=inches, layout="constrained", FigureClass=Figure)
    axes: list[Axes] = []
    for index in range(n):
        shared = axes[0] if sharey and axes else None
        axes.append(figure.add_subplot(rows, columns, index + 1, sharey=shared, **settings))
    for ax, title in zip(axes, titles, strict=False):
        ax.set_title(title)
    figure.supxlabel("\n".join(lines), fontsize=9.5, parse_math=False)
    return axes


def plain_log_ticks(ax: Axes) -> None:
    """Label a logarithmic y axis with plain numbers, such as 0.01, 0.02 and 0.05."""
    low, high = ax.get_ylim()
    multiples = (1,) if high > 1000 * low else (1, 2, 5) if high > 6 * low else (1, 1.5, 2, 3, 5, 7)
    ax.yaxis.set_major_locator(LogLocator(subs=multiples))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_locator(NullLocator())


def close_up(ax: Axes) -> None:
    """Fit the y axis to the lines' typical heights, and name the highest point that it cuts off."""
    heights = [np.asarray(line.get_ydata(), dtype=float) for line in ax.lines]
    heights = [height for height in heights if height.size]
    low, peak = min(map(np.nanmin, heights)), max(map(np.nanmax, heights))
    top = min(peak, low + 2 * (max(map(np.nanmedian, heights)) - low))
    if low < top < peak:
        ax.set_ylim(low - 0.05 * (top - low), top)
        box = {"facecolor": "white", "edgecolor": "0.8"}
        note = f"highest point: {peak:.2g}"
        ax.text(0.97, 0.96, note, transform=ax.transAxes, ha="right", va="top", size=8, bbox=box)


def band(
    ax: Axes,
    x: ArrayLike | None,
    runs: Any,
    label: str | None = None,
    color: Any = None,
    **line: Any,
) -> None:
    """Draw the median of `runs`, one run to a row, in a band from the 10th to the 90th percentile.

    A run counts only where it is finite, and runs may differ in length. ``x=None`` counts from 1.
    """
    values = pd.concat([pd.Series(np.asarray(run, dtype=float)) for run in runs])
    by_step = values.where(np.isfinite(values)).groupby(level=0)
    low, median, high = (by_step.quantile(q).to_numpy() for q in (0.1, 0.5, 0.9))
    steps = np.arange(1, len(median) + 1) if x is None else np.asarray(x)
    (drawn,) = ax.plot(steps, median, label=label, color=color, **line)
    ax.fill_between(steps, low, high, color=drawn.get_color(), alpha=0.2, linewidth=0)


def curves(
    table: pd.DataFrame, column: str, by: str, ax: Axes | None = None, x: Any = None, **line: Any
) -> None:
    """Draw a `band` for each value of `by`, from a table whose `column` holds an array per run.

    Runs that diverged are counted in the legend and not drawn. Numbers go from light to dark.
    """
    check_choice("column", column, list(table))
    if table.columns.isin(REPEATS).any():
        _refuse_mixing(table, [by])
    codes, values, labels = _levels(table, by)
    names = [v if isinstance(v, str) else type(v).__name__ for v in values]
    colors: Sequence[Any] = sns.color_palette(PALETTE, len(values))
    if pd.api.types.is_any_real_numeric_dtype(table[by]):
        colors = list(plt.get_cmap("viridis")(np.linspace(0.85, 0, len(values))))
    elif len({COLORS[name] for name in names if name in COLORS}) == len(names):
        colors = [COLORS[name] for name in names]
    ax = ax or plt.gca()
    for code, label in enumerate(labels):
        runs, lost = table[column][codes == code], _diverged(table)[codes == code]
        if lost.any():
            label += " (diverged)" if lost.all() else f" ({lost.sum()} of {lost.size} diverged)"
        if lost.all():
            ax.plot([], [], "x", label=label, color=colors[code])
        else:
            band(ax, x, runs[~lost], label, colors[code], **line)
    ax.legend(title=_title(by))


def heatmap(
    table: pd.DataFrame,
    x: str,
    y: str,
    value: str = "score",
    ax: Axes | None = None,
    fmt: str = ".3f",
    **options: Any,
) -> None:
    """Draw a sweep's mean `value` over folds, with a cross where any fold diverged.

    `options`, such as `vmin`, `cmap` or `norm`, go to `seaborn.heatmap`.
    """
    check_choice("value", value, list(table))
    _refuse_mixing(table, [x, y])
    (columns, _, xlabels), (rows, _, ylabels) = _levels(table, x), _levels(table, y)
    cells = pd.DataFrame({"mean": table[value].to_numpy(float), "lost": _diverged(table)})
    means = cells.groupby([rows, columns]).mean()
    lost = means["lost"].unstack() > 0
    grid = means["mean"].unstack().mask(lost)
    style = {"cmap": "viridis", "annot": True, "annot_kws": {"size": 8}, "fmt": fmt}
    style |= {"xticklabels": xlabels, "yticklabels": ylabels, "cbar_kws": {"label": plain(value)}}
    if grid.isna().all(axis=None):  # There is nothing to scale the colours by.
        style |= {"vmin": 0, "vmax": 1, "cbar": False}
    ax = sns.heatmap(grid, ax=ax, **style | options)
    for row, column in np.argwhere(lost):
        ax.text(column + 0.5, row + 0.5, "×\ndiverged", ha="center", va="center", size=6.5)
    ax.set(xlabel=_title(x), ylabel=_title(y), facecolor="0.9")
    ax.tick_params(axis="x", rotation=30 * (sum(map(len, xlabels)) > 24), pad=0)
    ax.tick_params(axis="y", rotation=0)
    ax.grid(False)


def field(
    ax: Axes, x: Array, t: Array, values: Array, label: str, log: bool = False, **options: Any
) -> None:
    """Draw `values`, of shape (len(t), len(x)), as colours, with x across and t upwards.

    With `log`, draw their magnitude over six decades, or from `vmin` to `vmax`.
    """
    style: dict[str, Any] = {"cmap": "viridis"}
    if log:
        top = options.pop("vmax", np.abs(values[np.isfinite(values)]).max(initial=1e-300))
        bottom = options.pop("vmin", 1e-6 * top)
        values = np.maximum(np.abs(values), bottom)
        style = {"cmap": "magma", "norm": LogNorm(bottom, top)}
    mesh = ax.pcolormesh(x, t, values, rasterized=True, **style | options)
    ax.figure.colorbar(mesh, ax=ax, label=label)
    ax.set(xlabel=ax.get_xlabel() or "x", ylabel=ax.get_ylabel() or "t")


def network_diagram(
    coefs: Sequence[Array], input_names: Sequence[str], ax: Axes | None = None
) -> None:
    """Draw a neural interpretation diagram from weights laid out as scikit-learn's `coefs_`.

    A line's width is the size of its weight. Positive weights are blue and negative ones orange.
    """
    sizes = [len(coefs[0]), *(weights.shape[1] for weights in coefs)]
    if len(input_names) != sizes[0]:
        raise ValueError(f"input_names has {len(input_names)} names for {sizes[0]} inputs")
    ax = ax or plt.gca()
    heights = [(size - 1) / 2 - np.arange(size) for size in sizes]
    largest = max(np.abs(weights).max() for weights in coefs) or 1.0
    for layer, weights in enumerate(coefs):
        ends = [[(layer, a), (layer + 1, b)] for a in heights[layer] for b in heights[layer + 1]]
        colors = [BLUE if weight > 0 else ORANGE for weight in weights.flat]
        widths = 4 * np.abs(weights).ravel() / largest
        ax.add_collection(LineCollection(ends, colors=colors, linewidths=widths, alpha=0.75))
    for layer, height in enumerate(heights):
        ax.scatter(np.full(len(height), layer), height, 170, "white", edgecolors="0.2", zorder=3)
    ax.set_yticks(heights[0], [plain(name) for name in input_names])
    ax.set_xticks(range(len(sizes)), ["input", *["hidden"] * (len(sizes) - 2), "output"])
    keys = [plt.Line2D([], [], color=shade, linewidth=3) for shade in (BLUE, ORANGE)]
    ax.legend(keys, ["positive", "negative"], title=f"up to {largest:.2g}", loc="upper right")
    ax.set(frame_on=False)
    ax.grid(False)


def _title(key: str) -> str:
    return plain(str(key).removeprefix("optimizer__"))


def _diverged(table: pd.DataFrame) -> Array:
    return np.asarray(table.get("diverged", np.zeros(len(table))), dtype=bool)


def _levels(table: pd.DataFrame, key: str) -> tuple[Array, list[Any], list[str]]:
    """Each row's level, and each level's value and label. Values need not be hashable."""
    check_choice("the grid key", key, list(table))
    if table.empty:
        raise ValueError("table has no rows")
    numeric = pd.api.types.is_any_real_numeric_dtype(table[key])
    keys = table[key] if numeric else table[key].map(repr)
    codes, _ = pd.factorize(keys, sort=numeric, use_na_sentinel=False)
    values = list(table[key].iloc[np.unique(codes, return_index=True)[1]])
    labels = [f"{v:.3g}" if isinstance(v, float) else textwrap.fill(str(v), 28) for v in values]
    return codes, values, [plain(label) for label in labels]


def _refuse_mixing(table: pd.DataFrame, keys: list[str]) -> None:
    """Refuse a table in which one run of one setting of `keys` has several rows."""
    known = keys + [key for key in REPEATS if key in table]
    if pd.DataFrame({key: _levels(table, key)[0] for key in known}).duplicated().any():
        grid = table.loc[:, :"fold"] if "fold" in table else table
        others = [key for key in grid if key not in known and _levels(table, key)[0].any()]
        raise ValueError(
            f"table has several rows for one {' and '.join(known)}, which would be averaged: "
            f"select one value of {' and '.join(others) or 'the other grid keys'} first"
        )
