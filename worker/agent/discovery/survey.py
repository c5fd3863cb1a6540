"""Asks pytest which files it would collect, without letting it import them.

Only pytest can tell, since a conftest.py computes its collect_ignore and may collect any file.
Each function takes `walked`, the files that were found by their names, and returns pytest's files,
each with whether only its doctests count.
"""

import gc
import os
import pathlib
import tempfile
from fnmatch import fnmatch
from typing import Any, Dict, List, Optional

import pytest

from ..inspection.files import is_readable
from ..inspection.options import Options
from ..on_pytest.plugin import is_doctest, is_file, nothing_from, path_of, tame
from ..serving.session import LOADING_GC_THRESHOLD
from . import project

Files = Dict[str, bool]


def of_folder(root: str, walked: List[str], options: List[str], is_reference: bool) -> Files:
    """Unless pytest `is_reference`, the options that it rejects may be meant for scripts."""
    # Only with no argument does pytest heed its testpaths.
    target = [] if os.path.samefile(root, os.curdir) else [root]
    try:
        return _Survey([root], walked).run(options, target)
    except OSError:
        if is_reference:
            raise
        return dict.fromkeys(walked, False)


def of_package(name: str, folders: List[str], walked: List[str], options: List[str]) -> Files:
    return _Survey(folders, walked).run(options, ["--pyargs", name])


def _is_within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def _leads_back(path: str) -> bool:
    """Whether this is a link to a folder that the way to it has passed through."""
    above = project.ancestors(os.path.dirname(path))
    return os.path.islink(path) and os.path.realpath(path) in map(os.path.realpath, above)


class _LoopGuard:
    """pytest follows a loop 40 times, so two of them give it 2**40 folders."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Any) -> Optional[bool]:
        return _leads_back(str(collection_path)) or None


class _LoopGuardBefore7:
    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, path: Any) -> Optional[bool]:
        return _leads_back(str(path)) or None


class _Survey:
    def __init__(self, roots: List[str], walked: List[str]) -> None:
        self._roots = roots
        self._walked = walked
        self._target: List[str] = []
        self._files: Files = {}
        self._has_begun = False
        self._has_files = False
        self._has_ended = False
        self._problem = ""

    def run(self, options: List[str], target: List[str]) -> Files:
        self._target = target
        gc.set_threshold(LOADING_GC_THRESHOLD)
        plugins = [self, _LoopGuard() if hasattr(pytest, "version_tuple") else _LoopGuardBefore7()]
        with tempfile.TemporaryDirectory() as cache:
            args = ["--collect-only", "-qq", "-o", "cache_dir=" + cache]
            pytest.main(
                [*args, *Options(options).for_pytest(only_patterns=False), *target], plugins
            )
        if self._problem or (self._has_begun and not self._has_ended):
            raise OSError(f"pytest cannot collect it: {self._problem or 'it broke off'}")
        # If pytest failed before it began, each suite meets the same failure, and reports it.
        return self._files if self._has_begun else dict.fromkeys(self._walked, False)

    def _spelled(self, path: str) -> str:
        """The user's spelling of the folder stays, though it may lead through a link."""
        for root in self._roots:
            real = os.path.realpath(root)
            if _is_within(path, real) and not _is_within(path, root):
                return os.path.normpath(os.path.join(root, os.path.relpath(path, real)))
        return path

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Any:
        early_config.known_args_namespace.cov_source = []  # There is nothing to measure.
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Any:
        tame(config)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection(self, session: Any) -> Any:
        """Files and tests that the options name narrow the folder down."""
        self._has_begun = True
        named = [arg.split("::")[0] for arg in session.config.args if arg not in self._target]
        session.config.args = named or session.config.args
        outcome = yield
        if outcome.excinfo and not self._has_files:
            self._note(outcome.excinfo[1], self._roots)
        scope = [self._spelled(os.path.abspath(arg)) for arg in named] or self._roots
        for path in self._walked:  # pytest passes over a dangling link in silence.
            if not is_readable(path) and self._is_wanted(session, path, scope):
                self._files.setdefault(path, False)
        self._has_ended = True
        if hasattr(gc, "freeze"):  # pytest searches all of memory for garbage as it ends.
            gc.freeze()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self) -> Any:
        """A hook that fails from here on, perhaps for want of items, hides no file."""
        self._has_files = True
        yield

    def _is_wanted(self, session: Any, path: str, scope: List[str]) -> bool:
        config = session.config
        top = next((folder for folder in scope if _is_within(path, folder)), None)
        for each in project.ancestors(path) if top else ():
            if each == top:
                return True
            spelled: Any = pathlib.Path(each)
            arguments = {"config": config, "collection_path": spelled}
            if "path" in config.hook.pytest_ignore_collect.spec.argnames:  # Before pytest 9.
                spelled = arguments["path"] = type(session.fspath)(each)
            name = os.path.basename(each)
            is_pruned = any(fnmatch(name, pattern) for pattern in config.getini("norecursedirs"))
            if is_pruned or session.gethookproxy(spelled).pytest_ignore_collect(**arguments):
                break
        return False

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        folder = self._spelled(path_of(node))
        self._note(call.excinfo.value, self._roots if node is node.session else [folder])

    def _note(self, error: BaseException, folders: List[str]) -> None:
        """A broken conftest.py fails the suites below it, or else becomes a suite that fails."""
        if type(error).__name__ != "ConftestImportFailure":
            self._problem = self._problem or str(error) or type(error).__name__
            return
        hidden = [file for file in self._walked if any(_is_within(file, f) for f in folders)]
        conftest = self._spelled(str(vars(error)["path"]))
        if not any(_is_within(file, os.path.dirname(conftest)) for file in hidden):
            hidden.append(conftest)
        self._files.update(dict.fromkeys(hidden, False))

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        if not is_file(collector):
            return None
        file = self._spelled(path_of(collector))
        # A module without examples counts too, since pytest reports it if it cannot be imported.
        self._files[file] = self._files.get(file, True) and is_doctest(collector)
        return nothing_from(collector)

    def pytest_collectreport(self, report: Any) -> None:
        """A conftest.py that skips its folder leaves suites, which say so."""
        if report.skipped and not report.nodeid:
            self._files.update(dict.fromkeys(self._walked, False))
