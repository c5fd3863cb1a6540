"""Standard streams that behave as pytest's capture makes them, but let the output through.

What pytest has captured is lost in a crash, so the worker does the capturing.
"""

import sys
from typing import Any, Dict

from _pytest.capture import DontReadFromInput, EncodedFile


class Streams:
    def __init__(self) -> None:
        self._streams: Dict[str, Any] = {"stdin": DontReadFromInput()}
        self.restore()

    def restore(self) -> None:
        """Undoes whatever a test has done to them."""
        for fd, name in ((1, "stdout"), (2, "stderr")):
            if not _is_usable(self._streams.get(name)):
                raw = open(fd, "wb", 0, closefd=False)
                self._streams[name] = EncodedFile(raw, "utf-8", "replace", write_through=True)
        vars(sys).update(self._streams)


def _is_usable(stream: Any) -> bool:
    try:
        return stream is not None and not stream.closed
    except ValueError:  # It was detached.
        return False


class Sink:
    """For pytest's own report."""

    encoding = "utf-8"

    def write(self, text: str) -> int:
        return len(text)

    def flush(self) -> None:
        """Nothing is kept."""

    def isatty(self) -> bool:
        return False
