"""Named problems with independent references. Run them with ``python -m benchmarks.cases``.

`CASES` maps "table/name" to a function that builds the `Case`.
"""

from functools import partial

from benchmarks.cases import measurements, shapes, textbook, traps
from benchmarks.problems import GALLERY

TABLES = {
    "traps": traps.CASES,
    "textbook": textbook.CASES,
    "measurements": measurements.CASES,
    "shapes": shapes.CASES,
    "gallery": {name: partial(GALLERY.get, name) for name in GALLERY},
}
CASES = {f"{table}/{name}": build for table in TABLES for name, build in TABLES[table].items()}
