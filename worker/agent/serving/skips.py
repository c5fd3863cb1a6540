"""Tells the skips that a project's code chose as a test ran from all others.

Only such a late skip can be the doing of earlier tests. The frameworks pass on a skip's reason and
not its origin, so the watch reads the traceback when they ask the exception for its text. By then
the test has ended. Its constructor must stay as it is, since Dynamo traces that within a test.
"""

import os
import sys
from traceback import walk_tb
from types import FrameType
from typing import Any, Optional
from unittest import SkipTest

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
# These skip a test for what became of another.
_ORDERING_PLUGINS = ("pytest_dependency", "pytest_depends", "pytest_order", "pytest_steps")
# These only put a skip of unittest into pytest's terms.
_TRANSLATORS = ("_pytest.unittest", "_pytest.nose")


def _as_in_pytest(reason: str) -> str:
    return reason.strip() or "Skipped"


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _skips_for_its_caller(frame: FrameType) -> bool:
    name = frame.f_code.co_name
    is_pytests = _module_of(frame) == "_pytest.outcomes" and "importorskip" not in name
    return is_pytests or name == "skipTest"


class SkipWatch:
    def __init__(self, path: str, module_name: str) -> None:
        """The suite's file and package are the project's, even where they are installed."""
        self._path = path
        self._package = module_name.partition(".")[0]
        self._late_reason: Optional[str] = None  # Of the latest skip, if that was late.

    def start(self) -> None:
        """Watches for the rest of the process."""
        self._watch(SkipTest)
        if "_pytest.outcomes" in sys.modules:
            self._watch(sys.modules["_pytest.outcomes"].Skipped)

    def was_late(self, reason: str) -> bool:
        """Whether the skip with this reason was. That of a class's fixture serves several tests."""
        return _as_in_pytest(reason) == self._late_reason

    def _watch(self, kind: Any) -> None:
        original = kind.__str__

        def __str__(skip: BaseException) -> str:
            reason: str = original(skip)
            self._note(skip, reason)
            return reason

        kind.__str__ = __str__

    def _note(self, skip: BaseException, reason: str) -> None:
        frames = [frame for frame, _ in walk_tb(skip.__traceback__)]
        while frames and _skips_for_its_caller(frames[-1]):
            frames.pop()
        if frames and _module_of(frames[-1]) not in _TRANSLATORS:
            is_late = self._is_project(frames[-1]) and not isinstance(skip.__context__, ImportError)
            self._late_reason = _as_in_pytest(reason) if is_late else None

    def _is_project(self, frame: FrameType) -> bool:
        file, package = frame.f_code.co_filename, _module_of(frame).partition(".")[0]
        if file == self._path or package in (self._package, "conftest", *_ORDERING_PLUGINS):
            return True
        is_installed = "-packages/" in file or file.startswith(_STANDARD_LIBRARY)
        # PyTorch and pytest are libraries to their tests, even in a source tree.
        return not is_installed and package not in ("torch", "_pytest")
