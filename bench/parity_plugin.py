"""A pytest plugin that limits run_test.py's suites to a sample, and notes their outcomes.

$PARITY_PART names the folder of a part, which parity_pytorch.py describes.
"""

import gc
import importlib.util
import json
import multiprocessing
import os
import sys
import threading
from pathlib import Path
from typing import Any, Dict, List

import pytest


def read_request() -> Any:
    return json.loads((Path(os.environ["PARITY_PART"]) / "sample.json").read_text())


def note(suite: str, **facts: Any) -> None:
    """Writes at once, because the next test may end the process."""
    with (Path(os.environ["PARITY_PART"]) / "reference.jsonl").open("a") as log:
        log.write(json.dumps({"suite": suite, **facts}) + "\n")


def name_of(node: Any) -> str:
    return str(node.nodeid).partition("::")[2]


class Witness:
    def __init__(self, suite: str, request: Dict[str, Any]) -> None:
        self._suite, self._sample = suite, request["tests"][suite]
        self._retries, self._timeout_s = request["retries"], request["timeout_s"]
        self._outcome = ""

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            note(self._suite, test="(load)", outcome="failed")

    def pytest_collection_modifyitems(self, items: List[Any]) -> None:
        note(self._suite, collected=[name_of(item) for item in items])
        items[:] = [item for item in items if name_of(item) in self._sample]

    # The tree's own plugins cut the list when they continue a suite in a new process.
    pytest.hookimpl(tryfirst=True)(pytest_collection_modifyitems)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._outcome = "passed"
        note(self._suite, test=nodeid.partition("::")[2], outcome="crashed")  # Unless it ends.
        self._timer = threading.Timer(self._timeout_s, self._give_up, [nodeid.partition("::")[2]])
        self._timer.daemon = True
        self._timer.start()

    def pytest_runtest_logfinish(self) -> None:
        self._timer.cancel()

    def _give_up(self, test: str) -> None:
        """Outside its CI, run_test.py would wait for ever. The suite's other tests are lost."""
        note(self._suite, test=test, outcome="timed_out")
        for child in multiprocessing.active_children():
            child.kill()
        os._exit(0)

    def pytest_runtest_logreport(self, report: Any) -> None:
        outcome = report.outcome
        if hasattr(report, "wasxfail"):
            outcome = "xpassed" if report.passed else "xfailed"
        elif report.failed and report.longreprtext.endswith("Unexpected success"):
            outcome = "xpassed"
        if self._outcome == "passed" or report.failed:
            self._outcome = outcome
        if report.when == "teardown":
            note(self._suite, test=name_of(report), outcome=self._outcome)

    def pytest_sessionfinish(self, session: Any) -> None:
        if not self._retries and session.exitstatus == 1:
            session.exitstatus = 0  # run_test.py tries a test again if it learns of a failure.
        if not session.config.option.collectonly:
            gc.freeze()  # The collections on the way out take a third of a small suite's time.


def pytest_configure(config: Any) -> None:
    request = read_request()
    suite = os.path.splitext(os.path.relpath(sys.argv[0], request["tree"]))[0]
    variant = os.environ.get("TEST_REPORT_SOURCE_OVERRIDE")
    if variant:  # run_test.py leaves its placeholder backend out of that variable.
        suite = f"dist-{os.environ['BACKEND']}-init-{variant.rpartition('-')[2]}/{suite}"
    if suite not in request["tests"]:  # A test has started a pytest of its own.
        return
    if not request["retries"]:
        config.option.maxfail, config.option.reruns = 0, None
    config.pluginmanager.register(Witness(suite, request))


def watch_doctests() -> None:
    """Does the plugin's work for the doctests, which run_test.py runs in its own process."""
    if not importlib.util.find_spec("xdoctest"):
        return
    import xdoctest.runner

    run_examples = xdoctest.runner._run_examples

    def run_sample(examples: List[Any], *args: Any, **options: Any) -> Dict[str, int]:
        names = [f"{example.modname}::{example.unique_callname}" for example in examples]
        note("doctests", collected=names)
        sample, failures = read_request()["tests"]["doctests"], 0
        for name, example in zip(names, examples):
            if name in sample:
                summary = run_examples([example], *args, **options)
                outcomes = [key for key in ("failed", "skipped", "passed") if summary[f"n_{key}"]]
                note("doctests", test=name, outcome=outcomes[0])
                failures += summary["n_failed"]
        return {"n_failed": failures}

    xdoctest.runner._run_examples = run_sample
