"""How long computations run: their progress bars and their BLAS threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

_CONTROLLER = ThreadpoolController()

# Freeing one large block makes glibc keep the memory of smaller ones. Otherwise it hands each
# temporary array back to the system, and the page faults cost more than the arithmetic.
np.empty(30_000_000, np.uint8)


@contextmanager
def numerics() -> Iterator[None]:
    """Run on one BLAS thread, without floating-point warnings.

    NumPy and SciPy each bring a thread pool, and on small matrices the two only get in each
    other's way. Overflow is how a trial step or a run fails, so callers test for it themselves.
    """
    with _CONTROLLER.limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
        yield


def progress_bar(total: float | None, description: str, show: bool = True) -> Any:
    """Return a bar that appears after two seconds and leaves nothing behind."""
    from tqdm.auto import tqdm

    return tqdm(total=total, desc=description, disable=not show, leave=False, delay=2)
