"""A progress bar for notebooks that needs no widget."""

from typing import Any

from IPython.display import DisplayHandle
from tqdm import tqdm


class NotebookBar(tqdm):
    """tqdm's line of text, in an output that is updated in place and emptied at the end.

    tqdm's own notebook bar is a widget, which a saved notebook shows as an error when reopened.
    """

    _output: Any = None

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        """Show the bar, or `msg` in its place. Return False, since nothing went to the stream."""
        text = str(self) if msg is None else msg
        data = {"text/plain": text} if text else {}
        if self._output:
            self._output.update(data, raw=True)
        elif text:
            self._output = DisplayHandle()
            self._output.display(data, raw=True)
        return False
