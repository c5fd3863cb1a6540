"""What a project's pytest configuration and conftest.py files mean for its tests."""

import ast
import functools
import os
import re
from typing import Iterator, List, Optional

from ..inspection.source import HARMLESS_OPTION

# In pytest's order. A file with no section named here counts even if it is empty.
_CONFIG_FILES = (
    ("pytest.toml", None),
    (".pytest.toml", None),
    ("pytest.ini", None),
    (".pytest.ini", None),
    ("pyproject.toml", r"tool\.pytest(?:\.ini_options)?"),
    ("tox.ini", "pytest"),
    ("setup.cfg", "tool:pytest"),
)
_SETTING = re.compile(r"^[\"']?(\w+)[\"']? *[=:](.*?)(?=^[\"']?\w+[\"']? *[=:]|\Z)", re.M | re.S)
_HARMLESS_KEY = re.compile(
    r"testpaths|norecursedirs|python_files|markers|minversion|cache_dir|console_output_style"
    r"|xfail_strict|junit_|log_|doctest_"
)


def ancestors(folder: str) -> Iterator[str]:
    """The folder, and each above it."""
    while True:
        yield folder
        parent = os.path.dirname(folder)
        if parent == folder:
            return
        folder = parent


def _read(path: str) -> Optional[str]:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read()
    except OSError:
        return None


@functools.lru_cache(maxsize=None)
def config_in(folder: str) -> Optional[str]:
    for name, section in _CONFIG_FILES:
        text = _read(os.path.join(folder, name))
        if text is None:
            continue
        if section is None:
            return text
        found = re.search(rf"^\[{section}\](.*?)(?=^\[|\Z)", text, re.M | re.S)
        if found:
            return found.group(1)
    return None


def config_for(folder: str) -> Optional[str]:
    """The text of pytest's settings for tests in this folder, if there are any."""
    return next((text for text in map(config_in, ancestors(folder)) if text is not None), None)


def file_patterns(folder: str) -> List[str]:
    """pytest's python_files, for when pytest cannot be asked."""
    value = dict(_SETTING.findall(config_for(folder) or "")).get("python_files", "")
    return re.findall(r"[\w*?.-]+", value)


def conftests_for(folder: str) -> List[str]:
    """The conftest.py files that pytest may load for tests in this folder."""
    found = []
    for each in ancestors(folder):
        if os.path.isfile(os.path.join(each, "conftest.py")):
            found.append(os.path.join(each, "conftest.py"))
        if config_in(each) is not None:
            break
    return found


@functools.lru_cache(maxsize=None)
def needs_pytest(folder: str) -> bool:
    """Whether a plain TestCase in this folder might end otherwise under pytest."""
    if os.environ.get("PYTEST_PLUGINS") or _options_matter(os.environ.get("PYTEST_ADDOPTS", "")):
        return True
    for key, value in _SETTING.findall(config_for(folder) or ""):
        if _options_matter(value) if key == "addopts" else not _HARMLESS_KEY.match(key):
            return True
    return any(map(_conftest_matters, conftests_for(folder)))


def _options_matter(text: str) -> bool:
    options = re.findall(r"(?<![\w-])-[-\w]+", text.replace("-p no:cacheprovider", ""))
    return not all(HARMLESS_OPTION.match(option) for option in options)


@functools.lru_cache(maxsize=None)
def _conftest_matters(path: str) -> bool:
    text = _read(path) or ""
    try:
        return "autouse" in text or not all(map(_is_inert, ast.parse(text).body))
    except (SyntaxError, ValueError):
        return True


def _is_inert(statement: ast.stmt) -> bool:
    """Whether a statement of a conftest.py touches only the tests that ask for it."""
    if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef)):
        return not statement.name.startswith("pytest_")
    if isinstance(statement, ast.Import):
        return all(alias.name in ("pytest", "os", "sys") for alias in statement.names)
    if isinstance(statement, ast.Assign):
        return all(
            getattr(name, "id", "").startswith("collect_ignore") for name in statement.targets
        )
    return isinstance(statement, ast.Expr) and type(statement.value).__name__ in ("Str", "Constant")
