"""Which runner a project is set up for: by pytest's settings and conftest.py, or as CPython."""

import functools
import os
import re
from typing import Iterator, List, Optional

from ..inspection.files import is_readable
from ..inspection.source import Source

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
# pytest heeds these only in the conftest.py files that it starts with.
_START_HOOK = re.compile(r"\bpytest_(?:addoption|plugins|cmdline_main|sessionstart|collection)\b")
_SETTING = re.compile(r"^[\"']?(\w+)[\"']? *[=:](.*?)(?=^[\"']?\w+[\"']? *[=:]|\Z)", re.M | re.S)


def ancestors(folder: str) -> Iterator[str]:
    """The folder, and each above it."""
    while True:
        yield folder
        parent = os.path.dirname(folder)
        if parent == folder:
            return
        folder = parent


def _read(path: str) -> Optional[str]:
    if not os.path.isfile(path):
        return None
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
def needs_own_start(folder: str, root: str, is_installed: bool) -> bool:
    """Whether a conftest.py of this folder would come too late in a pytest that started for `root`.

    Given a folder, pytest starts with the conftest.py files of its test* folders too.
    """
    for conftest in filter(is_readable, conftests_for(folder)):
        parent, name = os.path.split(os.path.dirname(conftest))
        is_initial = not is_installed and parent == root and name.startswith("test")
        if os.path.join(parent, "").startswith(os.path.join(root, "")) and not is_initial:
            source = Source(conftest)
            if source.changes_imports or (_START_HOOK.search(source.text) and not is_installed):
                return True
    return False


@functools.lru_cache(maxsize=None)
def is_for_pytest(folder: str) -> bool:
    return config_for(folder) is not None or bool(conftests_for(folder))


@functools.lru_cache(maxsize=None)
def is_cpythons(folder: str) -> bool:
    """Python's own tests are written for unittest, and many of them fail under pytest."""
    return any(os.path.isfile(os.path.join(each, "regrtest.py")) for each in ancestors(folder))
