"""Runs unittest's tests one at a time, in any order, with unittest's own handling of fixtures."""

import sys
import unittest
from typing import Any, Callable, List, Optional, Set, Tuple

from ..serving.channel import Channel
from ..serving.result import PASSED, Result, from_exception
from ..serving.session import Tests, span_around
from .cases import wrappers_of
from .collector import Collector
from .fixtures import class_has_fixtures, module_has_fixtures

_PLAIN_SET_UP_CLASS = vars(unittest.TestCase)["setUpClass"].__func__
_SILENCE = Result("skipped", "A run() of the test or its suite reported no outcome")


class NativeTests(Tests):
    def __init__(
        self, channel: Channel, cases: List[Any], names: List[str], first: int = 0
    ) -> None:
        """`first` is the place of the first case in the list that the worker knows."""
        super().__init__(names, cases)
        self._channel = channel
        self._first = first
        self._classes: List[type] = [type(case) for case in cases]
        self._collector: Any = Collector(channel)
        self._fixtures: Any = unittest.TestSuite()
        self._class: Optional[type] = None
        self._module: Optional[str] = None
        self._latest = 0  # The test that ran last.
        self._closed: Set[int] = set()  # The tests whose class or module has been torn down.
        # What stands for each test of a class or module whose fixture failed or skipped.
        self._class_trouble: Optional[Result] = None
        self._module_trouble: Optional[Result] = None

    def configure(self, buffers: bool, shows_locals: bool) -> None:
        self._collector.buffer = buffers
        self._collector.tb_locals = shows_locals

    def run(self, index: int, following: int) -> Result:
        wrappers = wrappers_of(self.subjects[index])
        if not wrappers:
            return self._run(index, following)
        before = self.jump(None)
        return self._run_within(wrappers, index).then(before)

    def _run_within(self, wrappers: Tuple[Any, ...], index: int) -> Result:
        """Runs custom suites with only this test in them, since the next may be from anywhere."""
        inner, self.subjects[index] = self.subjects[index], None
        for wrapper in reversed(wrappers):
            wrapper._tests, inner = [inner], wrapper
        self._collector._testRunEntered = False  # The outermost suite then ends the fixtures.
        result = self._call(inner, self._collector) or _SILENCE
        self._collector._testRunEntered, self._collector._previousTestClass = True, None
        self.spent = self._collector.shouldStop
        return result

    def _run(self, index: int, following: int) -> Result:
        self._latest = index
        if self._classes[index] is not self._class:
            self._set_up(index)
        case, self.subjects[index] = self.subjects[index], None
        result = (
            self._module_trouble
            or self._class_trouble
            or self._call(case, self._collector)
            or _SILENCE
        )
        self.spent = self._collector.shouldStop
        is_last = not 0 <= following < len(self._classes)
        if is_last or self._classes[following] is not self._class:
            self._channel.leave_if_forked(int(result.fails))
            result = result.then(self.jump(None if is_last else following))
        return result

    def jump(self, index: Optional[int]) -> Result:
        collector, result = self._collector, PASSED
        wanted = None if index is None else self._classes[index]
        if self._class and wanted is not self._class:
            if class_has_fixtures(self._class):
                self._closed.update(self._span(self._latest, lambda other: other is self._class))
            result = self._tear_down(self._fixtures._tearDownPreviousClass, None, collector)
            # unittest finds the current module through the last class. This one needs no teardown.
            spent_class = {"__module__": self._class.__module__}
            collector._previousTestClass = type("TornDown", (), spent_class)
            self._class = self._class_trouble = None
        if self._module and (wanted is None or wanted.__module__ != self._module):
            if module_has_fixtures(sys.modules.get(self._module)):
                self._closed.update(self._span(self._latest, self._is_in_module))
            result = result.then(self._tear_down(self._fixtures._handleModuleTearDown, collector))
            collector._previousTestClass = self._module = self._module_trouble = None
        return result if result.fails else PASSED

    def reenters(self, index: int) -> bool:
        return index in self._closed

    def _tear_down(self, function: Callable[..., object], *args: Any) -> Result:
        self._channel.begin_teardown()
        result = self._call(function, *args) or PASSED
        self._channel.fixture(0, 0)
        return result.in_shared_teardown()

    def _set_up(self, index: int) -> None:
        case, kind = self.subjects[index], self._classes[index]
        fixtures, collector = self._fixtures, self._collector
        if kind.__module__ != self._module:
            self._module = kind.__module__
            if hasattr(sys.modules.get(self._module), "setUpModule"):
                self._announce(index, self._is_in_module)
            self._module_trouble = self._call(fixtures._handleModuleFixture, case, collector)
        if not self._module_trouble:
            set_up = getattr(getattr(kind, "setUpClass", None), "__func__", None)
            if set_up is not _PLAIN_SET_UP_CLASS:
                self._announce(index, lambda other: other is kind)
            self._class_trouble = self._call(fixtures._handleClassSetUp, case, collector)
        collector._previousTestClass = self._class = kind
        self._channel.fixture(0, 0)

    def _is_in_module(self, kind: type) -> bool:
        return kind.__module__ == self._module

    def _span(self, index: int, shares: Callable[[type], bool]) -> range:
        return span_around(index, len(self._classes), lambda at: shares(self._classes[at]))

    def _announce(self, index: int, shares: Callable[[type], bool]) -> None:
        span = self._span(index, shares)
        self._channel.fixture(self._first + span.start, len(span))

    def _call(self, function: Callable[..., object], *args: Any) -> Optional[Result]:
        try:
            function(*args)
        except BaseException as error:  # unittest lets KeyboardInterrupt and a few others through.
            self._collector.add(from_exception(error))
        result: Optional[Result] = self._collector.take()
        return result
