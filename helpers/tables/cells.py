"""What a column's cells mean: numbers, dates or labels. A cell that is in doubt is an error."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

MISSING = r"|\?+|n/?a|nan|null|missing|#(n/a|div/0!|value!|ref!|num!|name\?)"
NO_NUMBER = r"[-–—.]+|none|unknown|n\.a\.?"  # these can be labels, but not among numbers
NUMBER_LIKE = (
    r"['(<>~=+\-$€£¥ ]*[.,]?\d[\d.,'’ ]*(e[+-]?\d+)?(?!(st|nd|rd|th)$)( ?[^\d\s]{1,10}[23]?)?"
)
ISO_DATE = r"\d{4}[-/]\d\d(?:[-/]\d\d(?:[t ].*)?)?"
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zé]*\.?"
IN_WORDS = rf"(\w+,? )?(\d+\.?[ -]{MONTH}[ -]|{MONTH} \d+,? )\d\d"
DATE_LIKE = rf"(\d+[-/.]\d+[-/.]\d+|\d+:\d\d|{IN_WORDS})([\d :].*)?"
EPOCH = pd.Timestamp("1970-01-01", tz="UTC")
INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\u200b\u200e\u200f\ufeff]")


def spelling(cell: Any) -> str:
    """Return a cell as text, without stray spaces or invisible characters."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return " ".join(INVISIBLE.sub("", unicodedata.normalize("NFKC", str(cell))).split())


def key(cell: Any) -> str:
    """Return what all spellings of a name or label share."""
    return re.sub(r"(?<=\w\w)\.$", "", spelling(cell).casefold()).replace("\N{MINUS SIGN}", "-")


def without_arrow(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with pandas' usual dtypes in place of Arrow's."""
    frame = frame.copy(deep=False)
    for position, (_, column) in enumerate(frame.items()):
        if isinstance(column.dtype, pd.ArrowDtype):
            frame.isetitem(position, column.array.__arrow_array__().to_pandas().array)
    return frame


def labels(column: pd.Series) -> pd.Series:
    """Return each cell's `key`, or NaN if it is missing. A category dtype is taken as it is."""
    cells = column.astype(object)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return cells.map(str, na_action="ignore").astype(object)
    codes, distinct = pd.factorize(cells.map(str, na_action="ignore"))
    keys = [np.nan if re.fullmatch(MISSING, k) else k for k in map(key, distinct)]
    return pd.Series(np.array([*keys, np.nan], dtype=object)[codes], column.index, dtype=object)


def kind_of(column: pd.Series) -> str:
    """Return "number", "date" or "label", by what most of the cells look like."""
    if types.is_bool_dtype(column) or isinstance(column.dtype, pd.CategoricalDtype):
        return "label"
    if types.is_numeric_dtype(column) or types.is_timedelta64_dtype(column):
        return "number"
    cells = labels(column).dropna()
    cells = cells[~_matches(cells, NO_NUMBER)]
    if _matches(cells, f"{ISO_DATE}|{DATE_LIKE}").sum() > len(cells) / 2 and not all(
        _matches(cells, r"\d{1,3}(\.\d{3})+")  # points between thousands
    ):
        return "date"
    return "number" if _matches(cells, NUMBER_LIKE).sum() >= len(cells) / 2 > 0 else "label"


def read(column: pd.Series, kind: str) -> pd.Series:
    """Return the cells as `labels`, as floats, or, for dates, as days since 1970."""
    if kind == "label":
        return labels(column)
    if types.is_complex_dtype(column):
        raise ValueError(f"Column {column.name!r} is complex, and only real numbers are supported.")
    if types.is_timedelta64_dtype(column):
        return column / pd.Timedelta(days=1)
    if types.is_numeric_dtype(column):
        cells = values = column.astype(float)
    else:
        cells = labels(column)
        cells = cells.mask(_matches(cells, NO_NUMBER))
        if kind == "date":
            iso = cells.where(_matches(cells, ISO_DATE)).map(str.upper, na_action="ignore")
            dates = pd.to_datetime(iso, format="ISO8601", utc=True, errors="coerce")
            # Counted in nanoseconds, dates would end in 2262.
            values = (dates.dt.as_unit("us") - EPOCH) / np.timedelta64(1, "D")
        else:
            values = pd.to_numeric(cells, errors="coerce").astype(float)
    if (unread := cells.notna() & ~np.isfinite(values)).any():
        row, cell = next(iter(column[unread].items()))
        raise ValueError(
            f"Column {column.name!r} holds {kind}s, but row {row!r} has {cell!r}. "
            f"{_advice(key(cell), kind, column.name)} If the cells are labels, convert the column "
            'with .astype("category"). Or drop it.'
        )
    return values


def some(items: list[Any]) -> str:
    """Return the first few items, for a message."""
    return ", ".join(map(repr, items[:6])) + ", ..." * (len(items) > 6)


def some_rows(index: pd.Index) -> str:
    """Return the number of rows and the first few of their names, for a message."""
    return f"{len(index):,} row{'s' * (len(index) > 1)} (index {some(index.tolist())})"


def _advice(cell: str, kind: str, name: Any) -> str:
    if kind == "date":
        return f"Give its format, as in pandas.to_datetime(frame[{name!r}], format='%d/%m/%Y')."
    if re.fullmatch(r"[+-]?[\d.,'’ ]*\d(e[+-]?\d+)?", cell):
        return (
            "For a decimal comma pass decimal=',' to read_csv, and for a thousands separator pass "
            "thousands=',' (or the sign that is used)."
        )
    if re.search(r"\d", cell):
        return "Write plain numbers such as -1.5: remove a unit with .str.replace('kg', '')."
    return "Correct it, or list it in read_csv's na_values if it marks a missing value."


def _matches(cells: pd.Series, pattern: str) -> pd.Series:
    return cells.isin([cell for cell in cells.dropna().unique() if re.fullmatch(pattern, cell)])
