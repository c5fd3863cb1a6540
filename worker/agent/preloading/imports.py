"""Imports the modules that most of a project's test files begin by importing."""

import importlib.util
import itertools
import re
import sys
from collections import Counter
from typing import Iterable, Iterator, List

from ..inspection.files import has_pytest_name, is_readable
from ..inspection.source import Source

_SAMPLE_FILES = 100
_IMPORT = re.compile(r"\n(?:import ([\w.]+)|from (\w[\w.]*) import)")
# The first line that is no import, comment, docstring or continuation of one.
_FIRST_STATEMENT = re.compile(r"\n(?:[\w.]+ ?[=(\[]|(?:if|try|with|for|def|class|async)\b|@)")
_DOCSTRING = re.compile(r"\n[rR]?(\"\"\"|''').*?\1", re.S)


def _leading_imports(path: str) -> Iterator[str]:
    text = _DOCSTRING.sub("", Source(path).text, count=1)
    for plain, parent in _IMPORT.findall(_FIRST_STATEMENT.split(text, maxsplit=1)[0]):
        parts = (plain or parent).split(".")
        yield from (".".join(parts[: end + 1]) for end in range(len(parts)))


def _common_imports(files: Iterable[str]) -> List[str]:
    """Returns them in the order in which pytest would meet them. No test module is among them."""
    tests = (file for file in files if has_pytest_name(file) and is_readable(file))
    sample = list(itertools.islice(tests, _SAMPLE_FILES))
    counts = Counter(name for file in sample for name in dict.fromkeys(_leading_imports(file)))
    return [
        name
        for name, count in counts.items()
        if 2 * count > len(sample)
        and not any(has_pytest_name(part + ".py") or part == "conftest" for part in name.split("."))
    ]


def _can_import(name: str) -> bool:
    parent = name.rpartition(".")[0]
    if parent and not hasattr(sys.modules.get(parent), "__path__"):
        return False
    spec = importlib.util.find_spec(name)
    return bool(spec and spec.origin)  # A namespace package may yet lose to a regular one.


def import_common(files: Iterable[str]) -> None:
    """A module that is not found may lie beside the tests, where pytest has not looked yet."""
    for name in _common_imports(files):
        if name not in sys.modules and _can_import(name):
            importlib.import_module(name)
