"""The table and the plot of error against time, from saved results."""

import os
import platform
import re
from collections import defaultdict
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_info

PACKAGES = ["numpy", "scipy", "sympy", "scikit-learn", "deepxde", "torch", "jax", "optax"]
MOST_LOAD, LEAST_LOAD = 1.1, 0.8


def machine() -> str:
    """Describe the hardware and the versions."""
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    processor = names[0] if names else platform.processor() or platform.machine()
    versions = ", ".join(f"{package} {version(package)}" for package in PACKAGES)
    system = f"{platform.system()}, Python {platform.python_version()}"
    import_module("numpy")  # loads the BLAS
    blas = {f"{p['internal_api']} {p.get('architecture', '')}".strip() for p in threadpool_info()}
    return f"{processor}, {os.cpu_count()} cores, {system}, {', '.join(sorted(blas))}, {versions}"


def table(results: dict) -> str:
    """Return every row in Markdown, followed by how the cases were run."""
    rows = [row for result in results.values() for row in result["rows"]]
    cells = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    lines, setups = [f"| {' | '.join(line)} |" for line in cells], defaultdict(list)
    for case, result in results.items():
        setups[f"Medians over {result['seeds']} seed(s) on {result['machine']}"].append(case)
    lines += ["", *(f"{setup} ({', '.join(cases)}).\n" for setup, cases in setups.items())]
    for case, result in results.items():
        low, high = min(result["loads"], default=1), max(result["loads"], default=1)
        line = f"- {case}: took {result['seconds']:.0f} s."
        line += f" CPU time was {low:.2f} to {high:.2f} of wall time." * bool(result["loads"])
        line += " **More than one thread ran.**" * (high > MOST_LOAD)
        line += " **The machine was busy.**" * (low < LEAST_LOAD)
        lines.append(line + " DeepXDE's times are from an earlier run." * result["reused"])
    return "\n".join(lines)


def draw(results: dict, path: Path) -> None:
    """Draw a panel for each equation."""
    from helpers import plots

    plots.use_style()
    caption = (
        "True error against time on one thread. Each of our points is a whole call of solve at one"
        " tolerance (median over seeds), and each classical point a whole run on one grid."
        " DeepXDE's lines follow its training, one for each seed."
    )
    titles = [result["title"] for result in results.values()]
    axes = plots.panels(
        len(results), caption, titles, size=(4, 4.2), sharey=True, xscale="log", yscale="log"
    )
    colors = plots.COLORS | {"DeepXDE, tuned": plots.RED, "DeepXDE, documented": plots.ORANGE}
    colors |= {"DeepXDE, penalised": plots.PINK}
    colors |= {"Finite differences": plots.SKY, "Forward Euler, dt = dx²/6": plots.GREEN}
    for ax, result in zip(axes, results.values(), strict=True):
        for name, traces in result["curves"].items():
            style = "-" if name.startswith("DeepXDE") else "o" if name == "Network" else ".:"
            for i, trace in enumerate(traces):
                label = None if i else "Ours" if name == "Network" else name
                ax.plot(*zip(*trace, strict=True), style, color=colors[name], label=label)
        ax.set_xlabel("Seconds")
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=2, frameon=False)
    for ax in axes[::3]:
        ax.set_ylabel("Relative L2 error")
    axes[0].figure.savefig(path, dpi=110)
