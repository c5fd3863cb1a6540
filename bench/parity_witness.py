"""Runs a package under a framework, and writes the outcomes by suite and test, for bench/parity.

parity_witness.py FILE pytest|unittest MODULE [OPTION...]
"""

import collections
import importlib.util
import json
import os
import sys
import unittest
from typing import Any, DefaultDict, Dict, List

Outcomes = DefaultDict[str, Dict[str, str]]


class PytestWitness:
    def __init__(self, package: str, outcomes: Outcomes) -> None:
        self._package = package
        self._outcomes = outcomes
        self._suites: Dict[str, str] = {}

    def _note(self, node: Any) -> None:
        spec = importlib.util.find_spec(self._package)
        assert spec
        parts = [self._package]
        for folder in spec.submodule_search_locations or []:
            parts += os.path.relpath(str(node.fspath), folder).split(os.sep)
        parts[-1] = parts[-1][: -len(".py")] if parts[-1].endswith(".py") else parts[-1]
        self._suites[node.nodeid] = ".".join(part for part in parts if part != "__init__")

    def pytest_collectstart(self, collector: Any) -> None:
        self._note(collector)

    def pytest_runtest_protocol(self, item: Any) -> None:
        self._note(item)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            tests = self._outcomes[self._suites[report.nodeid]]
            tests["(load)" if report.failed else "(module)"] = report.outcome

    def pytest_runtest_logreport(self, report: Any) -> None:
        outcome = report.outcome
        if hasattr(report, "wasxfail"):
            outcome = "xpassed" if report.passed else "xfailed"
        if hasattr(report, "context") and not report.failed:  # It is a subtest's.
            return
        tests, name = self._outcomes[self._suites[report.nodeid]], report.nodeid.partition("::")[2]
        if tests.get(name, "passed") == "passed":
            tests[name] = outcome


def run_unittest(module: str, outcomes: Outcomes) -> None:
    """The module is one suite. Its tests that a failed fixture kept from starting are left out."""
    names: List[str] = []
    ran: Dict[str, str] = {}

    namespace = vars(importlib.import_module(module))

    def name_of(kind: type) -> str:
        """testfan calls a class what the module calls it, as pytest does."""
        aliases = [key for key, value in namespace.items() if value is kind]
        return aliases[-1] if aliases and kind.__name__ not in aliases else kind.__name__

    class Result(unittest.TestResult):
        def startTest(self, test: Any) -> None:
            is_doctest = type(test).__module__ == "doctest"
            name = test.id() if is_doctest else f"{name_of(type(test))}::{test._testMethodName}"
            names.append(name)
            count = names.count(name)
            self.name = name if count == 1 else f"{name}#{count}"
            self.before = self.counts()

        def counts(self) -> Dict[str, int]:
            return {
                "failed": len(self.errors + self.failures),
                "xpassed": len(self.unexpectedSuccesses),
                "xfailed": len(self.expectedFailures),
                "skipped": sum(type(test).__name__ != "_SubTest" for test, _ in self.skipped),
            }

        def stopTest(self, test: Any) -> None:
            grown = [key for key, count in self.counts().items() if count > self.before[key]]
            ran[self.name] = grown[0] if grown else "passed"

    unittest.defaultTestLoader.loadTestsFromName(module).run(Result())
    outcomes[module] = ran


def main(file: str, framework: str, module: str, *options: str) -> None:
    sys.path[0], file = os.getcwd(), os.path.abspath(file)
    outcomes: Outcomes = collections.defaultdict(dict)
    if framework == "pytest":
        args = ["-qq", "--tb=no", "-rN", "--continue-on-collection-errors", "--disable-warnings"]
        pytest = importlib.import_module("pytest")
        pytest.main([*args, *options, "--pyargs", module], [PytestWitness(module, outcomes)])
    else:
        run_unittest(module, outcomes)
    with open(file, "w", encoding="utf-8") as out:
        json.dump(outcomes, out)


if __name__ == "__main__":
    main(*sys.argv[1:])
