import re
from datetime import date

import numpy as np
import pandas as pd
import pytest

from helpers.tables.cells import kind_of, read


def cells(values):
    column = pd.Series(values, name="size")
    return read(column, kind_of(column)).tolist()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1.5", " 2 ", "\N{MINUS SIGN}3", "1E2", "３"], [1.5, 2, -3, 100, 3]),
        (["1", "?", "-", "N/A ", "#DIV/0!", "none", None], [1, *[np.nan] * 6]),
        (pd.array([1, None], "Int64"), [1, np.nan]),
        (["1970-01-03", "1970-01-01T12:00:00", "1970-01-02 01:00+01:00"], [2, 0.5, 1]),
        (pd.to_datetime(["1970-01-03", None]), [2, np.nan]),
        (["9999-12-31", "0001-01-01"], [2932896, -719162]),
        ([date(1970, 2, 1)], [31]),
        (pd.to_timedelta([36], "h"), [1.5]),
    ],
)
def test_numbers_and_dates_are_read(values, expected):
    np.testing.assert_array_equal(cells(values), expected)


def test_spellings_of_a_label_are_one_label():
    spellings = ["Café noir", " CAFÉ  NOIR ", "cafe\u0301\xa0noir.", "\ufeffcafé noir"]
    assert cells(spellings) == ["café noir"] * 4


@pytest.mark.parametrize(
    "values",
    [["+", "-"], ["none", "some"], ["1st", "2nd"], ["10-19", "20-29"], ["a1", "b2"]]
    + [pd.Categorical(["Aa", "AA", "3+"])],
)
def test_labels_that_resemble_something_else_stay_labels(values):
    assert cells(values) == list(values)


@pytest.mark.parametrize(
    ("cell", "fix"),
    [
        ("1,5", "decimal=','"),
        ("1,234.5", "thousands=','"),
        ("1.234.567", "thousands=','"),
        ("1 234", "thousands=','"),
        ("12 kg", "unit"),
        ("$12", "unit"),
        ("12%", "unit"),
        ("(12)", "plain numbers"),
        ("<5", "plain numbers"),
        (np.inf, "na_values"),
        ("01/02/2024", "to_datetime"),
        ("3 Jan 2024", "to_datetime"),
        ("January 3, 2024", "to_datetime"),
        ("2024-13-45", "to_datetime"),
    ],
)
def test_a_cell_in_doubt_is_named_with_its_fix(cell, fix):
    with pytest.raises(ValueError, match=f"'size'.*row 1 has {re.escape(repr(cell))}.*{fix}"):
        cells([None, cell, cell])


def test_one_word_does_not_turn_numbers_into_labels():
    with pytest.raises(ValueError, match="row 2 has 'broken'.*na_values"):
        cells(["1", "2", "broken"])
