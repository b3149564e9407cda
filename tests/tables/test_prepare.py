import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from helpers import load_fertility, prepare

RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "site": RNG.choice(["north", "south"], 30),
        "mass": RNG.integers(500, 3000, 30),
        "length": RNG.uniform(1, 9, 30).round(2),
        "kind": ["Gull", "Tern", "Skua"] * 10,
    }
)
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, BODY = TEXT.split("\n", 1)
NUMBERS = np.column_stack([CLEAN.mass, CLEAN.length, CLEAN.site == "north", CLEAN.site == "south"])


def from_text(text, target="kind", **options):
    return prepare(pd.read_csv(io.StringIO(text), **options), target)


def assert_clean(table, note=""):
    assert_array_equal(table.transformer.fit_transform(table.X), NUMBERS)
    assert table.y.tolist() == CLEAN["kind"].tolist()
    assert note in " ".join(table.notes) if note else table.notes == []


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (TEXT, ""),
        (f"{HEADER.upper().replace(',', ' ,')} \n{BODY}", ""),
        (TEXT.replace(",", ", "), ""),
        (TEXT.replace("Gull", " gULL ", 2), "took ' gULL ', 'Gull' as one label"),
        (TEXT.replace("\n", ",\n"), "'Unnamed: 4': it is empty"),
        (f"{HEADER}\n,,,\n{BODY},,,\n", "2 rows (index 0, 31): empty"),
        (f"{TEXT}{HEADER}\n", "a repeat of the header"),
        (f"{TEXT}Total,1,2,\n", "a total"),
        (f"{TEXT}all,{CLEAN.mass.sum()},{CLEAN.length.sum()},all\n", "a total"),
        (f"{TEXT}Source: a survey\n", "no value for 'kind'"),
        (f"{TEXT}north,1,2,?\n", "no value for 'kind'"),
        (f"{TEXT}north,1,2,Auk\n", "under 3 rows of 'Auk'"),
        (CLEAN.to_csv(), "'Unnamed: 0': it looks like an identifier"),
    ],
)
def test_untidy_files_give_the_clean_table_and_say_why(text, note):
    assert_clean(from_text(text), note)


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        (TEXT.replace(",", ";"), {"sep": ";"}),
        (TEXT.replace(",", "\t"), {"sep": "\t"}),
        (TEXT.replace(",", "|"), {"sep": "|"}),
        (f"Birds\n\n{TEXT}", {"header": 1}),
        (f"Birds,,,\n,,,\n{TEXT}", {"header": 2}),
        (f"Birds of the coast\n{TEXT.replace(',', ';')}", {"sep": ";", "header": 1}),
        (CLEAN.to_csv(index=False, decimal=","), {"decimal": ","}),
        (CLEAN.assign(mass=CLEAN.mass.map("{:,}".format)).to_csv(index=False), {"thousands": ","}),
        (HEADER + "\n" + BODY.replace("\n", ",\n"), {"index_col": False}),
    ],
)
def test_a_misread_file_gets_a_fix_that_works(text, fix):
    with pytest.raises(ValueError) as caught:
        from_text(text)
    assert ", ".join(f"{name}={value!r}" for name, value in fix.items()) in str(caught.value)
    assert_clean(from_text(text, **fix))


@pytest.mark.parametrize("target", ["kind", "Gull"])
def test_a_file_without_a_header_is_recognised(target):
    with pytest.raises(ValueError, match="no header"):
        from_text(BODY, target)
    assert_clean(from_text(BODY, 3, header=None))


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("birdID", RNG.permutation(900)[:30], "identifier"),
        ("n", range(1, 31), "counts the rows"),
        ("name", [f"bird {i}" for i in range(30)], "texts differ"),
        ("again", CLEAN["kind"], "repeats the target"),
    ],
)
def test_columns_that_name_the_row_or_the_answer_are_left_out_unless_kept(name, values, reason):
    frame = CLEAN.assign(**{name: values})
    assert_clean(prepare(frame, "kind"), reason)
    assert name in prepare(frame, "kind", keep=[name]).X


@pytest.mark.parametrize(
    ("mass", "note"),
    [
        (["?", *CLEAN.mass[1:]], "missing cells (1), as '?', get the training median"),
        ([-9999, *CLEAN.mass[1:]], "took -9999 as a number"),
        ([1.234, *range(900, 958, 2)], "thousands='.'"),
        (CLEAN.mass * 1001, "Drop it if it is an identifier"),
    ],
)
def test_doubts_about_numbers_are_noted(mass, note):
    assert note in prepare(CLEAN.assign(mass=mass), "kind").notes[0]


def test_new_rows_are_filled_from_the_training_rows_alone():
    table = prepare(CLEAN, "kind")
    fitted = pickle.loads(pickle.dumps(table.transformer.fit(table.X[:9])))
    new = pd.DataFrame({"length": [2, 3], "mass": ["?", "7"], "site": [" SOUTH", "east"]})
    assert fitted.transform(new).tolist() == [[CLEAN.mass[:9].median(), 2, 0, 1], [7, 3, 0, 0]]
    with pytest.raises(ValueError, match="with the columns 'mass'"):
        fitted.transform(new.drop(columns="mass"))


def test_a_label_called_average_is_no_total():
    frame = CLEAN.assign(site=["poor", "average"] * 15)
    assert len(prepare(frame, "kind").y) == 30


def test_conflicting_rows_are_reported():
    notes = prepare(load_fertility(), "diagnosis").notes
    assert notes == ["Equal features but conflicting targets in 2 rows (index 66, 70)."]


@pytest.mark.parametrize(
    ("values", "task", "expected"),
    [
        ([True, False] * 15, None, "classification"),
        ([2.0, 4.0, 6.0] * 10, None, "classification"),
        ([2, 4, 6] * 10, "regression", "regression"),
        ([0.5, 1.5, 2.5] * 10, None, "regression"),
        (list(range(0, 60, 2)), None, "regression"),
        (list(range(10)) * 3, "classification", "classification"),
    ],
)
def test_the_task_is_inferred_or_given(values, task, expected):
    frame = CLEAN.assign(kind=values).set_axis([7] * 30)
    before = frame.copy()
    table = prepare(frame, "kind", task)
    assert (table.task, table.y.tolist()) == (expected, values)
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((CLEAN, "lenght"), "nearest names are 'length'"),
        ((CLEAN.to_numpy(), "kind"), "frame must be a pandas DataFrame"),
        ((CLEAN[:0], "kind"), "frame is empty"),
        ((CLEAN[:1], "mass"), "at least two values"),
        ((CLEAN.assign(kind="Gull"), "kind"), "at least two classes"),
        ((CLEAN.assign(kind=np.nan), "kind"), "no value for 'kind'"),
        ((CLEAN[["kind"]], "kind"), "only one column"),
        ((CLEAN[["kind"]].assign(one=1), "kind"), "No column is left.*constant"),
        ((CLEAN[["mass", "mass", "kind"]], "kind"), "share a name, 'mass'"),
        ((CLEAN.assign(**{"kind.1": 1}), "kind"), "share a name, 'kind.1'"),
        ((CLEAN.assign(mass=CLEAN.mass * 1j), "kind"), "'mass' is complex"),
        ((CLEAN, "kind", "regression"), "'kind'.*'Gull'"),
        ((CLEAN, "length", "classification"), "no classes to learn"),
        ((CLEAN, "kind", "classify"), "task must be"),
        ((CLEAN, "kind", None, ["id"]), "keep"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        prepare(*arguments)
