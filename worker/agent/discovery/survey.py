"""Asks pytest which files it would collect, without letting it import them.

Only pytest can tell, since a conftest.py computes its collect_ignore and may collect any file.
"""

import os
import tempfile
from typing import Any, Dict, List, Optional

import pytest

from ..inspection.options import Options
from ..on_pytest.plugin import is_doctest, is_file, nothing_from, path_of, tame
from . import project


def files_of(root: str, options: List[str]) -> Optional[Dict[str, bool]]:
    """Each file, and whether only its doctests count.

    None if pytest fails. Each suite then meets the same failure, and reports it.
    """
    survey = _Survey(root)
    with tempfile.TemporaryDirectory() as cache:
        args = ["--collect-only", "-qq", "-o", "cache_dir=" + cache]
        args += Options(options).for_pytest(only_patterns=False)
        if "testpaths" in (project.config_in(root) or ""):
            os.chdir(root)  # Only there, and with no argument, does pytest heed them.
        else:
            args.append(root)
        status = pytest.main(args, [survey])
    return survey.files if status in (0, 5) else None


class _Survey:
    def __init__(self, root: str) -> None:
        self._root = root
        self.files: Dict[str, bool] = {}

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Any:
        tame(config)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection(self, session: Any) -> Any:
        """Files and tests that the options name narrow the folder down."""
        named = [arg.split("::")[0] for arg in session.config.args if arg != self._root]
        session.config.args = named or session.config.args
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        if not is_file(collector):
            return None
        path = path_of(collector)
        if not is_doctest(collector) or _has_examples(path):
            # The user's spelling of the folder stays, though it may lead through a link.
            below = os.path.relpath(path, os.path.realpath(self._root))
            file = os.path.normpath(os.path.join(self._root, below))
            self.files[file] = self.files.get(file, True) and is_doctest(collector)
        return nothing_from(collector)


def _has_examples(path: str) -> bool:
    with open(path, "rb") as file:
        return b">>>" in file.read()
