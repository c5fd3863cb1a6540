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
_OWN_PATTERN = r"""["'](?!test_?\*)[^"'\n]*\*[^"'\n]*["']"""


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
    """`patterns` are pytest's python_files, if it has any. `journal` marks a run folder."""
    seen = set()
    for folder, folders, names in os.walk(root, followlinks=True):
        seen.add(os.path.realpath(folder))
        folders[:] = [
            name
            for name in sorted(folders)
            if os.path.realpath(os.path.join(folder, name)) not in seen
            and not _is_skipped(os.path.join(folder, name), journal)
        ]
        for name in sorted(names):
            if name.endswith(".py") and is_test_file(os.path.join(folder, name), patterns):
                yield os.path.join(folder, name)


def is_test_file(path: str, patterns: List[str]) -> bool:
    name = os.path.basename(path)
    if name.startswith(".") or not os.path.isfile(path):
        return False
    if patterns:
        return any(fnmatch.fnmatch(name, pattern) for pattern in patterns)
    if name.startswith("test_") or name.endswith("_test.py"):
        return True
    if name == "__init__.py":
        return _adds_tests(Source(path))
    # unittest also takes tests.py and testfoo.py; testing.py and testutils.py are often helpers.
    return name.startswith("test") and _has_cases(Source(path))


def _has_cases(source: Source) -> bool:
    if source.mentions("def load_tests") or re.search(_IMPORTS_TESTS, source.text):
        return True
    return source.has_test_methods and bool(re.search(r"class \w+\((?!object\))", source.text))


def _adds_tests(package: Source) -> bool:
    """Whether a package's own file gives unittest more than the test files beside it."""
    if package.mentions("TestCase") and package.has_test_methods:
        return True
    only_discovers = (
        package.mentions(".discover(", "load_package_tests(")
        and not package.mentions("doctest", "loadTestsFrom")
        and not re.search(_OWN_PATTERN, package.text)
    )
    return package.mentions("def load_tests") and not only_discovers
