"""The figure that `Solution.plot` draws."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import PolyCollection

from helpers import plots
from helpers.checks import Array, check_choice

CELLS = 300  # along each side of a square panel: about one for each pixel
DECADES = 4  # that the colours of a residual span
WIDE = 2.5  # a shape with this ratio of width to height gets a row of the figure to itself
TOO_THIN = 12.0  # past this ratio, a shape is not drawn to scale


class Panel(NamedTuple):
    """One `part` of an expression's values, such as the real part, under a `label`."""

    expression: Any
    part: Callable[[Array], Array]
    label: str
    is_residual: bool = False


def solution_figure(solution: Any, fixed: dict[str, float], with_patches: bool) -> list[Any]:
    """Draw what a solution evaluates and, for the whole solution, its equations' residuals."""
    domain = {str(variable): bounds for variable, bounds in solution.domain.items()}
    for name in fixed:
        check_choice("A variable to hold fixed", name, domain)
    free = [name for name in domain if name not in fixed][:2]
    if not free:
        raise ValueError("plot needs at least one variable that is not held fixed.")
    held = {name: np.mean(bounds) for name, bounds in domain.items() if name not in free} | fixed
    aspect = _aspect(solution, domain, free)
    grids = _grids([domain[name] for name in free], aspect or 1.0, len(solution.patches))
    given = dict(zip(free, np.meshgrid(*grids), strict=True)) | held
    coordinates = dict(zip(given, np.broadcast_arrays(*given.values()), strict=True))
    inside = solution.contains(**coordinates)
    if not inside.any():
        raise ValueError(f"At {held}, no point lies in the domain. Hold other values fixed.")
    points = {name: array[inside] for name, array in coordinates.items()}
    panels = _panels(solution)
    caption = _caption(solution, panels, held, with_patches)
    axes = plots.panels(len(panels), caption, **_layout(panels, aspect))
    for ax, panel in zip(axes, panels, strict=True):
        values = np.full(inside.shape, np.nan)
        values[inside] = panel.part(solution[panel.expression](**points))
        ax.set_xlabel(plots.plain(free[0]))
        if len(free) == 1:
            ax.plot(grids[0], values, color=plots.color("Network"))
            ax.set_ylabel(plots.plain(panel.label))
        else:
            ax.set_ylabel(plots.plain(free[1]))
            label = f"size of the {panel.label}" if panel.is_residual else panel.label
            scale = _log_scale(values) if panel.is_residual else {}
            plots.field(ax, grids[0], grids[1], values, plots.plain(label), **scale)
            ax.grid(False)
            ax.set(xlim=domain[free[0]], ylim=domain[free[1]])
            ax.set_aspect("equal" if aspect else "auto")
        _draw_measurements(ax, solution, panel, list(domain), free, held)
        if with_patches:
            _draw_patches(ax, solution.patches, list(domain), free, held)
    return axes


def _aspect(solution: Any, domain: dict[str, Any], free: list[str]) -> float | None:
    """Return the width over the height of a shape that is to be drawn to scale."""
    if len(free) == 1 or solution.geometry.is_box or "t" in free:
        return None
    aspect = float(np.ptp(domain[free[0]]) / np.ptp(domain[free[1]]))
    return aspect if 1 / TOO_THIN < aspect < TOO_THIN else None


def _grids(bounds: list[Any], aspect: float, patches: int) -> list[Array]:
    """Return the points at which to draw, along each free variable."""
    if len(bounds) == 1:
        counts = [min(500 + 50 * patches, 5000)]
    else:
        counts = [round(CELLS * aspect**0.5), round(CELLS / aspect**0.5)]
    return [np.linspace(low, high, n) for (low, high), n in zip(bounds, counts, strict=True)]


def _log_scale(residuals: Array) -> dict[str, Any]:
    """Return colours for the sizes of residuals, which a few huge ones at a corner do not set."""
    top = np.quantile(np.append(abs(residuals[np.isfinite(residuals)]), 0), 0.995) or 1e-16
    colours: Any = colormaps["magma"]
    colours.colorbar_extend = "both"
    return {"log": True, "vmax": top, "vmin": top / 10**DECADES, "cmap": colours}


def _layout(panels: list[Panel], aspect: float | None) -> dict[str, Any]:
    """Return the number of columns and, for a shape, the size of a panel in inches."""
    if aspect and aspect > WIDE:
        return {"columns": 1, "size": (9, 7.2 / aspect + 0.65)}
    columns = min(3, max(2, sum(not panel.is_residual for panel in panels)))
    if aspect:
        width = min(4.8, 10 / columns)
        return {"columns": columns, "size": (width, min((width - 1.5) / aspect + 0.6, 5))}
    return {"columns": columns}


def _panels(solution: Any) -> list[Panel]:
    """Return what to draw. A complex expression gets two panels."""
    shown, equations = solution.shown, []
    if not solution.selected:
        shown += [unknown for unknown in solution.reader.unknowns if unknown.args]
        shown += [column.expression for column in _columns(solution)]
        equations = solution.residual.shown
    panels = []
    for expression in dict.fromkeys(shown):
        name = str(expression) if len(str(expression)) < 40 else "value"
        if solution.is_complex(expression):
            panels.append(Panel(expression, np.real, f"Re {name}"))
            panels.append(Panel(expression, np.imag, f"Im {name}"))
        else:
            panels.append(Panel(expression, np.real, name))
    for i, equation in enumerate(equations, start=1):
        label = f"residual of equation {i}" if len(equations) > 1 else "residual"
        part: Any = np.abs if solution.is_complex(equation) else np.real
        panels.append(Panel(equation, part, label, is_residual=True))
    return panels


def _caption(solution: Any, panels: list[Panel], held: dict[str, Any], with_patches: bool) -> str:
    text = "The solution for " + ", ".join(p.label for p in panels if not p.is_residual)
    if any(panel.is_residual for panel in panels):
        text += ", and how far it is from meeting " + (
            "each equation" if len(solution.equations) > 1 else "the equation"
        )
    if held:
        text += ", at " + ", ".join(f"{name} = {value:g}" for name, value in held.items())
    text += "."
    if {panel.expression for panel in panels} & {c.expression for c in _columns(solution)}:
        text += " Dots are measurements."
    if with_patches:
        text += " Thin lines divide the patches."
    return text


def _columns(solution: Any) -> list[Any]:
    return solution.measured.columns if solution.measured else []


def _draw_measurements(
    ax: Any, solution: Any, panel: Panel, names: list[str], free: list[str], held: dict[str, Any]
) -> None:
    """Draw a panel's measurements that lie in its plane."""
    for column in _columns(solution):
        if column.expression != panel.expression:
            continue
        at, kept = dict(zip(names, column.points, strict=True)), np.ones(len(column.values), bool)
        for name, value in held.items():
            kept &= abs(at[name] - value) <= 1e-6 * np.ptp(solution.reader.box[names.index(name)])
        places, values = [at[name][kept] for name in free], panel.part(column.values[kept])
        if len(free) == 1:
            bars = None if column.sigma is None else column.sigma[kept]
            ax.errorbar(places[0], values, bars, fmt="o", color="0.25", markersize=3, linewidth=1)
        else:
            colours = ax.collections[0]
            size = min(36, 6000 / max(len(values), 1))
            ax.scatter(
                *places,
                size,
                values,
                cmap=colours.cmap,
                norm=colours.norm,
                edgecolors="w",
                linewidths=size / 50,
            )


def _draw_patches(
    ax: Any, patches: Array, names: list[str], free: list[str], held: dict[str, Any]
) -> None:
    for name, value in held.items():
        bounds = patches[:, names.index(name)]
        patches = patches[(bounds[:, 0] <= value) & (value <= bounds[:, 1])]
    sides = [patches[:, names.index(name)] for name in free]
    if len(free) == 1:
        ax.vlines(
            np.unique(sides[0]),
            0,
            1,
            transform=ax.get_xaxis_transform(),
            color="0.6",
            linewidth=0.5,
        )
    else:
        corners = np.stack([sides[0][:, [0, 1, 1, 0]], sides[1][:, [0, 0, 1, 1]]], axis=-1)
        ax.add_collection(
            PolyCollection(list(corners), facecolors="none", edgecolors="w", linewidths=0.4)
        )
