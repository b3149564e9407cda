"""The figure that `Solution.plot` draws."""

from typing import Any

import numpy as np

from helpers import plots
from helpers.checks import check_choice


def solution_figure(solution: Any, fixed: dict[str, float]) -> list[Any]:
    """Draw what a solution evaluates and, for the whole solution, its equations' residuals."""
    domain = {str(variable): bounds for variable, bounds in solution.domain.items()}
    for name in fixed:
        check_choice("A variable to hold fixed", name, domain)
    free = [name for name in domain if name not in fixed][:2]
    if not free:
        raise ValueError("plot needs at least one variable that is not held fixed.")
    held = {name: np.mean(bounds) for name, bounds in domain.items() if name not in free} | fixed
    count = min(500 + 50 * len(solution.fields), 5000) if len(free) == 1 else 200
    grids = [np.linspace(domain[name][0], domain[name][1], count) for name in free]
    coordinates = dict(zip(free, np.meshgrid(*grids), strict=True)) | held
    parts = [(solution[e], str(e) if len(str(e)) < 40 else "value") for e in solution.shown]
    for i, equation in enumerate([] if solution.selected else solution.equations, start=1):
        parts.append((solution[equation], f"residual of equation {i}"))
    caption = ", ".join(f"{name} = {value:g}" for name, value in held.items())
    columns = min(3, max(2, len(solution.shown)))
    axes = plots.panels(len(parts), caption, columns=columns, xlabel=plots.plain(free[0]))
    for ax, (part, label) in zip(axes, parts, strict=True):
        values = part(**coordinates)
        if len(free) == 1:
            ax.plot(grids[0], values, color=plots.color("Network"))
            ax.set_ylabel(plots.plain(label))
        else:
            ax.set_ylabel(plots.plain(free[1]))
            plots.field(ax, grids[0], grids[1], values, plots.plain(label))
    return axes
