"""The side of ranks.py that runs in each spawned rank. It imports nothing of the agent."""

import unittest
from typing import Any, Callable, Iterator, Sequence, Tuple

Answer = Tuple[str, str, str]  # The outcome, its message and the traceback.


class _Outcome(unittest.TestResult):
    """Keeps the fixtures of a class set up from one test to the next."""

    _testRunEntered = True
    message = ""

    def _exc_info_to_string(self, info: Any, test: Any) -> str:
        self.message = self.message or f"{info[0].__name__}: {info[1]}"
        return str(super()._exc_info_to_string(info, test))  # type: ignore[misc]

    def take(self, otherwise: Answer) -> Answer:
        trace = "\n".join(text for _, text in self.errors + self.failures)
        answer = otherwise
        if trace:
            answer = "error" if self.errors else "failed", self.message, trace
        elif self.unexpectedSuccesses:
            answer = "xpassed", "Unexpected success", ""
        elif self.expectedFailures:
            answer = "xfailed", "", ""
        elif self.skipped:
            answer = "skipped", str(self.skipped[0][1]), ""
        elif self.testsRun:
            answer = "passed", "", ""
        del self.errors[:], self.failures[:], self.skipped[:]
        del self.unexpectedSuccesses[:], self.expectedFailures[:]
        self.message, self.testsRun = "", 0
        return answer


def _cases(node: Any) -> Iterator[Any]:
    if isinstance(node, unittest.TestSuite):
        for member in node:
            yield from _cases(member)
    else:
        yield node


def enter(rank: int, pipes: Sequence[Any], function: Callable[..., Any], *args: Any) -> None:
    """Calls the script's function for this rank, and takes over the first suite that it runs."""
    pipe = pipes[rank]
    for other in set(pipes) - {pipe}:
        other.close()
    plain_run = unittest.TestSuite.run

    def run(suite: Any, result: Any, debug: bool = False) -> Any:
        unittest.TestSuite.run = plain_run  # type: ignore[method-assign]
        cases = list(_cases(suite))
        pipe.send([f"{type(case).__name__}::{case._testMethodName}" for case in cases])
        outcome = _Outcome()
        for index in iter(pipe.recv, None):
            unittest.TestSuite([cases[index]]).run(outcome)
            pipe.send(outcome.take(("skipped", "a fixture of its class or module skipped", "")))
        outcome._testRunEntered = False
        unittest.TestSuite().run(outcome)
        pipe.send(outcome.take(("passed", "", "")))
        result.testsRun += 1  # Python 3.12 exits with an error if none ran.
        return result

    unittest.TestSuite.run = run  # type: ignore[method-assign, assignment]
    function(rank, *args)
