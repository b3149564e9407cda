"""Run notebooks from top to bottom, and save them with nothing that is particular to the run."""

import re
import sys
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell

WIDGET = "application/vnd.jupyter.widget-view+json"
ANSWER = re.compile(r"<summary>Answer</summary>\s*```python\n(.*?)```", re.S)
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


def run(path: Path) -> None:
    """Rerun one notebook in its own folder, and then the code that answers its exercises.

    What the answers print is shown and not saved. If any code fails, the file stays as it was.
    """
    notebook = nbformat.read(path, as_version=4)
    length = len(notebook.cells)
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    notebook.cells += [new_code_cell(code) for code in ANSWER.findall(prose)]
    client = NotebookClient(notebook, kernel_name="python3", coalesce_streams=True)
    client.execute(cwd=str(path.parent))
    for answer in notebook.cells[length:]:
        print("Answer:", *(output.get("text", "") for output in answer.outputs), sep="\n")
    del notebook.cells[length:]
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.metadata.pop("execution", None)
            cell.outputs = [output for output in cell.outputs if _lasts(output)]
    nbformat.write(notebook, path)


def _lasts(output: dict) -> bool:
    """Whether an output is neither a widget, nor the empty one that a progress bar leaves."""
    return "data" not in output or (bool(output["data"]) and WIDGET not in output["data"])


if __name__ == "__main__":
    for name in sys.argv[1:]:
        start = time.perf_counter()
        run(Path(name))
        print(f"{name}: {time.perf_counter() - start:.0f} s", flush=True)
