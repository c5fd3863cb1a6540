"""The files that pytest or unittest would take, as far as can be told without either."""

import fnmatch
import os
import re
from typing import Iterator, List

from .source import Source

# pytest's default for norecursedirs.
_SKIPPED_FOLDERS = "*.egg .* _darcs build CVS dist node_modules venv {arch} __pycache__".split()
_ENVIRONMENT_SIGNS = ("pyvenv.cfg", "conda-meta", os.path.join("bin", "activate"))
_IMPORTS_TESTS = r"from [\w.]*\btest_\w+ import"
_MAY_HOLD_CASE = r"\n\s*(?:from [\w.]+ import|class \w+\()"


def _is_run(folder: str, journal: str) -> bool:
    return os.path.isfile(os.path.join(folder, journal)) and not any(
        name.endswith(".py") for name in os.listdir(folder)
    )


def _is_skipped(folder: str, journal: str) -> bool:
    return (
        any(fnmatch.fnmatch(os.path.basename(folder), pattern) for pattern in _SKIPPED_FOLDERS)
        or any(os.path.exists(os.path.join(folder, sign)) for sign in _ENVIRONMENT_SIGNS)
        or _is_run(folder, journal)
    )


def walk(root: str, patterns: List[str], journal: str) -> Iterator[str]:
    """Yields the test files, and whatever may hold tests but cannot be read.

    `patterns` are pytest's python_files, if it has any. `journal` marks a run folder.
    """
    seen = set()
    errors: List[OSError] = []
    for folder, folders, names in os.walk(root, onerror=errors.append, followlinks=True):
        seen.add(os.path.realpath(folder))
        folders[:] = [
            name
            for name in sorted(folders)
            if os.path.realpath(os.path.join(folder, name)) not in seen
            and not _is_skipped(os.path.join(folder, name), journal)
        ]
        for name in sorted(names):
            path = os.path.join(folder, name)
            if name.endswith(".py"):
                if is_test_file(path, patterns):
                    yield path
            elif "." not in name and not os.path.exists(path) and not _is_skipped(path, journal):
                yield path  # The link may have led to a folder.
    yield from (error.filename for error in errors)


def is_readable(path: str) -> bool:
    return os.access(path, os.R_OK) and (os.path.isfile(path) or os.path.isdir(path))


def has_pytest_name(path: str) -> bool:
    name = os.path.basename(path)
    return name.startswith("test_") or name.endswith("_test.py")


def is_test_file(path: str, patterns: List[str]) -> bool:
    name = os.path.basename(path)
    if name.startswith(".") or not os.path.lexists(path):
        return False
    if patterns:
        return any(fnmatch.fnmatch(name, pattern) for pattern in patterns)
    if has_pytest_name(path):
        return True
    if not (name == "__init__.py" or name.startswith("test")):
        return False
    if not is_readable(path):
        return True
    source = Source(path)
    # unittest takes every test*.py, but one that imports nothing cannot hold a TestCase.
    return _adds_tests(source, path) if name == "__init__.py" else source.mentions("import")


def may_be_helper(path: str) -> bool:
    """Whether a test file is such as testing.py, of which only an import tells if it has tests."""
    if has_pytest_name(path) or not is_readable(path):
        return False
    source = Source(path)
    if source.mentions("def load_tests") or re.search(_IMPORTS_TESTS, source.text):
        return False
    return not (source.has_test_methods and re.search(r"class \w+\((?!object\))", source.text))


def _adds_tests(package: Source, path: str) -> bool:
    """Whether a package's own file may have a say in its tests."""
    is_for_tests = os.path.basename(os.path.dirname(path)).startswith("test")
    return package.mentions("TestCase", "load_tests") or (
        is_for_tests and bool(re.search(_MAY_HOLD_CASE, package.text))
    )
