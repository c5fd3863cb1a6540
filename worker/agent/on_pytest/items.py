"""Runs pytest's items one at a time, in any order."""

import inspect
import os
import re
from os import getpid
from typing import Any, Generator, List, Optional

import pytest

from ..on_unittest.native import NativeTests
from ..serving.channel import Channel
from ..serving.result import PASSED, Result, exit_status, from_exception
from ..serving.session import Tests, span_around
from .loop import OwnLoop
from .scopes import ScopeWatch
from .streams import Streams
from .teardown import TeardownWatch

# pytest 9 fails a test whose body passed with these words, after it has reported the subtests.
_ONLY_SUBTESTS_FAILED = re.compile(r"contains \d+ failed subtests?$")
_LEFT_OUT = Result("skipped", "The project's pytest_runtestloop did not run the test")


def result_of(report: Any, outcome: str) -> Result:
    """The message and the traceback of a report that did not pass."""
    longrepr = report.longrepr
    if isinstance(longrepr, tuple):
        reason = str(longrepr[2])
        return Result(outcome, reason[len("Skipped: ") :] if reason[:9] == "Skipped: " else reason)
    text = report.longreprtext
    message = getattr(getattr(longrepr, "reprcrash", None), "message", "")
    if not message:
        marked = [line[1:].strip() for line in text.splitlines() if line.startswith("E  ")]
        message = marked[-1] if marked else getattr(longrepr, "errorstring", text).strip()
    return Result(outcome, message, text)


def _judge(report: Any) -> Result:
    """What one phase of a test comes to, in pytest's own terms."""
    if hasattr(report, "wasxfail") and not report.failed:
        return Result("xpassed" if report.passed else "xfailed", str(report.wasxfail))
    if report.passed:
        return PASSED
    if report.skipped:
        return result_of(report, "skipped")
    if report.when != "call":
        return result_of(report, "error")
    result = result_of(report, "failed")
    if isinstance(report.longrepr, str) and _ONLY_SUBTESTS_FAILED.match(report.longrepr):
        result.failures = 0
    if result.message.startswith(
        ("[XPASS(strict)]", "Unexpected success", "Failed: Unexpected success")
    ):
        return Result("xpassed", result.message, strict=True)
    return result


class NativeItem(pytest.Item):
    """A test that only unittest knows. As an item, it is subject to -k and to pytest's hooks."""

    case: Any = None

    @classmethod
    def for_case(cls, parent: Any, name: str, case: Any) -> "NativeItem":
        item: NativeItem = cls.from_parent(parent, name=name)
        item.case = case
        return item

    def runtest(self) -> None:
        raise AssertionError("PytestTests gives it to unittest")


class PytestTests(Tests):
    framework = "pytest"

    def __init__(
        self,
        channel: Channel,
        session: Any,
        items: List[Any],
        streams: Optional[Streams],
        loop: Optional[OwnLoop],
    ) -> None:
        self._items = [item for item in items if not isinstance(item, NativeItem)]
        others = [item for item in items if isinstance(item, NativeItem)]
        self._native = NativeTests(
            channel,
            [item.case for item in others],
            [item.name for item in others],
            len(self._items),
        )
        names = [item.nodeid.partition("::")[2] or item.name for item in self._items]
        super().__init__(names + self._native.names, self._items + self._native.subjects)
        self._channel = channel
        self._session = session
        self._index = 0
        self._result: Optional[Result] = None
        self._was_called = False
        self._logs = ""
        self._streams = streams
        self._loop = loop
        self._was_rerun = False
        self._teardown = TeardownWatch(channel)
        session.config.pluginmanager.register(self._teardown)
        self._scopes = ScopeWatch(self._items)
        if not loop:  # A project's own loop tears everything down after each test.
            session.config.pluginmanager.register(self._scopes)

    def run(self, index: int, following: int) -> Result:
        if index >= len(self._items):
            result = self._native.run(index - len(self._items), following - len(self._items))
            self.spent = self._native.spent
            return result
        item = self._items[index]
        next_item = self._items[following] if following < len(self._items) else None
        self._scopes.running = index
        self._index, self._result, self._logs, self._was_called = index, None, "", False
        self._teardown.failure, self._was_rerun = None, False
        try:
            if self._loop:
                self._loop.run(item)
                self._result = self._result or _LEFT_OUT
            else:
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=next_item)
        except BaseException as error:  # pytest.exit(), KeyboardInterrupt, or a plugin's bug.
            self._add(from_exception(error, "failed"))
            self.spent = True
        if self._streams:
            self._channel.restore_output()
            self._streams.restore()
        result = self._result or Result("error", "pytest reported no outcome")
        if self._teardown.failure:
            # A plugin's further try did not have the fixture, so its pass proves nothing.
            if self._was_rerun and not result.fails:
                result = result.then(self._teardown.failure)
            result = result.in_shared_teardown()
        if result is PASSED and not self._was_called:  # As under --setup-only.
            return Result("skipped", "pytest set the test up, and did not call it")
        if result.fails:
            self._channel.print(self._logs.encode("utf-8", "replace"))
        return result

    def jump(self, index: Optional[int]) -> Result:
        is_native = index is not None and index >= len(self._items)
        result = self._native.jump(
            None if index is None or not is_native else index - len(self._items)
        )
        following = None if index is None or is_native else self._items[index]
        state = self._session._setupstate
        try:
            if "item" in inspect.signature(state.teardown_exact).parameters:  # Before pytest 7.
                state.teardown_exact(None, following)
            else:
                state.teardown_exact(following)
        except BaseException as error:
            result = result.then(from_exception(error))
        return result

    def reenters(self, index: int) -> bool:
        if index >= len(self._items):
            return self._native.reenters(index - len(self._items))
        return self._scopes.reenters(index)

    def _add(self, result: Result) -> None:
        self._result = self._result.then(result) if self._result else result

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        is_subtest = hasattr(report, "context")
        # Where a project's own loop repeats a test, each time counts.
        starts_again = report.when == "setup" and not (is_subtest or self._loop)
        if report.outcome == "rerun" or starts_again:
            self._result = None  # A plugin tries the test again, and the last try counts.
        if report.outcome != "rerun" and (report.failed or not is_subtest):
            self._add(_judge(report))
        self._was_rerun |= report.outcome == "rerun"
        self._was_called |= report.when == "call"
        if report.when == "teardown":
            self._logs = "".join(f"--- {title} ---\n{text}\n" for title, text in report.sections)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        """Stops a forked child before it tears down fixtures that its parent still needs."""
        pid = getpid()  # Not the session's under pytest-forked, whose child must go on.
        outcome = yield
        if getpid() != pid:
            os._exit(exit_status(outcome.excinfo[1]) if outcome.excinfo else 0)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, None]:
        if fixturedef.scope == "function" or hasattr(request, "param"):
            yield
            return

        def shares(at: int) -> bool:
            item = self._items[at]
            uses = fixturedef.argname in getattr(item, "fixturenames", ())
            return uses and request.node in item.listchain()

        span = span_around(self._index, len(self._items), shares)
        self._channel.fixture(span.start, len(span))
        yield
        self._channel.fixture(0, 0)
