"""Reads the JUnit files that a run of run_test.py leaves."""

import os
from typing import Dict, Iterable, Set, Tuple
from xml.etree import ElementTree

Result = Tuple[str, str, str]  # The outcome, its message and the traceback.
File = Tuple[int, str]  # When it was written, and its path.


def find(folder: str) -> Set[File]:
    paths = [os.path.join(top, name) for top, _, names in os.walk(folder) for name in names]
    return {(os.stat(path).st_mtime_ns, path) for path in paths if path.endswith(".xml")}


def of_suite(files: Iterable[File], suite: str) -> Set[File]:
    """Those whose file or folder is named after the suite."""
    name = suite.rpartition("/")[2]
    return {file for file in files if any(name in part for part in file[1].split(os.sep)[-2:])}


def read(files: Iterable[File]) -> Dict[str, Result]:
    """Each test's result. A retry writes a later file, which wins unless it is a skip."""
    results: Dict[str, Result] = {}
    for _, path in sorted(files):
        try:
            cases = list(ElementTree.parse(path).iter("testcase"))
        except ElementTree.ParseError as error:
            results[os.path.basename(path)] = ("error", f"the report is damaged: {error}", "")
            continue
        latest: Dict[str, Result] = {}
        for case in cases:
            # pytest writes a nameless case for a test that it was about to start.
            if case.get("name"):
                name = _name(case, path)
                if latest.get(name, ("",))[0] not in ("failed", "error"):
                    latest[name] = _result(case)
        results.update(
            (name, result)
            for name, result in latest.items()
            if result[0] != "skipped" or name not in results
        )
    return results


def _name(case: ElementTree.Element, path: str) -> str:
    owner = case.get("classname", "").rpartition(".")[2]
    # In place of a class, a plain function has its module, which the folder is named after.
    module = os.path.basename(os.path.dirname(path)).rpartition(".")[2]
    name = case.get("name", "")
    return name if owner in ("", module) else f"{owner}::{name}"


def _result(case: ElementTree.Element) -> Result:
    for tag, outcome in (("error", "error"), ("failure", "failed"), ("skipped", "skipped")):
        child = case.find(tag)
        if child is not None:
            if outcome == "skipped" and "xfail" in child.get("type", "").lower():
                outcome = "xfailed"
            return outcome, child.get("message", ""), child.text or ""
    return "passed", "", ""
