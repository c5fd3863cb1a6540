"""Boils what unittest says of one test, with its subtests, down to one result."""

import io
import sys
import unittest
from collections import Counter
from typing import Any, Dict, Optional

from ..serving.channel import Channel
from ..serving.result import PASSED, Result, exit_status, from_exception


class _Buffer(io.StringIO):
    """For unittest's --buffer. It lets the text through too, or a crash would lose it."""

    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self._channel = channel

    def write(self, text: str) -> int:
        count = super().write(text)
        self._channel.print(text.encode("utf-8", "backslashreplace"))
        return count


class Collector(unittest.TestResult):
    """As in unittest, `errors` and `failures` decide. A test's own run() may read them, add to
    them as PyTorch does for a broken CUDA context, or take a failure back to try again."""

    showAll = dots = False  # These and `stream` are there in the result of a text runner.

    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self._channel = channel
        self._testRunEntered = True
        self._stdout_buffer, self._stderr_buffer = _Buffer(channel), _Buffer(channel)
        self.stream = unittest.runner._WritelnDecorator(sys.stderr)
        # What the entries of those lists stand for, by their text, in the order of events.
        self._failings: Dict[str, Result] = {}
        self.reset()

    def reset(self) -> None:
        self._result: Optional[Result] = None
        self._skipped_subtest: Optional[Result] = None
        self._passed_subtest = False

    def add(self, result: Result) -> None:
        self._result = self._result.then(result) if self._result else result

    def take(self) -> Optional[Result]:
        if self.errors or self.failures or self.skipped:
            self._take_lists()
        result = self._result
        if result is None and self._skipped_subtest:
            result = PASSED if self._passed_subtest else self._skipped_subtest
        self.reset()
        return result

    def _take_lists(self) -> None:
        listed = {str(text): "error" for _, text in self.errors}
        listed.update((str(text), "failed") for _, text in self.failures)
        results = {text: result for text, result in self._failings.items() if text in listed}
        for text, outcome in listed.items():
            results.setdefault(text, Result(outcome, text.rstrip().rpartition("\n")[2], text))
        # Subtests without parameters may fail with the very same text.
        repeats = Counter(str(text) for _, text in self.errors + self.failures)
        for text, result in results.items():
            result.failures = repeats[text]
            self.add(result)
        if self.skipped and not (self._result or self._skipped_subtest):
            self.add(Result("skipped", str(self.skipped[0][1])))
        del self.errors[:], self.failures[:], self.skipped[:]
        self._failings.clear()

    def _add_exception(self, outcome: str, test: Any, info: Any, heading: str = "") -> None:
        error = info[1]
        if isinstance(error, SystemExit):
            self._channel.leave_if_forked(exit_status(error))
        try:
            trace = heading + self._exc_info_to_string(info, test)  # type: ignore[attr-defined]
        except Exception:  # The test's mocks are still in place, and may cover linecache.
            trace = "(no traceback could be made)\n"
        result = from_exception(error, outcome, trace)
        if result.fails:
            (self.failures if outcome == "failed" else self.errors).append((test, trace))
            self._failings[trace] = result
        else:
            self.add(result)

    def wasSuccessful(self) -> bool:
        return not (self.errors or self.failures or (self._result and self._result.fails))

    def addSuccess(self, test: Any) -> None:
        self.add(PASSED)

    def addFailure(self, test: Any, err: Any) -> None:
        self._add_exception("failed", test, err)

    def addError(self, test: Any, err: Any) -> None:
        is_fixture = not isinstance(test, unittest.TestCase)
        self._add_exception("error", test, err, f"In {test}:\n" if is_fixture else "")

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
            self._add_exception(outcome, test, err, f"In the subtest {subtest}:\n")

    def addDuration(self, test: Any, elapsed: float) -> None:
        """The session takes the time itself."""
