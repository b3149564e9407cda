"""What must be true of the notebooks as saved. `make nbval` reruns them."""

import json
import re

import nbformat
import pytest

from scripts import CHECKOUT, gather_claims, run_notebooks, save_figure

FOLDER = CHECKOUT / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
LESSONS = NOTEBOOKS[:6]  # those that reproduce the papers
STYLED = NOTEBOOKS
MAX_LINES = 25
MACHINE_PATH = re.compile(
    r"(?<![\w.])/(home|Users|root|tmp|work|opt|usr|var)/|site-packages|\b[A-Z]:\\\\Users"
)

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
each_styled = pytest.mark.parametrize("path", STYLED, ids=lambda path: path.stem)
each_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)


def code_cells(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


def prose(path):
    return "\n".join(c.source for c in nbformat.read(path, 4).cells if c.cell_type == "markdown")


def is_folded(cell):
    return cell.metadata.get("jupyter", {}).get("source_hidden", False)


def test_the_notebooks_are_numbered_without_a_gap():
    numbers = [int(path.name[:2]) for path in NOTEBOOKS]
    assert len(numbers) >= 8 and numbers == list(range(1, len(numbers) + 1))


@each_styled
def test_title_and_settings_have_one_form(path):
    cells = nbformat.read(path, 4).cells
    assert re.match(rf"# {int(path.name[:2])}\. \S", cells[0].source)
    (heading,) = [i for i, cell in enumerate(cells) if cell.source.startswith("## Settings\n")]
    assert re.search(r"^[A-Z_]+ = ", cells[heading + 1].source, re.M)
    assert " ".join(prose(path).split()).count("as shipped") <= 1


@each_styled
def test_nbval_is_steered_by_tags_and_not_by_comments(path):
    assert not [cell.source for cell in code_cells(path) if "NBVAL" in cell.source]


@each_styled
def test_visible_cells_are_short(path):
    visible = [cell.source for cell in code_cells(path) if not is_folded(cell)]
    assert not [source for source in visible if len(source.splitlines()) > MAX_LINES]


@each_styled
def test_every_figure_has_its_caption_as_alternative_text(path):
    for cell in code_cells(path):
        for output in cell.outputs:
            if "image/png" in output.get("data", {}):
                assert output.metadata.get("image/png", {}).get("alt"), cell.source


@each_lesson
def test_a_lesson_has_aims_a_link_to_its_code_and_answered_exercises(path):
    text = prose(path)
    assert "**After this notebook you can**" in nbformat.read(path, 4).cells[0].source
    assert re.search(r"\]\(\.\./helpers/[\w/]+\.py\)", text)
    exercises = text.split("## Exercises")[1]
    questions = re.findall(r"^\*\*\d\. ", exercises, re.M)
    assert 3 <= len(questions) == len(run_notebooks.ANSWER.findall(exercises)) <= 4


@each_lesson
def test_verdict_code_is_folded_and_comes_last(path):
    cells = code_cells(path)
    folded = [is_folded(cell) for cell in cells]
    assert folded == sorted(folded) and any(folded)
    assert not [cell.source for cell in cells if "verdicts" in cell.source and not is_folded(cell)]


@each_notebook
def test_saved_from_one_run_from_top_to_bottom(path):
    # nbval passes a cell that has no execution count without checking it.
    counts = [cell.execution_count for cell in code_cells(path)]
    assert counts and counts == list(range(1, len(counts) + 1))


@each_notebook
def test_no_error_warning_or_machine_path(path):
    for cell in code_cells(path):
        for output in cell.outputs:
            assert output.output_type != "error" and output.get("name") != "stderr", cell.source
            output.get("data", {}).pop("image/png", None)
        assert not MACHINE_PATH.search(json.dumps(cell)), cell.source


@each_notebook
def test_small_and_free_of_widget_state(path):
    assert path.stat().st_size < 2_000_000
    assert "application/vnd.jupyter.widget" not in path.read_text(encoding="utf-8")


def test_every_claim_is_judged_where_nbval_compares_it():
    rows = gather_claims.saved_rows(FOLDER)
    ids = [f"A{n}" for n in range(1, 22)] + [f"B{n}" for n in range(1, 7)]
    assert [row["id"] for row in rows] == ids
    for row in rows:
        compared = [
            line
            for cell in code_cells(FOLDER / row["notebook"])
            if not re.search("nbval.(ignore|skip)", f"{cell.source} {cell.metadata}", re.I)
            for output in cell.outputs
            for line in output.get("text", "").splitlines()
        ]
        assert f"{row['id']}: {row['verdict']}" in compared


def test_the_saved_settings_decide_every_check():
    for row in gather_claims.saved_rows(FOLDER):
        assert all(isinstance(outcome, bool) for _, outcome in row["checks"]), row["id"]


def test_the_readme_figure_is_current():
    assert save_figure.TARGET.read_bytes() == save_figure.saved_figure(FOLDER), "`make notebooks`"


def test_the_claims_page_is_current():
    saved = (CHECKOUT / "docs/claims.md").read_text(encoding="utf-8")
    assert saved == gather_claims.page(gather_claims.saved_rows(FOLDER)), "run `make notebooks`"
