import io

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


@pytest.mark.parametrize("extra", [[","], [",", ",x"], [",,", ",,", ",,x"], [",1,2"]])
@pytest.mark.parametrize("first", ["site", "mass", "length"])
@pytest.mark.filterwarnings("ignore::pandas.errors.ParserWarning")
def test_rows_with_more_fields_than_the_header_are_refused(extra, first):
    columns = [first, *CLEAN.columns.drop(first)]
    header, *rows = CLEAN[columns].to_csv(index=False).splitlines()
    ends = [extra[-1] if i % 4 == 1 else extra[0] for i in range(30)]
    text = "\n".join([header, *map(str.__add__, rows, ends, strict=True)])
    with pytest.raises(ValueError, match="index_col=False"):
        from_text(text)
    assert from_text(text, index_col=False).y.tolist() == CLEAN["kind"].tolist()


def test_a_first_column_of_years_is_no_index():
    rows = [f"{2000 + i % 3},{row},x" for i, row in enumerate(BODY.splitlines())]
    with pytest.raises(ValueError, match="index_col=False"):
        from_text("\n".join([f"year,{HEADER}", *rows]))


@pytest.mark.parametrize(
    "frame",
    [
        CLEAN[5:],
        CLEAN.sample(40, replace=True, random_state=0),
        CLEAN.assign(remark=np.nan).sample(frac=1, random_state=0),
        pd.concat([CLEAN, CLEAN], keys=["first", "second"]),
        CLEAN.set_axis([f"bird {i}" for i in range(30)]),
        CLEAN.set_axis(pd.date_range("2024", periods=30)),
        CLEAN.set_index(["site", "length"]),
    ],
)
def test_an_index_that_pandas_or_the_user_made_is_accepted(frame):
    assert prepare(frame, "kind").y.equals(frame["kind"])


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (RNG.uniform(650, 2000, 300).round(), [-200]),
        (RNG.normal(10, 8, 300).round(1), [-200]),
        (RNG.normal(10, 8, 300).round(1), [-999.25]),
        (RNG.integers(0, 80, 300), [-1]),
        (RNG.integers(1, 6, 300), [99, 98]),
        (RNG.normal(120, 20, 300).round(), [0]),
        (RNG.normal(0, 1, 300), [32767]),
    ],
)
@pytest.mark.parametrize("target", ["reading", "other"])
def test_a_code_for_missing_cells_is_noted(values, codes, target):
    frame = pd.DataFrame({"reading": values * 1.0, "other": np.sin(np.arange(300))})
    assert "apart" not in " ".join(prepare(frame, target).notes)
    frame.loc[:39, "reading"] = np.resize(codes, 40)
    note = f"'reading': took {', '.join(map(str, codes))} as a number in 40 rows"
    assert note in " ".join(prepare(frame, target).notes)


HEAT = np.random.default_rng(1).uniform(1, 40, 200)
NOISE = np.random.default_rng(2).normal(size=200)


@pytest.mark.parametrize(
    ("target", "column", "left_out"),
    [
        (HEAT > 20, np.where(HEAT > 20, "yes", "no"), True),
        (np.where(HEAT > 20, "yes", "no"), (HEAT < 20).astype(int), True),
        (HEAT > 20, np.where(HEAT > 20, "x", None), True),
        (HEAT // 10, np.array(list("cadb"))[(HEAT // 10).astype(int)], True),
        (HEAT, 1.8 * HEAT + 32, True),
        (np.sort(HEAT), 1.8 * np.sort(HEAT) + 32, True),
        (HEAT.round(1), (1.8 * HEAT + 32).round(), True),
        (HEAT, np.where(NOISE > 1, np.nan, -np.log(HEAT)), True),
        (HEAT, np.where(NOISE > 2, 0, HEAT + 273.15), True),
        (HEAT, HEAT + 0.3 * NOISE[::-1], False),
        (HEAT > 20, HEAT, False),
        (HEAT, HEAT > 20, False),
        (np.sort(HEAT), np.sort(NOISE), False),
    ],
)
def test_a_recoding_of_the_target_is_left_out_but_a_good_predictor_is_not(target, column, left_out):
    frame = pd.DataFrame({"noise": NOISE, "column": column, "target": target})
    table = prepare(frame, "target")
    assert ("column" not in table.X) == ("repeats the target" in " ".join(table.notes)) == left_out
    assert "column" in prepare(frame, "target", keep="column").X


def test_a_lone_column_is_kept_however_well_it_predicts():
    assert "x" in prepare(pd.DataFrame({"x": HEAT, "y": np.exp(-HEAT)}), "y").X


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
