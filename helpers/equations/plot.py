"""The figure that `Solution.plot` draws."""

from typing import Any

import numpy as np
import sympy as sp
from matplotlib.collections import PolyCollection

from helpers import plots
from helpers.checks import Array, check_choice


def solution_figure(solution: Any, fixed: dict[str, float], with_patches: bool) -> list[Any]:
    """Draw what a solution evaluates and, for the whole solution, its equations' residuals."""
    domain = {str(variable): bounds for variable, bounds in solution.domain.items()}
    for name in fixed:
        check_choice("A variable to hold fixed", name, domain)
    free = [name for name in domain if name not in fixed][:2]
    if not free:
        raise ValueError("plot needs at least one variable that is not held fixed.")
    held = {name: np.mean(bounds) for name, bounds in domain.items() if name not in free} | fixed
    count = min(500 + 50 * len(solution.patches), 5000) if len(free) == 1 else 250
    grids = [np.linspace(domain[name][0], domain[name][1], count) for name in free]
    given = dict(zip(free, np.meshgrid(*grids), strict=True)) | held
    coordinates = dict(zip(given, np.broadcast_arrays(*given.values()), strict=True))
    inside = solution.contains(**coordinates)
    if not inside.any():
        raise ValueError(f"At {held}, no point lies in the domain. Hold other values fixed.")
    parts = _parts(solution)
    caption = ", ".join(f"{name} = {value:g}" for name, value in held.items())
    columns = min(3, max(2, len(solution.shown)))
    axes = plots.panels(len(parts), caption, columns=columns, xlabel=plots.plain(free[0]))
    for ax, (expression, label) in zip(axes, parts, strict=True):
        values = np.full(inside.shape, np.nan)
        values[inside] = solution[expression](**{n: a[inside] for n, a in coordinates.items()}).real
        if len(free) == 1:
            ax.plot(grids[0], values, color=plots.color("Network"))
            ax.set_ylabel(plots.plain(label))
        else:
            ax.set_ylabel(plots.plain(free[1]))
            plots.field(ax, grids[0], grids[1], values, plots.plain(label))
            ax.grid(False)
            if not solution.geometry.is_box and "t" not in free:
                ax.set_aspect("equal")
        _draw_measurements(ax, solution, expression, list(domain), free, held)
        if with_patches:
            _draw_patches(ax, solution.patches, list(domain), free, held)
    return axes


def _parts(solution: Any) -> list[tuple[Any, str]]:
    """Return the expressions to draw, each with its label. A complex one gets two panels."""
    shown, equations = solution.shown, []
    if not solution.selected:
        measured = (
            [column.expression for column in solution.measured.columns] if solution.measured else []
        )
        shown += [unknown for unknown in solution.reader.unknowns if unknown.args] + measured
        equations = solution.residual.shown
    parts = []
    for expression in dict.fromkeys(shown):
        name = str(expression) if len(str(expression)) < 40 else "value"
        if solution.is_complex(expression):
            parts += [(sp.re(expression), f"Re {name}"), (sp.im(expression), f"Im {name}")]
        else:
            parts.append((expression, name))
    for i, equation in enumerate(equations, start=1):
        size = sp.Abs(equation, evaluate=False) if solution.is_complex(equation) else equation
        parts.append((size, f"residual of equation {i}"))
    return parts


def _draw_measurements(
    ax: Any, solution: Any, expression: Any, names: list[str], free: list[str], held: dict[str, Any]
) -> None:
    """Draw an expression's measurements that lie in the panel's plane."""
    for column in solution.measured.columns if solution.measured else ():
        if column.expression != expression:
            continue
        at, kept = dict(zip(names, column.points, strict=True)), np.ones(len(column.values), bool)
        for name, value in held.items():
            kept &= abs(at[name] - value) <= 1e-6 * np.ptp(solution.reader.box[names.index(name)])
        places, values = [at[name][kept] for name in free], column.values[kept].real
        if len(free) == 1:
            bars = None if column.sigma is None else column.sigma[kept]
            ax.errorbar(places[0], values, bars, fmt="o", color="0.25", markersize=3, linewidth=1)
        else:
            colours = ax.collections[0]
            size = min(20, 6000 / max(len(values), 1))
            ax.scatter(
                *places,
                size,
                values,
                cmap=colours.cmap,
                norm=colours.norm,
                edgecolors="w",
                linewidths=size / 40,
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
