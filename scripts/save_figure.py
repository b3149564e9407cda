"""Write the README's first figure, from the notebook cell that is tagged "readme-figure"."""

import base64
from pathlib import Path

import nbformat

from scripts import CHECKOUT

TARGET = CHECKOUT / "docs" / "reproduction.png"


def saved_figure(folder: Path) -> bytes:
    """The one picture that the tagged cell of a notebook in `folder` holds."""
    (picture,) = [
        output.data["image/png"]
        for path in folder.glob("*.ipynb")
        for cell in nbformat.read(path, as_version=4).cells
        if "readme-figure" in cell.metadata.get("tags", [])
        for output in cell.outputs
    ]
    return base64.b64decode(picture)


if __name__ == "__main__":
    TARGET.write_bytes(saved_figure(CHECKOUT / "notebooks"))
