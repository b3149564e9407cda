"""How long computations run: their progress bars and their BLAS threads."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from time import perf_counter
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController
lazy from tqdm import tqdm

lazy from helpers.notebook_bar import NotebookBar

BAR_DELAY = 2.0  # seconds: a shorter wait needs no progress bar
NO_DELAY = 1e-3  # with any delay at all, tqdm draws nothing before its first update
# Held by the one call that has limited BLAS. A second call would find one thread, and restore that.
_LIMITING = Lock()


@cache
def _controller() -> ThreadpoolController:
    """Find the BLAS libraries once, since that takes as long as a small problem."""
    return ThreadpoolController()


@contextmanager
def numerics() -> Iterator[None]:
    """Run on one BLAS thread, without floating-point warnings.

    NumPy and SciPy each bring a thread pool, and on small matrices the two only get in each
    other's way. Overflow is how a trial step or a run fails, so callers test for it themselves.
    """
    with ExitStack() as stack:
        if _LIMITING.acquire(blocking=False):
            stack.callback(_LIMITING.release)
            stack.enter_context(_controller().limit(limits=1, user_api="blas"))
        stack.enter_context(np.errstate(all="ignore"))
        yield


def progress_bar(
    total: float | None, description: str, show: bool = True, delay: float = BAR_DELAY
) -> Any:
    """Return a bar that appears after a delay and leaves nothing behind."""
    Bar = NotebookBar if _in_notebook() else tqdm
    return Bar(total=total, desc=description, disable=not show, leave=False, delay=delay)


@contextmanager
def bar_when_due(total: float | None, description: str, show: bool) -> Iterator[Callable[[], Any]]:
    """Yield a function that returns the bar, or None until it is due. Making one takes 20 ms."""
    due = perf_counter() + BAR_DELAY
    with ExitStack() as stack:

        @cache
        def bar() -> Any:
            return stack.enter_context(progress_bar(total, description, delay=NO_DELAY))

        yield lambda: bar() if show and perf_counter() > due else None


@contextmanager
def step_counter(description: str, show: bool = True) -> Iterator[Callable[[], None]]:
    """Yield a function that counts a step, and shows the count once a bar is due."""
    steps = 0
    with bar_when_due(None, description, show) as due_bar:

        def count() -> None:
            nonlocal steps
            steps += 1
            if (bar := due_bar()) is not None:
                bar.update(steps - bar.n)

        yield count


def _in_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")
