"""From a table as pandas read it to features and a target, with a note of every decision."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from helpers.checks import check_choice
from helpers.tables.cells import (
    key,
    kind_of,
    labels,
    read,
    some,
    some_rows,
    spelling,
    without_arrow,
)
from helpers.tables.encoding import MAX_LEVELS, make_transformer, read_columns

MIN_CLASS = 3  # a row each to train, to tune and to score
FEW = 10  # so many values can be classes, and so many rows can show a pattern by chance


class Table(NamedTuple):
    """What `prepare` returns. The unfitted `transformer` turns `X`, or new rows, into numbers."""

    X: pd.DataFrame
    y: pd.Series
    task: str
    transformer: Pipeline
    notes: list[str]


def prepare(
    frame: pd.DataFrame, target: Any, task: str | None = None, keep: Collection[Any] = ()
) -> Table:
    """Choose the rows and columns to learn from, and refuse a table that was misread.

    Parameters
    ----------
    target : column name
    task : {"classification", "regression"}, optional
        By default text, two values, or up to ten whole numbers that repeat are classes.
    keep : list of column names
        Columns to use even though they look like identifiers or recodings of the target.
    """
    check_choice("task", task, ["classification", "regression", None])
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"frame must be a pandas DataFrame, not a {type(frame).__name__}.")
    frame = without_arrow(frame)
    target = _check_layout(frame, target)
    for name in (keep := [keep] if isinstance(keep, str) else list(keep)):
        check_choice("Each name in keep", name, frame.columns)
    notes: list[str] = []
    frame = _data_rows(frame, target, notes)
    y, task = _target(frame[target], task, notes)
    used = y.notna().to_numpy()
    frame, y = frame[used], y[used]
    y = y.infer_objects().rename(target)
    if y.nunique() < 2:
        wanted = f"two classes of {MIN_CLASS} rows" if task == "classification" else "two values"
        raise ValueError(f"The target {target!r} needs at least {wanted}. {' '.join(notes)}")
    kinds = {}
    alone = frame.shape[1] == 2  # a lone column is meant to predict the target, however well
    for name in frame.columns.drop(target):
        kind = kind_of(frame[name])
        reason = None if name in keep else _identifier(frame[name], kind)
        values = None if reason else read(frame[name], kind)
        if values is not None and values.nunique(dropna=kind != "label") < 2:
            reason = "it is constant" if values.notna().any() else "it is empty"
        elif values is not None and not (alone or name in keep) and _recodes(values, y):
            reason = "it repeats the target in some form. Name it in keep to use it"
        if reason:
            notes.append(f"Left out column {name!r}: {reason}.")
        else:
            kinds[name] = kind
            notes += [f"Column {name!r}: {note}." for note in _remarks(frame[name], values, kind)]
    if not kinds:
        raise ValueError(f"No column is left to predict {target!r} from. {' '.join(notes)}")
    _note_repeats(read_columns(frame, kinds), y, notes)
    return Table(frame[list(kinds)], y, task, make_transformer(kinds), notes)


def _check_layout(frame: pd.DataFrame, target: Any) -> Any:
    """Return the target's column name, or say how ``read_csv`` misread the file."""
    if frame.empty:
        raise ValueError(f"frame is empty: its shape is {frame.shape}.")
    if frame.columns.nlevels > 1:
        raise ValueError("frame has several header rows: give each column a single name.")
    names, wanted = list(frame.columns), key(target)
    found = [n for n in names if key(n) == wanted]
    found = [n for n in found if n == target] or found
    twins = [n for n in names if f"{target}.1" == n and f"{target}.2" not in names and found]
    if twins := [*frame.columns[frame.columns.map(str).duplicated()], *found[1:], *twins]:
        raise ValueError(f"Columns share a name, {twins[0]!r}: rename or drop one of them.")
    top = frame.head(30).reset_index(allow_duplicates=True).astype(str).to_numpy().tolist()
    lines = [[key(cell) for cell in line] for line in [names, *top]]
    for number, line in enumerate(lines if not found else []):
        fixes = [f"header={number}"] if number else []
        if wanted in line and number:
            raise ValueError(f"A title lies above the header: pass {fixes[0]} to read_csv.")
        for sign in ";\t|, ":
            cells = [names, *top][number]
            fields = [key(part).strip('"') for cell in cells for part in str(cell).split(sign)]
            if (wanted in fields and sign != " ") or (len(names) == 1 and len(fields) > 2 > number):
                if wanted not in fields and any(wanted in " ".join(x) for x in lines[1:]):
                    continue
                fixes.insert(0, r"sep=r'\s+'" if sign == " " else f"sep={sign!r}")
                raise ValueError(
                    f"The file's separator is {sign!r}: pass {', '.join(fixes)} to read_csv."
                )
    values = [n for n in names if isinstance(n, str) and _is_value(n, frame[n])]
    numbered = values[:2] == ["0", "1"] and values == [str(i) for i in range(len(values))]
    if len(values) > len(names) / 2 and not numbered and set(found) <= set(values):
        raise ValueError(
            f"The column names look like data ({some(names)}). If the file has no header, pass "
            "names=[...] to read_csv. Otherwise give the target a name in words."
        )
    if not found:
        nearest = get_close_matches(wanted, lines[0], cutoff=0)
        raise ValueError(
            f"The target {target!r} is not a column. The nearest names are "
            f"{some([names[lines[0].index(name)] for name in nearest])}."
        )
    if len(names) == 1:
        raise ValueError(f"frame has only one column, {target!r}, and nothing to predict it from.")
    if _is_shifted(frame):
        raise ValueError(
            f"The index looks like data ({some(frame.index[:2].tolist())}, ...), as when rows have "
            "more fields than the header and every column is shifted. Pass index_col=False to "
            "read_csv. If the columns are right, call frame.reset_index(drop=True)."
        )
    return found[0]


def _is_shifted(frame: pd.DataFrame) -> bool:
    """Say whether ``read_csv`` may have made an index of the fields that the header lacks."""
    index, inner = frame.index, frame.index.get_level_values(-1)
    numbered = inner[:3].tolist() == [0, 1, 2] or index.is_unique and 0 in index.tolist()
    if any(name is not None for name in index.names) or numbered and inner.dtype.kind == "i":
        return False
    resampled = inner.dtype.kind in "iM" and not 1 < inner.nunique() <= FEW
    names_rows = resampled or index.is_unique and inner.dtype.kind != "f"
    trailing = frame.iloc[:, -1].isna().mean() > 0.5 and not _unnamed(frame.columns[-1])
    return index.nlevels > 1 or not names_rows or trailing


def _is_value(name: str, column: pd.Series) -> bool:
    return bool(re.fullmatch(r"[+-]?[\d.]*\d(e[+-]?\d+)?", key(name))) or (
        column.head(1000).isin([name]).mean() > 0.1
    )


def _unnamed(name: Any) -> bool:
    return str(name).startswith("Unnamed: ")


def _data_rows(frame: pd.DataFrame, target: Any, notes: list[str]) -> pd.DataFrame:
    """Leave out empty rows, repeated headers, totals and rows that lack the target."""
    numeric = frame.select_dtypes("number", exclude=["timedelta", "complex"]).astype(float)
    text = {n: labels(frame[n]).to_numpy() for n in frame.columns.drop(numeric.columns)}
    words = pd.DataFrame(text, index=frame.index, dtype=object)
    filled = (words.notna().sum(axis=1) + numeric.notna().sum(axis=1)).to_numpy()
    labelled = (words if target in words else numeric)[target].notna().to_numpy()
    header = (words == [key(name) for name in words]).sum(axis=1).to_numpy() > frame.shape[1] / 2
    total = words.isin(["subtotal", "sub-total", "grand total"]).any(axis=1).to_numpy(copy=True)
    last = np.flatnonzero(filled)[-3:]
    summary = words.isin(["total", "totals", "total:", "sum", "mean", "average"])
    for name in summary:  # such a word is a label if it also turns up higher in the column
        if (
            summary[name].sum()
            == summary[name].iloc[last].sum()
            == words[name][summary[name]].nunique()
        ):
            total |= summary[name].to_numpy()
    if len(last) and len(frame) > FEW:
        end, sums = numeric.iloc[last[-1]], numeric.iloc[: last[-1]].sum()
        usable = end.notna() & ((numeric != 0) & numeric.notna()).sum().gt(5) & (sums > 1)
        total[last[-1]] |= np.isclose(end, sums, rtol=1e-4)[usable].sum() > usable.sum() / 2
    kept = np.ones(len(frame), dtype=bool)
    for reason, rows in {
        "empty": filled == 0,
        "a repeat of the header": header,
        "a total": total,
        f"no value for {target!r}": ~labelled,
        f"nothing but {target!r}": filled == 1,
    }.items():
        if (rows := rows & kept).any():
            notes.append(f"Left out {some_rows(frame.index[rows])}: {reason}.")
        kept &= ~rows
    return frame[kept]


def _target(column: pd.Series, task: str | None, notes: list[str]) -> tuple[pd.Series, str]:
    """Return the target, with NaN in the rows to leave out, and the task."""
    kind, name = kind_of(column), column.name
    if kind == "date":
        raise ValueError(f"The target {name!r} holds dates: convert them to numbers.")
    y = read(column, "number" if task == "regression" else kind)
    whole = y.dtype == float and (y.dropna() % 1 == 0).all()
    if task is None:
        few = y.nunique() == 2 or whole and y.nunique() <= min(FEW, len(y) / 5)
        task = "classification" if kind == "label" or few else "regression"
        if kind == "number" and few and y.nunique() > 2:
            notes.append(f"Took the numbers in {name!r} as classes. See task='regression'.")
    if y.isna().any():
        notes.append(f"Left out {some_rows(y.index[y.isna()])}: no value for {name!r}.")
    remarks = _remarks(column[y.notna()], y.dropna(), kind, feature=False)
    notes += [f"Target {name!r}: {note}." for note in remarks]
    if task == "regression":
        return y, task
    if kind == "label":  # each class goes by its commonest spelling
        cells = column.astype(object).map(lambda c: c if isinstance(c, int) else spelling(c))
        usual = cells.groupby(y.to_numpy()).agg(lambda group: group.value_counts().index[0])
        y = y.map(usual if usual.map(type).nunique() == 1 else usual.map(str)).astype(object)
    else:
        y = y.astype("Int64").astype(object) if whole else y.map(str, na_action="ignore")
    rare = y.map(y.value_counts()) < MIN_CLASS
    if rare.sum() > len(y) / 2:
        raise ValueError(
            f"Most values of the target {name!r} have fewer than {MIN_CLASS} rows, so they are no "
            f"classes to learn: {some(y[rare].unique().tolist())}."
        )
    if rare.any():
        classes = some(y[rare].unique().tolist())
        notes.append(f"Left out {some_rows(y.index[rare])}: under {MIN_CLASS} rows of {classes}.")
    return y.mask(rare), task


def _identifier(column: pd.Series, kind: str) -> str | None:
    """Say why a column only names its rows, if it does."""
    cells, name = column.dropna(), re.sub(r"([a-z])I[dD]\b", r"\1 id", str(column.name))
    distinct = (labels(cells) if kind == "label" else cells).nunique()
    named = re.search(r"(^|[\W_])(id|uuid)($|[\W_])|^(index|unnamed: 0)$", key(name))
    if named and distinct > len(column) / 2:
        return "it looks like an identifier. Name it in keep to use it"
    if kind == "label" and distinct > max(FEW, len(cells) / 2):
        return "most of its texts differ, as names do. Name it in keep to use it"
    if kind == "number" and len(cells) > FEW and (read(cells, kind).diff().iloc[1:] == 1).all():
        return "it counts the rows. Name it in keep to use it"
    return None


def _recodes(values: pd.Series, y: pd.Series) -> bool:
    """Say whether a column is the target under other labels, or on another scale."""
    pairs = pd.DataFrame({"x": values.to_numpy(), "y": y.to_numpy()})
    for rows in (pairs, pairs.dropna()):  # an empty cell can be a label, or only a gap
        distinct, counts = rows.drop_duplicates(), rows.nunique(dropna=False)
        one_to_one = (counts == len(distinct)).all()
        if one_to_one and 1 < len(distinct) <= len(rows) / 2 and len(rows) > FEW:
            return True
    if (pairs.dtypes != "float64").any() or counts.min() <= FEW:
        return rows["x"].tolist() == rows["y"].tolist() and len(rows) > len(pairs) / 2
    if rows["y"].is_monotonic_increasing or rows["y"].is_monotonic_decreasing:
        return abs(rows["x"].corr(rows["y"])) > 0.9999  # any two trends share their order
    # On any other scale the rows keep their order, but for a few slips. Noise would mix them.
    correlation = rows["x"].corr(rows["y"], method="spearman")
    ordered = distinct.assign(y=np.sign(correlation) * distinct["y"]).sort_values(["x", "y"])
    return abs(correlation) > 0.9 and (ordered["y"].diff() < 0).sum() < counts.min() / 20


def _missing_codes(numbers: pd.Series) -> list[float]:
    """Return the values at either end that look like codes: they recur, far from all the rest."""
    counts, codes = numbers.value_counts(), []
    for ordered in (np.sort(counts.index), np.sort(counts.index)[::-1]):
        for size in range(min(3, len(ordered) - 2), 0, -1):
            end, rest = ordered[:size], ordered[size:]
            nearest = rest[: max(FEW, len(rest) // 20)]
            apart = abs(rest[0] - end[-1]) > 1.5 * np.ptp(nearest)  # doubled doses give 1.2
            negative = end.max() <= -1 and rest.min() >= 0 and len(rest) > 3
            nines = all(re.fullmatch(r"-?99+(\.9+)?", f"{value:.15g}") for value in end)
            if (apart or negative) and (nines or counts[end].min() > 1):
                codes += end.tolist()
                break
    return codes


def _remarks(column: pd.Series, values: Any, kind: str, feature: bool = True) -> list[str]:
    """Say what will be done to a column, and what in it deserves a second look."""
    notes, missing, known = [], values.isna(), values.dropna()
    if missing.any():
        marks = column[missing].dropna().unique().tolist()
        fill = "are a category of their own" if kind == "label" else "get the training median"
        notes.append(
            f"missing cells ({missing.sum()}){f', as {some(marks)},' * bool(marks)} {fill}"
        )
    if kind == "label":
        spellings = column[~missing].map(str).astype(object).groupby(known.to_numpy()).unique()
        notes += [f"took {some(list(s))} as one label" for s in spellings if len(s) > 1][:5]
        if feature and (once := ~known.duplicated(keep=False).to_numpy()).any():
            notes.append(f"labels in one row only: {some(column[~missing][once].tolist())}")
        if feature and known.nunique() > MAX_LEVELS:
            notes.append(f"all but the {MAX_LEVELS - 1} commonest labels count as one")
    elif kind == "date":
        notes.append("took the dates as a number of days")
    elif len(known):
        if codes := _missing_codes(known):
            cells, rows = ", ".join(f"{code:g}" for code in codes), known.isin(codes)
            notes.append(
                f"took {cells} as a number in {some_rows(known.index[rows])}, though it lies apart "
                "from the rest. If it marks a missing cell, pass it to read_csv in na_values"
            )
        whole = known % 1 == 0
        hundreds, third = known >= 100, known.round(2) != known
        thousands = known.between(1, 999).all() and (known.round(3) == known).all() and third.any()
        if thousands and hundreds.any() and whole[hundreds].all():
            notes.append(f"took {known[third].iloc[0]} as a fraction. If not, pass thousands='.'")
        if feature and whole.all() and known.min() > 1e4 and known.nunique() > 0.9 * len(known):
            notes.append("took it as a quantity. Drop it if it is an identifier")
    return notes


def _note_repeats(features: pd.DataFrame, y: pd.Series, notes: list[str]) -> None:
    groups = pd.util.hash_pandas_object(features, index=False).to_numpy()
    torn = (y.groupby(groups).transform("nunique") > 1).to_numpy()
    if torn.any():
        notes.append(f"Equal features but conflicting targets in {some_rows(y.index[torn])}.")
    if (repeats := pd.Series(groups).duplicated().to_numpy() & ~torn).any():
        notes.append(f"Kept {some_rows(y.index[repeats])}: repeats, which can flatter the scores.")
