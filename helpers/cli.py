"""The `neural-numerics` command, which hands out the notebooks."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from helpers.datasets import ROOT


def main(arguments: Sequence[str] | None = None) -> None:
    """Copy the notebooks into a folder, and say how to open them. No file is overwritten."""
    parser = argparse.ArgumentParser(prog="neural-numerics", description=main.__doc__)
    parser.add_argument("folder", metavar="DIR", help="where to put them; created if missing")
    folder = Path(parser.parse_args(arguments).folder).expanduser()
    notebooks = sorted((ROOT / "notebooks").glob("*.ipynb"))
    if not notebooks:
        parser.error(f"this installation has no notebooks in {ROOT}: install it again")
    if folder.is_file():
        parser.error(f"{folder} is a file, not a folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for notebook in notebooks:
            print(_copy(notebook, folder / notebook.name))
    except OSError as error:
        parser.error(f"cannot write to {error.filename or folder}: {error.strerror}")
    # Naming this Python finds JupyterLab even if its environment is not activated.
    print(f'\nOpen them with:\n  "{sys.executable}" -m jupyterlab "{folder.resolve()}"')


def _copy(source: Path, target: Path) -> str:
    """Copy `source` unless `target` exists, and say what happened."""
    content = source.read_bytes()
    if not target.exists():
        with target.open("xb") as file:
            file.write(content)
        return f"copied     {target.name}"
    if target.read_bytes() == content:
        return f"up to date {target.name}"
    return f"kept yours {target.name} (it differs: rename it and run again for a fresh copy)"
