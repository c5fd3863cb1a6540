"""Runs a test file as a script, and steps in where it starts a runner.

The tests run within that call, and then the script goes on. It sees a success, so that any failure
of its own stands out.
"""

import contextlib
import os
import sys
import unittest
from types import CodeType, ModuleType
from typing import Any, Callable, Iterator, List

from ..inspection import modules
from ..inspection.source import MainBlock, Source
from ..on_unittest import cases
from ..serving.result import Result

_DOCTEST_OPTIONS = {"globs", "extraglobs", "optionflags"}


@contextlib.contextmanager
def _replaced(owner: Any, name: str, replacement: Any) -> Iterator[Any]:
    original = getattr(owner, name)
    setattr(owner, name, replacement)
    try:
        yield original
    finally:
        setattr(owner, name, original)


class Script:
    def __init__(
        self,
        module: ModuleType,
        on_unittest: Callable[[List[Any], bool], None],
        on_pytest: Callable[[List[str], List[object]], None],
        on_fault: Callable[[Result], None],
    ) -> None:
        """`on_unittest` gets the cases, and whether the runner was to buffer their output."""
        self._module = module
        self._on_unittest = on_unittest
        self._on_pytest = on_pytest
        self._on_fault = on_fault
        self._defers = False
        self._buffers = False
        self._deferred: List[Any] = []
        self._within_runner = False
        self.started = False  # Whether it has come to a runner.

    def run(self, source: Source, main: MainBlock, code: CodeType) -> None:
        self._defers = main.only_runs_repeatedly
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._catching_unittest())
            if source.imports_pytest or "--use-pytest" in sys.argv:
                stack.enter_context(self._catching_pytest())
            if source.mentions("testmod"):
                stack.enter_context(self._catching_doctest())
            try:
                modules.run_main(self._module, code)
            except SystemExit as error:
                if error.code or not (self.started or 0 < main.line <= self._line_of(error)):
                    raise
        if self._deferred and not self.started:
            self.started = True
            others = [] if self._defers else cases.load(self._module)
            self._on_unittest(self._deferred + others, self._buffers)

    def _line_of(self, error: BaseException) -> int:
        entry = error.__traceback__
        while entry and entry.tb_frame.f_globals is not vars(self._module):
            entry = entry.tb_next
        return entry.tb_lineno if entry else 0

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        """A test may start a runner of its own, which is left alone."""
        self._within_runner = True
        try:
            yield
        finally:
            self._within_runner = False

    @contextlib.contextmanager
    def _catching_unittest(self) -> Iterator[None]:
        """Every runner ends by running a suite with a result, whatever it does around that."""

        def run(suite: Any, result: Any, debug: bool = False) -> Any:
            if self._within_runner:
                return original(suite, result, debug)
            with self._running():
                if self.started:
                    self._report_unlisted(original(suite, result, debug))
                else:
                    self._take(suite, result)
            return result

        with _replaced(unittest.TestSuite, "run", run) as original:
            yield

    def _take(self, suite: Any, result: Any) -> None:
        taken = cases.take(suite, is_running=True)
        result.testsRun += len(taken) or 1  # Python 3.12 exits with an error if none ran.
        self._buffers = bool(getattr(result, "buffer", False))
        if self._defers:
            self._deferred += taken
        else:
            self.started = True
            taken += self._deferred
            self._on_unittest(taken, self._buffers)

    def _report_unlisted(self, result: Any) -> None:
        """A further run comes too late for the list, but must not fail unnoticed."""
        for test, trace in result.errors + result.failures:
            self._on_fault(Result("failed", f"{test} failed in the script's next run", trace))

    @contextlib.contextmanager
    def _catching_pytest(self) -> Iterator[None]:
        import pytest

        def main(args: Any = None, plugins: Any = None) -> Any:
            if self.started:
                return original(args, plugins)
            self.started = True
            words = (
                sys.argv[1:] if args is None else [args] if hasattr(args, "__fspath__") else args
            )
            with self._running():
                self._on_pytest([os.fspath(word) for word in words], list(plugins or []))
            return pytest.ExitCode.OK

        with _replaced(pytest, "main", main) as original:
            yield

    @contextlib.contextmanager
    def _catching_doctest(self) -> Iterator[None]:
        import doctest

        def testmod(m: Any = None, *args: Any, **options: Any) -> Any:
            if self.started:
                return original(m, *args, **options)
            kept = {key: options[key] for key in options.keys() & _DOCTEST_OPTIONS}
            self._deferred += cases.take(doctest.DocTestSuite(m or self._module, **kept))
            return doctest.TestResults(0, 0)

        with _replaced(doctest, "testmod", testmod) as original:
            yield
