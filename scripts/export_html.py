"""Export the saved notebooks and the docs to site/, for readers who do not run Python.

The site needs no network and no JavaScript: formulas become MathML, which browsers draw themselves.
"""

import html
import re
import shutil
from pathlib import Path

import nbformat
from latex2mathml.converter import convert
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat.v4 import new_markdown_cell, new_notebook

from scripts import CHECKOUT

SECTIONS = {
    "Notebooks": ["notebooks/*.ipynb"],
    "Reference": ["README.md", "docs/*.md", "data/*.md", "CHANGELOG.md"],
}
LINK = re.compile(r'(<(?:a|img)\b[^>]*?\b(?:href|src)=")([^":#]+)(?=["#])')  # Relative ones only.
TEMPLATE = Path(__file__).with_name("page.html.j2")


class Renderer(IPythonRenderer):
    """Jupyter's Markdown, with MathML for formulas, and GitHub's anchors beside Jupyter's."""

    def inline_math(self, body: str) -> str:
        return convert(body)

    def block_math(self, body: str) -> str:
        return f'<span class="wide">{convert(body, display="block")}</span>'

    def heading(self, text: str, level: int, **attrs: dict) -> str:
        words = re.sub(r"[^\w -]", "", html.unescape(re.sub("<.*?>", "", text)))
        anchor = words.lower().replace(" ", "-")
        return f'<span id="{anchor}"></span>{super().heading(text, level, **attrs)}'


def export(root: Path, site: Path) -> None:
    """Mirror the pages under `root` as HTML in `site`, with an index and the files they link to."""
    pages, index = {}, "# neural-numerics\n"
    for section, patterns in SECTIONS.items():
        index += f"\n## {section}\n\n"
        for path in (path for pattern in patterns for path in sorted(root.glob(pattern))):
            text = path.read_text(encoding="utf-8")
            pages[path] = nbformat.reads(text, 4) if path.suffix == ".ipynb" else _page(text)
            pages[path].metadata.title = _title(pages[path])
            index += f"- [{pages[path].metadata.title}]({path.relative_to(root).as_posix()})\n"
            home = "../" * (len(path.relative_to(root).parts) - 1) + "index.md"
            pages[path].cells.insert(0, new_markdown_cell(f"[Contents]({home})"))
    pages[root / "index.md"] = _page(index)

    exporter = HTMLExporter(
        template_file=str(TEMPLATE),
        filters={"markdown2html": MarkdownWithMath(Renderer(escape=False)).render},
        exclude_input_prompt=True,
        exclude_output_prompt=True,
    )
    for path, notebook in pages.items():

        def relink(match: re.Match, folder: Path = path.parent) -> str:
            target = (folder / html.unescape(match[2])).resolve()
            if target in pages:
                return match[1] + match[2].removesuffix(target.suffix) + ".html"
            if target.is_file() and target.is_relative_to(root):
                shutil.copyfile(target, _place(site / target.relative_to(root)))
            return match[0]

        body, _ = exporter.from_notebook_node(notebook, {"metadata": {"name": "neural-numerics"}})
        body = LINK.sub(relink, body)
        _place(site / path.relative_to(root).with_suffix(".html")).write_text(body, "utf-8")


def _page(markdown: str) -> nbformat.NotebookNode:
    return new_notebook(cells=[new_markdown_cell(markdown)])


def _title(notebook: nbformat.NotebookNode) -> str:
    return notebook.cells[0].source.splitlines()[0].lstrip("# ")


def _place(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


if __name__ == "__main__":
    shutil.rmtree(CHECKOUT / "site", ignore_errors=True)
    export(CHECKOUT, CHECKOUT / "site")
    print("Open site/index.html")
