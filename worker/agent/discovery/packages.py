"""Lets a package's load_tests say which of its files are suites, as `unittest discover` does."""

import json
import os
import signal
import sys
import tempfile
from fnmatch import fnmatch
from typing import List

from ..inspection import modules
from ..inspection.files import is_readable
from ..inspection.source import Source

_LIMIT_SECONDS = 300


def heed_load_tests(files: List[str]) -> List[str]:
    """Returns the files, without those that the outermost load_tests above them leaves out."""
    asked: List[str] = []
    for package in sorted(filter(_has_load_tests, files), key=len):
        folder = os.path.join(os.path.dirname(package), "")
        if any(map(folder.startswith, asked)):
            continue
        asked.append(folder)
        below = [file for file in files if file.startswith(folder)]
        left_out = set(_ask(package, below))
        files = [file for file in files if file not in left_out]
    return files


def _has_load_tests(file: str) -> bool:
    is_package = os.path.basename(file) == "__init__.py" and is_readable(file)
    return is_package and Source(file).mentions("load_tests")


def _ask(package: str, files: List[str]) -> List[str]:
    """Imports in a child. If that fails, every file stays, and the suites report the failure."""
    with tempfile.TemporaryFile("w+") as answer:
        child = os.fork()
        if child == 0:
            try:
                signal.alarm(_LIMIT_SECONDS)
                json.dump(_left_out(package, files), answer)
                answer.flush()
                os._exit(0)
            finally:
                os._exit(1)
        has_answered = os.waitpid(child, 0)[1] == 0 and answer.tell() > 0
        answer.seek(0)
        return list(json.load(answer)) if has_answered else []


def _left_out(package: str, files: List[str]) -> List[str]:
    from ..on_unittest import cases

    root, name = modules.package_of(package)
    sys.path[:0] = [root, *modules.working_path(os.getcwd())]
    module = modules.import_file(package, name)
    if not hasattr(module, "load_tests"):
        return []
    own, suites = cases.divide_package(module)
    cases.check_loaded(own)
    return [
        file
        for file in files
        if (not own if file == package else _is_unittests(file) and file not in suites)
    ]


def _is_unittests(file: str) -> bool:
    """A load_tests has no say about a *_test.py, or about a folder that is no package."""
    has_name = fnmatch(os.path.basename(file), "test*.py") or file.endswith("/__init__.py")
    in_package = os.path.isfile(os.path.join(os.path.dirname(file), "__init__.py"))
    return has_name and in_package and is_readable(file)
