"""Runs unittest's tests one at a time, in any order, with unittest's own handling of fixtures."""

import sys
import unittest
from typing import Any, Callable, List, Optional, Tuple

from .cases import wrappers_of
from .channel import Channel
from .result import PASSED, Result, exit_status, from_exception
from .session import Tests, span_around

_PLAIN_SET_UP_CLASS = vars(unittest.TestCase)["setUpClass"].__func__
_SILENCE = Result("skipped", "A run() of the test or its suite reported no outcome")


class _Collector(unittest.TestResult):
    """Boils what unittest says of one test, with its subtests, down to one result."""

    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self._channel = channel
        self._testRunEntered = True
        self.reset()

    def reset(self) -> None:
        self._result: Optional[Result] = None
        self._skipped_subtest: Optional[Result] = None
        self._passed_subtest = False

    def add(self, result: Result) -> None:
        self._result = self._result.then(result) if self._result else result

    def take(self) -> Optional[Result]:
        # PyTorch reports a broken CUDA context by adding to this list.
        while self.failures:
            text = str(self.failures.pop()[1])
            self.add(Result("failed", text, text))
        result = self._result
        if result is None and self._skipped_subtest:
            result = PASSED if self._passed_subtest else self._skipped_subtest
        self.reset()
        return result

    def add_exception(self, outcome: str, test: Any, info: Any, heading: str = "") -> None:
        error = info[1]
        if isinstance(error, SystemExit):
            self._channel.leave_if_forked(exit_status(error))
        try:
            trace = heading + self._exc_info_to_string(info, test)  # type: ignore[attr-defined]
        except Exception:  # The test's mocks are still in place, and may cover linecache.
            trace = "(no traceback could be made)\n"
        self.add(from_exception(error, outcome, trace))

    def wasSuccessful(self) -> bool:
        return not (self.failures or (self._result and self._result.fails))

    def addSuccess(self, test: Any) -> None:
        self.add(PASSED)

    def addFailure(self, test: Any, err: Any) -> None:
        self.add_exception("failed", test, err)

    def addError(self, test: Any, err: Any) -> None:
        is_fixture = not isinstance(test, unittest.TestCase)
        self.add_exception("error", test, err, f"In {test}:\n" if is_fixture else "")

    def addSkip(self, test: Any, reason: str) -> None:
        if type(test).__name__ == "_SubTest":
            self._skipped_subtest = Result("skipped", str(reason))
        else:
            self.add(Result("skipped", str(reason)))

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        self.add(Result("xfailed"))

    def addUnexpectedSuccess(self, test: Any) -> None:
        self.add(Result("xpassed", "Unexpected success", strict=True))

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err is None:
            self._passed_subtest = True
        else:
            outcome = "failed" if issubclass(err[0], test.failureException) else "error"
            self.add_exception(outcome, test, err, f"In the subtest {subtest}:\n")

    def addDuration(self, test: Any, elapsed: float) -> None:
        """The session takes the time itself."""


class NativeTests(Tests):
    def __init__(
        self, channel: Channel, cases: List[Any], names: List[str], first: int = 0
    ) -> None:
        """`first` is the place of the first case in the list that the worker knows."""
        super().__init__(names, cases)
        self._channel = channel
        self._first = first
        self._classes: List[type] = [type(case) for case in cases]
        self._collector: Any = _Collector(channel)
        self._fixtures: Any = unittest.TestSuite()
        self._class: Optional[type] = None
        self._module: Optional[str] = None
        # What stands for each test of a class or module whose fixture failed or skipped.
        self._class_trouble: Optional[Result] = None
        self._module_trouble: Optional[Result] = None

    def show_locals(self, wanted: bool) -> None:
        self._collector.tb_locals = wanted

    def run(self, index: int) -> Result:
        wrappers = wrappers_of(self.subjects[index])
        return self._run_within(wrappers, index) if wrappers else self._run(index)

    def _run_within(self, wrappers: Tuple[Any, ...], index: int) -> Result:
        """Runs custom suites around this one test, since the next may be from anywhere."""
        if not wrappers:
            return self._run(index).then(self.jump(None))
        results = [self.jump(None)]
        inner: Any = unittest.TestSuite()
        inner.run = lambda *_: results.append(self._run_within(wrappers[1:], index))
        wrappers[0]._tests = [inner]
        trouble = self._call(wrappers[0], unittest.TestResult())
        ran = results[1] if results[1:] else trouble or _SILENCE
        return ran.then(results[0]).then(trouble or PASSED)

    def _run(self, index: int) -> Result:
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
        following = index + 1 if index + 1 < len(self._classes) else None
        if following is None or self._classes[following] is not self._class:
            self._channel.leave_if_forked(int(result.fails))
            result = result.then(self.jump(following))
        return result

    def jump(self, index: Optional[int]) -> Result:
        collector, result = self._collector, PASSED
        wanted = None if index is None else self._classes[index]
        if self._class and wanted is not self._class:
            result = self._call(self._fixtures._tearDownPreviousClass, None, collector) or PASSED
            # unittest finds the current module through the last class. This one needs no teardown.
            spent_class = {"__module__": self._class.__module__}
            collector._previousTestClass = type("TornDown", (), spent_class)
            self._class = self._class_trouble = None
        if self._module and (wanted is None or wanted.__module__ != self._module):
            ended = self._call(self._fixtures._handleModuleTearDown, collector)
            result = result.then(ended or PASSED)
            collector._previousTestClass = self._module = self._module_trouble = None
        return result if result.fails else PASSED

    def _set_up(self, index: int) -> None:
        case, kind = self.subjects[index], self._classes[index]
        fixtures, collector = self._fixtures, self._collector
        if kind.__module__ != self._module:
            self._module = kind.__module__
            if hasattr(sys.modules.get(self._module), "setUpModule"):
                self._announce(index, lambda other: other.__module__ == self._module)
            self._module_trouble = self._call(fixtures._handleModuleFixture, case, collector)
        if not self._module_trouble:
            set_up = getattr(getattr(kind, "setUpClass", None), "__func__", None)
            if set_up is not _PLAIN_SET_UP_CLASS:
                self._announce(index, lambda other: other is kind)
            self._class_trouble = self._call(fixtures._handleClassSetUp, case, collector)
        collector._previousTestClass = self._class = kind
        self._channel.fixture(0, 0)

    def _announce(self, index: int, shares: Callable[[type], bool]) -> None:
        span = span_around(index, len(self._classes), lambda at: shares(self._classes[at]))
        self._channel.fixture(self._first + span.start, len(span))

    def _call(self, function: Callable[..., object], *args: Any) -> Optional[Result]:
        try:
            function(*args)
        except BaseException as error:  # unittest lets KeyboardInterrupt and a few others through.
            self._collector.add(from_exception(error))
        result: Optional[Result] = self._collector.take()
        return result
