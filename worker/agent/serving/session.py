"""Lists a suite's tests, and runs those that the worker asks for, whatever their framework."""

import atexit
import gc
import os
import sys
from time import perf_counter
from typing import Any, Callable, Iterator, List, NamedTuple, Optional, Sequence, Tuple

from ..inspection import fingerprint
from ..pytorch import hooks, worlds
from .channel import Channel
from .result import PASSED, Result, from_exception
from .skips import SkipWatch

# The one test of a suite that skips itself as a whole.
MODULE_TEST_NAME = "(module)"
# Loading makes much that stays, and searching it for garbage takes up to a third of the time.
LOADING_GC_THRESHOLD = 200_000


class Tests:
    """The tests of a framework, in collected order."""

    framework = "unittest"
    # Set when the framework wants no more tests in this process. The rest go to another.
    spent = False

    def __init__(self, names: List[str], subjects: List[Any]) -> None:
        self.names = names
        self.subjects = subjects

    def run(self, index: int, following: int) -> Result:
        """Runs a test, and tears down the fixtures that the one expected next does not share. That
        may lie past the end of the list."""
        raise NotImplementedError

    def jump(self, index: Optional[int]) -> Result:
        """The next test is not the expected one: tears down what this one does not share."""
        return PASSED

    def reenters(self, index: int) -> bool:
        """Whether the test needs a class or module whose fixtures this process has torn down."""
        return False


class Calls(Tests):
    """Tests that are functions, each of which returns its outcome, message and traceback."""

    def __init__(self, calls: Sequence[Tuple[str, Callable[[], Tuple[str, str, str]]]]) -> None:
        super().__init__([name for name, _ in calls], [None] * len(calls))
        self._calls = calls

    def run(self, index: int, following: int) -> Result:
        try:
            return Result(*self._calls[index][1]())
        except Exception as error:
            return from_exception(error)


def skipped(names: List[str], reason: str) -> Tests:
    return Calls([(name, lambda: ("skipped", reason, "")) for name in names])


def span_around(index: int, count: int, belongs: Callable[[int], bool]) -> range:
    """The unbroken run of indices that belong with this one."""
    first, end = index, index + 1
    while first > 0 and belongs(first - 1):
        first -= 1
    while end < count and belongs(end):
        end += 1
    return range(first, end)


class Command(NamedTuple):
    """How a user would run the suite, in a shell's words."""

    whole: str
    # A test's name is appended to this, with `separator` for each "::". Empty if that cannot work.
    prefix: str = ""
    separator: str = "::"


class Session:
    def __init__(self, channel: Channel, forked: bool, skips: SkipWatch, is_unsplit: bool) -> None:
        """`is_unsplit` says that the worker gives all the tests at once, and takes none back."""
        self.channel = channel
        self.served = False
        self.has_failed = False
        self.is_trial = False  # Then how the process ends counts for nothing.
        self.command = Command("")
        self.source = ""  # The text of the suite's file.
        self._forked = forked
        self._skips = skips
        self._is_unsplit = is_unsplit
        # In an attribute, it is out of the reach of libraries that freeze time in every module.
        self._clock = perf_counter
        self._gc_threshold = gc.get_threshold()[0]
        gc.set_threshold(LOADING_GC_THRESHOLD)
        self.tell_shortcuts(replaces_pytest=False)

    def tell_shortcuts(self, replaces_pytest: bool) -> None:
        """The worker hears at once, since it loads the suite without them if this load fails."""
        self.channel.say("shortcuts", f"{self._forked:d}", f"{replaces_pytest:d}")
        self.channel.flush()

    def set_command(self, command: Command) -> None:
        self.command = command
        self.channel.say("command", *command)
        self.channel.flush()

    def serve(self, tests: Tests) -> None:
        """Returns when the worker has no more tests for this process."""
        self.served = True
        channel, clock = self.channel, self._clock
        channel.watch_stacks()
        has_torch = "torch" in sys.modules
        self._list(tests, has_torch)
        if gc.get_threshold()[0] == LOADING_GC_THRESHOLD:  # Else the suite has chosen its own.
            gc.set_threshold(self._gc_threshold)

        self._skips.start()
        for index, following in self._turns(tests):
            subject = tests.subjects[index] if has_torch else None
            device = "" if subject is None else hooks.device_of(subject)

            channel.begin(index)
            started = clock()
            result = tests.run(index, following)
            us = max(1, int((clock() - started) * 1e6))
            if subject is not None:
                tests.spent |= hooks.spoils_class(subject)
                reason = result.outcome == "passed" and hooks.hidden_skip(subject)
                result = Result("skipped", reason) if reason else result
            fails = result.fails
            channel.leave_if_forked(int(fails))
            self.has_failed |= fails
            skip = result.outcome == "skipped"
            gpus_wanted = hooks.gpus_wanted(result.message) if skip else 0
            is_late = skip and self._skips.was_late(result.message)
            channel.end(index, result, us, device, gpus_wanted, is_late)
        self._jump(tests, None)
        channel.say("done")
        channel.flush()
        if self.is_trial and hasattr(gc, "freeze"):
            gc.freeze()  # pytest searches the whole heap for garbage five times as it ends.

    def close(self) -> None:
        """Spares a trial the unloading of its libraries, which takes PyTorch half a second."""
        if self.is_trial:
            atexit._run_exitfuncs()
            os._exit(0)

    def _turns(self, tests: Tests) -> Iterator[Tuple[int, int]]:
        """Yields each test to run, with the one expected after it.

        No runner sets up again what it has torn down, and fixtures count on that. So the turns end
        before such a test, which goes to another process with the rest.
        """
        take = self.channel.take
        index, has_gone_back = take(), False
        while index is not None:
            # Otherwise the next test stays in the queue, from which the worker can take it back.
            ahead = take() if self._is_unsplit else None
            expected = ahead if ahead is not None and ahead < index else index + 1
            yield index, expected
            if tests.spent:
                return
            last, index = index, ahead if self._is_unsplit else take()
            if index is None:
                return
            has_gone_back |= index <= last
            if has_gone_back and tests.reenters(index):
                return
            if index != expected:
                self._jump(tests, index)

    def _list(self, tests: Tests, has_torch: bool) -> None:
        fingerprints = fingerprint.of_tests(tests.names, tests.subjects, self.source)
        for name, subject, number in zip(tests.names, tests.subjects, fingerprints):
            self.channel.list_test(name, number)
            if has_torch and subject is not None:
                alone, gpus = hooks.is_serial(subject), worlds.gpus_up_to(subject)
                if alone or gpus:
                    self.channel.say("needs", f"{alone:d}", str(gpus))
        self.channel.say("loaded", tests.framework)
        self.channel.flush()

    def _jump(self, tests: Tests, index: Optional[int]) -> None:
        self.channel.flush()
        result = tests.jump(index)
        self.channel.leave_if_forked(0)
        if result.fails:
            self.fault(result)

    def fault(self, result: Result) -> None:
        """Something went wrong outside the tests. A skip in loading skips the whole suite."""
        if result.fails:
            self.has_failed = True
            self.channel.fault(result)
        elif not self.served:
            self.serve(skipped([MODULE_TEST_NAME], result.message))
