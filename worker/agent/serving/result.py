"""How a test ended."""

import os
import traceback
from copy import copy
from unittest import SkipTest

_AGENT_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep

# pytest.skip() and its kin work from a helper even where pytest does not run the test.
_PYTEST_OUTCOMES = {"Skipped": "skipped", "XFailed": "xfailed", "Failed": "failed"}


class Result:
    __slots__ = (
        "outcome",
        "message",
        "traceback",
        "strict",
        "fails",
        "failures",
        "shared_teardown",
    )

    def __init__(
        self, outcome: str, message: str = "", traceback: str = "", strict: bool = False
    ) -> None:
        self.outcome = outcome
        self.message = message
        self.traceback = traceback
        self.strict = strict
        self.fails = strict or outcome in ("failed", "error")
        self.failures = int(self.fails)  # How many separate failures this result stands for.
        self.shared_teardown = False  # One of them was in the teardown of a shared fixture.

    def then(self, later: "Result") -> "Result":
        """One outcome for two things that happened: the first failure, with every traceback."""
        if not self.fails:
            return later if later.fails or self.outcome == "passed" else self
        if not later.fails:
            return self
        both = copy(self)
        both.traceback += "\n" + later.traceback
        both.failures += later.failures
        both.shared_teardown |= later.shared_teardown
        return both

    def in_shared_teardown(self) -> "Result":
        """Returns the same result, with any failure marked as that of a shared teardown."""
        if not self.fails:
            return self
        marked = copy(self)
        marked.shared_teardown = True
        return marked


PASSED = Result("passed")


def describe(error: BaseException) -> str:
    """The end of a traceback: the exception's type and text."""
    kind = type(error)
    name = kind.__qualname__
    if kind.__module__ not in ("builtins", "__main__"):
        name = f"{kind.__module__}.{name}"
    try:
        text = str(error)
    except Exception:
        text = "<unprintable>"
    return f"{name}: {text}" if text else name


def exit_status(error: BaseException) -> int:
    """The status of an interpreter that this exception ends."""
    code = (error.code or 0) if isinstance(error, SystemExit) else 1
    return code if isinstance(code, int) else 1


def from_exception(error: BaseException, outcome: str = "error", trace: str = "") -> Result:
    if isinstance(error, SkipTest):
        return Result("skipped", str(error))
    kinds = [kind.__name__ for kind in type(error).__mro__]
    if "OutcomeException" in kinds:
        outcome = _PYTEST_OUTCOMES.get(kinds[0], outcome)
        if outcome in ("skipped", "xfailed"):
            return Result(outcome, str(error))
    return Result(outcome, describe(error), trace or _format(error))


def _format(error: BaseException) -> str:
    """The traceback, from the first frame that is not the agent's."""
    entry = error.__traceback__
    while entry and entry.tb_frame.f_code.co_filename.startswith((_AGENT_FOLDER, "<frozen")):
        entry = entry.tb_next
    return "".join(traceback.format_exception(type(error), error, entry))
