"""From a table as pandas read it to features and a target, with a note of every decision."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from helpers.checks import check_choice
from helpers.tables.cells import key, kind_of, labels, read, spelling

MIN_CLASS = 3  # a row each to train, to tune and to score
MAX_LEVELS = 30
SENTINELS = [-9999, -999, -99, 999, 9999, 99999]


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
        Columns to use even though they look like identifiers or copies of the target.
    """
    check_choice("task", task, ["classification", "regression", None])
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
    kinds, answers = {}, pd.factorize(y)[0]
    for name in frame.columns.drop(target):
        kind = kind_of(frame[name])
        reason = None if name in keep else _identifier(frame[name], kind)
        values = None if reason else read(frame[name], kind)
        if values is not None and values.nunique(dropna=kind != "label") < 2:
            reason = "it is constant" if values.notna().any() else "it is empty"
        elif values is not None and name not in keep and _is_copy(values, y, answers):
            reason = "it repeats the target. Name it in keep to use it"
        if reason:
            notes.append(f"Left out column {name!r}: {reason}.")
        else:
            kinds[name] = kind
            notes += [f"Column {name!r}: {note}." for note in _remarks(frame[name], values, kind)]
    if not kinds:
        raise ValueError(f"No column is left to predict {target!r} from. {' '.join(notes)}")
    _note_repeats(_columns(frame, kinds), y, notes)
    numbers = SimpleImputer(strategy="median", keep_empty_features=True)
    levels = OneHotEncoder(handle_unknown="ignore", max_categories=MAX_LEVELS, sparse_output=False)
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (levels, make_column_selector(dtype_exclude="number")),
    )
    reader = FunctionTransformer(_columns, kw_args={"kinds": kinds})
    return Table(frame[list(kinds)], y, task, make_pipeline(reader, encoder), notes)


def _columns(frame: pd.DataFrame, kinds: dict[Any, str]) -> pd.DataFrame:
    if absent := [name for name in kinds if name not in getattr(frame, "columns", ())]:
        raise ValueError(f"X must be a DataFrame with the columns {_some(absent)}.")
    columns = [read(frame[name], kind).reset_index(drop=True) for name, kind in kinds.items()]
    return pd.concat(columns, axis=1, keys=[f"x{i}" for i in range(len(kinds))])


def _check_layout(frame: pd.DataFrame, target: Any) -> Any:
    """Return the target's column name, or say how ``read_csv`` misread the file."""
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"frame must be a pandas DataFrame, not a {type(frame).__name__}.")
    if frame.empty:
        raise ValueError(f"frame is empty: its shape is {frame.shape}.")
    if frame.columns.nlevels > 1:
        raise ValueError("frame has several header rows: give each column a single name.")
    names, wanted = list(frame.columns), key(target)
    found = [n for n in names if key(n) == wanted]
    found = [n for n in found if n == target] or found
    twins = [n for n in names if f"{target}.1" == n and f"{target}.2" not in names and found]
    if twins := [*frame.columns[frame.columns.duplicated()], *found[1:], *twins]:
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
            f"The column names look like data ({_some(names)}). If the file has no header, pass "
            "names=[...] to read_csv. Otherwise give the target a name in words."
        )
    if not found:
        nearest = get_close_matches(wanted, lines[0], cutoff=0)
        raise ValueError(
            f"The target {target!r} is not a column. The nearest names are "
            f"{_some([names[lines[0].index(name)] for name in nearest])}."
        )
    if len(names) == 1:
        raise ValueError(f"frame has only one column, {target!r}, and nothing to predict it from.")
    plain = frame.index.names != [None] * frame.index.nlevels or frame.index[0] == 0
    if not plain and frame.iloc[1:, -1].isna().all() and not _unnamed(names[-1]):
        raise ValueError(
            f"Column {names[-1]!r} is empty and the index looks like data, as when rows have more "
            "fields than the header. Pass index_col=False to read_csv, or drop that column."
        )
    return found[0]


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
    if len(last) and len(frame) > 10:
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
            notes.append(f"Left out {_rows(frame.index[rows])}: {reason}.")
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
        few = y.nunique() == 2 or whole and y.nunique() <= min(10, len(y) / 5)
        task = "classification" if kind == "label" or few else "regression"
        if kind == "number" and few and y.nunique() > 2:
            notes.append(f"Took the numbers in {name!r} as classes. See task='regression'.")
    if y.isna().any():
        notes.append(f"Left out {_rows(y.index[y.isna()])}: no value for {name!r}.")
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
            f"classes to learn: {_some(y[rare].unique().tolist())}."
        )
    if rare.any():
        classes = _some(y[rare].unique().tolist())
        notes.append(f"Left out {_rows(y.index[rare])}: under {MIN_CLASS} rows of {classes}.")
    return y.mask(rare), task


def _identifier(column: pd.Series, kind: str) -> str | None:
    """Say why a column only names its rows, if it does."""
    cells, name = column.dropna(), re.sub(r"([a-z])I[dD]\b", r"\1 id", str(column.name))
    distinct = (labels(cells) if kind == "label" else cells).nunique()
    named = re.search(r"(^|[\W_])(id|uuid)($|[\W_])|^(index|unnamed: 0)$", key(name))
    if named and distinct > len(column) / 2:
        return "it looks like an identifier. Name it in keep to use it"
    if kind == "label" and distinct > max(10, len(cells) / 2):
        return "most of its texts differ, as names do. Name it in keep to use it"
    if kind == "number" and len(cells) > 10 and (read(cells, kind).diff().iloc[1:] == 1).all():
        return "it counts the rows. Name it in keep to use it"
    return None


def _is_copy(values: pd.Series, y: pd.Series, answers: Any) -> bool:
    return np.array_equal(values.to_numpy(), y.to_numpy()) or (
        np.array_equal(pd.factorize(values)[0], answers) and values.equals(labels(y))
    )


def _remarks(column: pd.Series, values: Any, kind: str, feature: bool = True) -> list[str]:
    """Say what will be done to a column, and what in it deserves a second look."""
    notes, missing, known = [], values.isna(), values.dropna()
    if missing.any():
        marks = column[missing].dropna().unique().tolist()
        fill = "are a category of their own" if kind == "label" else "get the training median"
        notes.append(
            f"missing cells ({missing.sum()}){f', as {_some(marks)},' * bool(marks)} {fill}"
        )
    if kind == "label":
        spellings = column[~missing].map(str).astype(object).groupby(known.to_numpy()).unique()
        notes += [f"took {_some(list(s))} as one label" for s in spellings if len(s) > 1][:5]
        if feature and (once := ~known.duplicated(keep=False).to_numpy()).any():
            notes.append(f"labels in one row only: {_some(column[~missing][once].tolist())}")
        if feature and known.nunique() > MAX_LEVELS:
            notes.append(f"all but the {MAX_LEVELS - 1} commonest labels count as one")
    elif kind == "date":
        notes.append("took the dates as a number of days")
    elif len(known):
        marked, whole = known.isin(SENTINELS), known % 1 == 0
        if marked.any() and known[marked].abs().min() > 2 * known[~marked].abs().max():
            mark = known[marked].iloc[0]
            notes.append(f"took {mark:g} as a number. If it marks a missing cell, pass na_values")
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
        notes.append(f"Equal features but conflicting targets in {_rows(y.index[torn])}.")
    if (repeats := pd.Series(groups).duplicated().to_numpy() & ~torn).any():
        notes.append(f"Kept {_rows(y.index[repeats])}: repeats, which can flatter the scores.")


def _rows(index: pd.Index) -> str:
    return f"{len(index):,} row{'s' * (len(index) > 1)} (index {_some(index.tolist())})"


def _some(items: list[Any]) -> str:
    return ", ".join(map(repr, items[:6])) + ", ..." * (len(items) > 6)
