import html
import re
from urllib.parse import unquote

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbconvert.filters import markdown2html
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from helpers import Verdicts
from scripts import CHECKOUT, export_html, gather_claims, run_notebooks


def save(path, *cells):
    path.parent.mkdir(exist_ok=True)
    nbformat.write(new_notebook(cells=list(cells)), path)
    return path


def judged(paper="", **outcomes):
    verdicts = Verdicts()
    for id, outcome in outcomes.items():
        verdicts.add(id, paper, "ours", {"check": outcome})
    return new_code_cell(outputs=[new_output("display_data", verdicts._repr_mimebundle_())])


def test_a_run_is_saved_without_timings_or_widgets(tmp_path):
    source = (
        "import ipywidgets\ndisplay(ipywidgets.IntProgress())\ndisplay({}, raw=True)\nprint(6 * 7)"
    )
    path = save(tmp_path / "a.ipynb", new_code_cell(source))
    run_notebooks.run(path)
    notebook = nbformat.read(path, 4)
    (cell,) = notebook.cells
    assert [output.get("text") for output in cell.outputs] == ["42\n"]
    assert cell.execution_count == 1 and not cell.metadata and "widgets" not in notebook.metadata


def test_a_progress_bar_in_a_notebook_is_text_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("TQDM_MININTERVAL", "0")
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT))
    begin = (
        "from helpers.runtime import progress_bar\nbar = progress_bar(4, 'work')\nbar.delay = 0\n"
    )
    cells = [
        new_code_cell(begin + end) for end in ("bar.update(); bar.close()", "_ = bar.update()")
    ]
    notebook = NotebookClient(new_notebook(cells=cells), kernel_name="python3").execute()
    (closed,), (running,) = (cell.outputs for cell in notebook.cells)
    assert closed.data == {}
    assert list(running.data) == ["text/plain"] and "1/4" in running.data["text/plain"]


def test_a_failed_run_is_not_saved(tmp_path):
    path = save(tmp_path / "a.ipynb", new_code_cell("1 / 0"))
    before = path.read_bytes()
    with pytest.raises(CellExecutionError):
        run_notebooks.run(path)
    assert path.read_bytes() == before


def test_answers_run_after_the_notebook_and_are_not_saved(tmp_path, capsys):
    answer = "<details><summary>Answer</summary>\n\n```python\nprint(x * 7)\n```\n\n</details>"
    path = save(tmp_path / "a.ipynb", new_markdown_cell(answer), new_code_cell("x = 6"))
    run_notebooks.run(path)
    assert "42" in capsys.readouterr().out
    assert [cell.source for cell in nbformat.read(path, 4).cells] == [answer, "x = 6"]


def test_claims_are_ordered_tallied_and_shown_as_typed(tmp_path):
    save(tmp_path / "01_a.ipynb", judged("*a* | <b> _c_ $1 $2", B1=True, A10=False))
    save(tmp_path / "02_b.ipynb", judged(A2=True))
    page = gather_claims.page(gather_claims.saved_rows(tmp_path))
    assert "| holds | 2 | A2, B1 |" in page and "| does not hold | 1 | A10 |" in page
    assert re.findall(r"^\| ([AB]\d+) .*/(\w+).ipynb", page, re.M) == [
        ("A2", "02_b"),
        ("A10", "01_a"),
        ("B1", "01_a"),
    ]
    assert "*a* | <b> _c_ $1 $2" in html.unescape(re.sub("<.*?>", "", markdown2html(page)))


def test_a_claim_belongs_to_one_notebook(tmp_path):
    for name in ("01_a.ipynb", "02_b.ipynb"):
        save(tmp_path / name, judged(A1=True))
    with pytest.raises(ValueError, match="A1 is judged in both"):
        gather_claims.saved_rows(tmp_path)


def test_exported_links_lead_to_exported_files(tmp_path):
    links = "[next](02_b.ipynb#Top) [code](../code.py) [home](../README.md)"
    save(tmp_path / "notebooks/01_a.ipynb", new_markdown_cell(f"# First\n\n{links}"))
    save(tmp_path / "notebooks/02_b.ipynb", new_markdown_cell("# Top"))
    (tmp_path / "README.md").write_text("# About\n\n[web](https://example.org/a.md)")
    (tmp_path / "code.py").write_text("pass")
    site = tmp_path / "site"
    export_html.export(tmp_path, site)
    found = {
        page.stem: re.findall(r'<a href="([^"]+)"', page.read_text(encoding="utf-8"))
        for page in site.rglob("*.html")
    }
    assert found["index"] == ["notebooks/01_a.html", "notebooks/02_b.html", "README.html"]
    assert found["01_a"] == ["../index.html", "02_b.html#Top", "../code.py", "../README.html"]
    assert found["README"] == ["index.html", "https://example.org/a.md"]
    assert (site / "code.py").read_text() == "pass"


def test_an_exported_page_has_formulas_captions_and_folded_code(tmp_path):
    picture = new_output("display_data", {"image/png": ""}, metadata={"image/png": {"alt": '"<a>'}})
    folded = new_code_cell(
        "hidden", outputs=[picture], metadata={"jupyter": {"source_hidden": True}}
    )
    text = new_markdown_cell("# Title\n\n$a < b$ and `$c$`\n\n$$\\frac{1}{2}$$")
    save(tmp_path / "notebooks/01_a.ipynb", text, folded, new_code_cell("shown"))
    export_html.export(tmp_path, tmp_path / "site")
    page = BeautifulSoup((tmp_path / "site/notebooks/01_a.html").read_text("utf-8"), "html.parser")
    assert [formula.text for formula in page("math")] == ["a<b", "12"]
    assert page.code.text == "$c$"
    assert page.img["alt"] == '"<a>' and not page.img.find_parent("details")
    assert [details.pre.text.strip() for details in page("details")] == ["hidden"]


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    site = tmp_path_factory.mktemp("site").resolve()
    export_html.export(CHECKOUT, site)
    return {p: BeautifulSoup(p.read_text("utf-8"), "html.parser") for p in site.rglob("*.html")}


def local_links(pages):
    for path, page in pages.items():
        for link in page.select("a[href]:not([href*=':'])"):
            name, _, anchor = link["href"].partition("#")
            yield (path.parent / name).resolve() if name else path, anchor


def test_the_site_is_whole_without_a_network(pages):
    assert not [target for target, _ in local_links(pages) if not target.is_file()]
    for path, page in pages.items():
        assert not page.select("script, link, img[src^=http]"), path.name
        prose = [text for text in page.main.strings if not text.find_parent(["code", "pre"])]
        assert not re.findall(r"\\[a-zA-Z]{2,}", " ".join(prose)), path.name


def test_links_to_sections_lead_to_them(pages):
    dead = [
        (target.name, anchor)
        for target, anchor in local_links(pages)
        if anchor and not pages[target].find(id=[anchor, unquote(anchor)])
    ]
    assert not dead


def test_nbval_masks_timings_and_versions_but_no_result():
    text = "MSE 0.0123 in 12 steps, 5 seeds, 1e-07 at 0.3:   1.25 s, 3e-2 ms, NumPy 2.4.6"
    rules = (CHECKOUT / "tests/nbval.cfg").read_text(encoding="utf-8")
    for pattern, replacement in re.findall("^regex: (.*)\nreplace: (.*)$", rules, re.M):
        text = re.sub(pattern, replacement, text)
    assert text == "MSE 0.0123 in 12 steps, 5 seeds, 1e-07 at 0.3:TIME,TIME, NumPy VERSION"
