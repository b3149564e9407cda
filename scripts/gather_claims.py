"""Write docs/claims.md from the verdict tables that are saved in the notebooks."""

import html
import re
from collections import Counter
from pathlib import Path

import nbformat

from helpers.verdicts import MIME_TYPE, cells
from scripts import CHECKOUT

INTRODUCTION = """\
# The papers' claims

Claims A are from Chandhu and Gadila, *Comparative Analysis of Neural Networks and Traditional
Numerical Methods for Solving Differential Equations and Eigenvalue Problems*. Claims B are from
Bazzi, Ismail and Zohdy, *Comparative Performance of Several Recent Supervised Learning Algorithms*.

Each notebook computes its verdicts from its own run. A claim **holds** if it passes every check of
its criterion (✓), **partly holds** if it passes some, and **does not hold** if it fails all (✗).
It is **impossible** if no run could meet it. A criterion tests what the paper says, and no more.
Where other settings leave a check open (?), the claim is **not tested** or **needs more seeds**.
`make notebooks` generates this page.
"""


def saved_rows(folder: Path) -> list[dict]:
    """Every claim in the notebooks of `folder`, in order of id, with its notebook's name."""
    rows = {}
    for path in sorted(folder.glob("*.ipynb")):
        for cell in nbformat.read(path, as_version=4).cells:
            for output in cell.get("outputs", []):
                for row in output.get("data", {}).get(MIME_TYPE, {}).get("rows", []):
                    first = rows.get(row["id"], {}).get("notebook", path.name)
                    if first != path.name:
                        raise ValueError(f"{row['id']} is judged in both {first} and {path.name}")
                    rows[row["id"]] = {**row, "notebook": path.name}
    return [rows[id] for id in sorted(rows, key=lambda id: (id[0], len(id), id))]


def page(rows: list[dict]) -> str:
    """The tally, then the rows, as Markdown."""
    counts = Counter(row["verdict"] for row in rows)
    lines = [INTRODUCTION, "## Tally\n", "| Verdict | Count | Claims |", "|---|---|---|"]
    for verdict in dict.fromkeys(["holds", "partly holds", "does not hold", "impossible", *counts]):
        ids = ", ".join(row["id"] for row in rows if row["verdict"] == verdict)
        lines.append(f"| {verdict} | {counts[verdict]} | {ids} |")
    lines.append("\n## Evidence\n")
    lines += [
        "| Id | The paper says | We find | Criterion | Verdict | Notebook |",
        "|---" * 6 + "|",
    ]
    for row in rows:
        texts = map(escape, cells(row))
        link = f"[{row['notebook'].split('_')[0]}](../notebooks/{row['notebook']})"
        lines.append(f"| {' | '.join([*texts, link])} |")
    return "\n".join(lines) + "\n"


def escape(text: str) -> str:
    """Make text appear as typed in a cell of a Markdown table."""
    text = re.sub(r"([\\`*_\[\]|~])", r"\\\1", html.escape(text, quote=False))
    return text.replace("$", "<span>&#36;</span>").replace("\n", "<br>")


if __name__ == "__main__":
    target = CHECKOUT / "docs" / "claims.md"
    target.parent.mkdir(exist_ok=True)
    target.write_text(page(saved_rows(CHECKOUT / "notebooks")), encoding="utf-8", newline="\n")
