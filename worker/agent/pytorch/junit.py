"""Finds the JUnit files that a run of run_test.py leaves, and joins what the worker reads there."""

import json
import os
from typing import Callable, Dict, Iterable, Set, Tuple

Result = Tuple[str, str, str]  # The outcome, its message and the traceback.
File = Tuple[int, str]  # When it was written, and its path.
Reader = Callable[[str], str]  # Channel.read_junit


def find(folder: str) -> Set[File]:
    paths = [os.path.join(top, name) for top, _, names in os.walk(folder) for name in names]
    return {(os.stat(path).st_mtime_ns, path) for path in paths if path.endswith(".xml")}


def of_suite(files: Iterable[File], suite: str) -> Set[File]:
    """Those whose file or folder is named after the suite."""
    name = suite.rpartition("/")[2]
    return {file for file in files if any(name in part for part in file[1].split(os.sep)[-2:])}


def read(files: Iterable[File], reader: Reader) -> Dict[str, Result]:
    """Each test's result. A retry writes a later file, which wins unless it is a skip."""
    results: Dict[str, Result] = {}
    for _written, path in sorted(files):
        answer = json.loads(reader(path))
        if "problem" in answer:
            message = f"the report is damaged: {answer['problem']}"
            results[os.path.basename(path)] = ("error", message, "")
            continue
        last_tries = {(case[0], case[1]): case[2:] for case in answer["cases"]}
        latest: Dict[str, Result] = {}
        for (_, name), result in last_tries.items():
            # Two modules may have a test of one name, and a pass must not hide a failure.
            if latest.get(name, ("",))[0] not in ("failed", "error"):
                latest[name] = tuple(result)
        results.update(
            (name, result)
            for name, result in latest.items()
            if result[0] != "skipped" or name not in results
        )
    return results
