"""Judge a paper's claims: values with their spread, paired intervals, and a table of verdicts."""

import html
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from .checks import check_number

MIME_TYPE = "application/vnd.neural-numerics.verdicts+json"


class Undecided(Enum):
    """The outcome of a check that the settings leave open. It counts for neither side."""

    NOT_TESTED = "not tested"
    MORE_SEEDS = "needs more seeds"

    def __bool__(self) -> bool:
        raise TypeError(f"'{self.value}' is neither true nor false: combine it by every or some.")


NOT_TESTED, MORE_SEEDS = Undecided.NOT_TESTED, Undecided.MORE_SEEDS
Outcome = bool | np.bool_ | Undecided


def every(outcomes: Iterable[Outcome]) -> Outcome:
    """Like `all`, but undecided if an open outcome could change it, or if there are none."""
    return _combined(list(outcomes), decisive=False)


def some(outcomes: Iterable[Outcome]) -> Outcome:
    """Like `any`, but undecided if an open outcome could change it, or if there are none."""
    return _combined(list(outcomes), decisive=True)


def _combined(outcomes: list[Outcome], decisive: bool) -> Outcome:
    if not outcomes:
        return NOT_TESTED
    if decisive in outcomes:
        return decisive
    return next((item for item in outcomes if isinstance(item, Undecided)), not decisive)


def spread(values: ArrayLike, fmt: str = ".3g") -> str:
    """The text "median (lowest to highest)". NaN, as from a diverged run, is counted apart."""
    runs = np.asarray(values, dtype=float).ravel()
    kept = runs[~np.isnan(runs)]
    missing = f"no value in {runs.size - kept.size} of {runs.size} runs"
    if not kept.size:
        return missing
    note = f"; {missing}" if kept.size < runs.size else ""
    return f"{np.median(kept):{fmt}} ({kept.min():{fmt}} to {kept.max():{fmt}}{note})"


@dataclass(frozen=True)
class Difference:
    """A mean difference with its 95% interval. Formats as a number does: ``f"{gap:.1%}"``."""

    mean: float
    low: float
    high: float
    pairs: int
    left_out: int

    def below(self, limit: float = 0.0, margin: float = 0.0) -> Outcome:
        """Whether the difference is below `limit`, or `MORE_SEEDS` if the interval cannot tell.

        An interval that reaches less than `margin` below the limit counts as not below it.
        """
        if self.high < limit:
            return True
        return False if self.low >= limit - margin else MORE_SEEDS

    def above(self, limit: float = 0.0, margin: float = 0.0) -> Outcome:
        """Whether the difference is above `limit`, in the way of `below`."""
        if self.low > limit:
            return True
        return False if self.high <= limit + margin else MORE_SEEDS

    def __format__(self, fmt: str) -> str:
        mean, low, high = (format(v, fmt or "+.2g") for v in (self.mean, self.low, self.high))
        if self.pairs < 2:
            return f"undecided: {self.pairs} of {self.pairs + self.left_out} pairs are finite"
        note = f"; {self.left_out} of {self.pairs + self.left_out} pairs not finite"
        return f"{mean} (95% interval {low} to {high}{note if self.left_out else ''})"

    def __repr__(self) -> str:
        return format(self)


def paired_difference(a: ArrayLike, b: ArrayLike, test_size: float = 0.0) -> Difference:
    """The mean of ``a - b`` over pairs that share a seed or split, with Student's 95% interval.

    `a` is clearly lower if ``.high < 0``, and clearly higher if ``.low > 0``. Pairs that are not
    finite are left out and counted. With fewer than two left, both of those tests are false.

    Parameters
    ----------
    test_size : float
        For overlapping splits of one data set, the share of rows that each holds out. It widens
        the interval by Nadeau and Bengio's correction. Leave it at 0 for independent runs.
    """
    a, b = np.asarray(a, dtype=float), np.asarray(b, dtype=float)
    if a.ndim != 1 or a.shape != b.shape:
        raise ValueError(f"a and b need one value per pair, but have shapes {a.shape}, {b.shape}")
    check_number("test_size", test_size, high=1, strict=False)
    finite = np.isfinite(a) & np.isfinite(b)
    gaps = a[finite] - b[finite]
    n = gaps.size
    mean, half = float(gaps.mean()) if n else np.nan, np.nan
    if n > 1:
        variance = gaps.var(ddof=1) * (1 / n + test_size / (1 - test_size))
        half = float(stdtrit(n - 1, 0.975) * np.sqrt(variance))
    return Difference(mean, mean - half, mean + half, n, a.size - n)


class Verdicts:
    """One row per claim. Display it for the evidence, and print `summary()` for the verdicts."""

    def __init__(self) -> None:
        self.rows: dict[str, dict[str, Any]] = {}

    def add(
        self, id: str, paper: str, ours: str, checks: Mapping[str, Any], impossible: Any = False
    ) -> None:
        """Record claim `id`, in place of any earlier row for it.

        `paper` is the statement, `ours` is our value with its spread, and `checks` maps each part
        of the criterion, in words, to its outcome. The claim holds if all are true, partly holds
        if some are, and does not hold if none is. Where an `Undecided` outcome could change that,
        the verdict says so. `impossible` says that no run could meet the claim.
        """
        if not checks:
            raise ValueError(f"checks is empty: claim {id} needs a criterion")
        for name, outcome in [*checks.items(), ("impossible", impossible)]:
            if not isinstance(outcome, Outcome):
                raise TypeError(f"{name!r} of claim {id} must be True or False, not {outcome!r}")
        outcomes = [o.value if isinstance(o, Undecided) else bool(o) for o in checks.values()]
        self.rows[id] = {
            "id": id,
            "paper": str(paper),
            "ours": str(ours),
            "checks": [list(check) for check in zip(checks, outcomes, strict=True)],
            "verdict": "impossible" if impossible else _verdict(outcomes),
        }

    def summary(self) -> str:
        """Each claim's id and verdict, one to a line, with no number that rounding could change."""
        return "\n".join(f"{id}: {row['verdict']}" for id, row in self.rows.items())

    __repr__ = summary

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        lines = [_line("th", ["Claim", "The paper says", "We find", "Criterion", "Verdict"])]
        lines += [_line("td", cells(row)) for row in self.rows.values()]
        table = f'<table style="table-layout:fixed;width:100%">{"".join(lines)}</table>'
        return {"text/html": table, MIME_TYPE: {"rows": list(self.rows.values())}}


def _verdict(outcomes: list[bool | str]) -> str:
    if True in outcomes and False in outcomes:
        return "partly holds"
    for outcome in outcomes:
        if isinstance(outcome, str):
            return outcome
    return "holds" if all(outcomes) else "does not hold"


def _marked(name: str, outcome: bool | str) -> str:
    if isinstance(outcome, str):
        return f"? {name} ({outcome})"
    return f"{'✓' if outcome else '✗'} {name}"


def cells(row: dict[str, Any]) -> list[str]:
    """A claim's id, statement, our value, marked checks and verdict, as plain text."""
    checks = "\n".join(_marked(name, outcome) for name, outcome in row["checks"])
    return [row["id"], row["paper"], row["ours"], checks, row["verdict"]]


def _line(tag: str, texts: list[str]) -> str:
    """A table row. Each dollar sign gets an element of its own, so MathJax cannot pair them."""
    line = ""
    for text, width in zip(texts, (7, 22, 31, 29, 11), strict=True):
        safe = html.escape(text).replace("$", "<span>$</span>").replace("\n", "<br>")
        style = f"text-align:left;vertical-align:top;white-space:normal;width:{width}%"
        line += f'<{tag} style="{style}">{safe}</{tag}>'
    return f"<tr>{line}</tr>"
