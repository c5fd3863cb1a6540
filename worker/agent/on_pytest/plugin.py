"""The pytest plugin that collects one file, and hands its items to the session."""

import ast
import os
import pathlib
import sys
import unittest
from collections import Counter
from types import CodeType, ModuleType
from typing import Any, Dict, Generator, List, Optional, Tuple

import pytest
from _pytest.reports import CollectReport

from ..inspection import extras, modules
from ..on_unittest import cases
from ..serving.result import Result, from_exception
from ..serving.session import Session
from .cov import CoverageSum
from .items import NativeItem, PytestTests, result_of
from .job import Job
from .loop import OwnLoop, take_loops
from .streams import Sink, Streams

Wrapper = Generator[None, Any, None]

PYTEST_MAIN = os.path.join(os.path.dirname(pytest.__file__), "__main__.py")
_GOOD_ENDS = (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)


def _cache_in(scratch: str) -> str:
    """Each process has its own cache, or --last-failed would give each another list."""
    return os.path.join(scratch, "cache")


def path_of(node: Any) -> str:
    return str(getattr(node, "path", None) or node.fspath)


def is_file(collector: Any) -> bool:
    return isinstance(collector, pytest.File) and not isinstance(collector, pytest.Package)


def is_doctest(collector: Any) -> bool:
    return "Doctest" in type(collector).__name__


def nothing_from(collector: Any) -> Any:
    return CollectReport(collector.nodeid, "passed", None, [])


def tame(config: Any) -> None:
    """Turns off what would stop early, start other processes, or share a file between ours."""
    overrides: Dict[str, object] = dict(numprocesses=0, dist="no", tx=[])
    overrides.update(maxfail=0, stepwise=False, usepdb=False, xmlpath=None, no_summary=True)
    for name, value in overrides.items():
        if hasattr(config.option, name):
            setattr(config.option, name, value)
    if "pytest_rerunfailures" in sys.modules:  # It would open a port for xdist's workers.
        vars(sys.modules["pytest_rerunfailures"])["HAS_PYTEST_HANDLECRASHITEM"] = False


class _Pruning:
    """A pytest plugin. Without it, each suite would make a node of each file in its folder."""

    def __init__(self, session: Any, path: str) -> None:
        self._session = session
        self._way = {pathlib.Path(path), *pathlib.Path(path).parents}

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Any) -> Optional[bool]:
        is_named = self._session.isinitpath(collection_path, with_parents=True)
        return None if is_named or collection_path in self._way else True


class Plugin:
    """It takes its job before it runs or, in a project's template, after the fork."""

    session: Session
    job: Job

    def __init__(self) -> None:
        self.has_job = False
        self._is_late = False  # It took its job when pytest had begun to collect.
        self._has_met_file = False
        self._streams: Optional[Streams] = None
        self._collector: Any = None
        self._module: Optional[ModuleType] = None
        self._cases: Optional[List[Any]] = None
        self._skip: Optional[Result] = None
        self._loops: List[Any] = []
        self.trouble: Optional[Result] = None

    def take(self, session: Session, job: Job) -> None:
        self.session, self.job, self.has_job = session, job, True

    def run(self, args: List[str], scratch: str, plugins: List[object]) -> None:
        status = pytest.main(["-o", "cache_dir=" + _cache_in(scratch), *args], [*plugins, self])
        if not self.has_job:
            return
        session = self.session
        if self.trouble:
            session.fault(self.trouble)
        elif status == pytest.ExitCode.USAGE_ERROR:
            session.fault(Result("error", "pytest rejected its options or its configuration"))
        elif not session.served:
            session.fault(
                Result("error", f"pytest ended with status {status:d}, and listed no tests")
            )
        elif status not in _GOOD_ENDS and not session.has_failed:
            session.fault(
                Result("error", f"no test failed, but pytest ended with status {status:d}")
            )

    def enter_fork(self, session: Any) -> None:
        """Makes up for the steps that had no job."""
        cache = getattr(session.config, "cache", None)
        if cache:
            cache._cachedir = pathlib.Path(_cache_in(self.job.scratch))
        self._is_late = True
        self._prune(session)

    def _prune(self, session: Any) -> None:
        manager = session.config.pluginmanager
        if hasattr(pytest, "Directory"):  # Before pytest 8, a file's neighbours are not looked at.
            manager.register(_Pruning(session, self.job.path))

    def _note(self, outcome: Any) -> None:
        if outcome.excinfo and not self.trouble:
            error = outcome.excinfo[1]
            is_wrapped = type(error).__name__ == "ConftestImportFailure"
            self.trouble = from_exception(error.__cause__ or error if is_wrapped else error)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_parse(self) -> Wrapper:
        self._note((yield))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Wrapper:
        known = early_config.known_args_namespace
        known.cov_fail_under = 0  # No process sees the coverage of the whole.
        if self.has_job and getattr(known, "cov_source", None) and not known.no_cov:
            early_config.pluginmanager.register(
                CoverageSum(known, self.job.scratch, self.job.run_id)
            )
        if getattr(known, "capture", "no") != "no":
            known.capture = "no"
            self._streams = Streams()
        self._note((yield))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Wrapper:
        tame(config)
        if self.has_job and getattr(config.option, "basetemp", None):
            config.option.basetemp = os.path.join(self.job.scratch, "basetemp")
        self._note((yield))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: Any) -> None:
        """Other plugins count on the terminal reporter, but its dots are no test's output."""
        if session.config.pluginmanager.has_plugin("terminalreporter"):
            session.config.get_terminal_writer()._file = Sink()
        if self.has_job:
            self.session.channel.watch_stacks()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection(self, session: Any) -> Wrapper:
        if self.has_job:
            self.aim(session)
        self._note((yield))
        self._loops = take_loops(session.config)

    def aim(self, session: Any) -> None:
        """Leaves pytest only the job's file to collect."""
        config, real_path = session.config, os.path.realpath(self.job.path)
        own = [arg for arg in config.args if os.path.realpath(arg.split("::")[0]) == real_path]
        own = [arg for arg in own if "::" in arg] or own[:1]
        config.args = list(dict.fromkeys(own)) or [self.job.target]
        self._prune(session)
        if self.job.load:
            session.perform_collect = lambda *_: self._collect_script(session)

    def _collect_script(self, session: Any) -> None:
        """The whole session takes place within the script's call of its runner."""
        del session.perform_collect

        def found(module: ModuleType, taken: Optional[List[Any]]) -> None:
            self._module, self._cases = module, taken
            session.config.pluginmanager.consider_module(module)  # For its pytest_plugins.
            session.perform_collect()
            self._serve(session)

        def compiler(source: bytes, path: str) -> CodeType:
            from _pytest.assertion.rewrite import rewrite_asserts

            tree = ast.parse(source, path)
            rewrite_asserts(tree, source, path, session.config)
            return modules.compile_file(tree, path)

        assert self.job.load
        try:
            self.job.load(found, compiler)
        except BaseException as error:
            self.trouble = from_exception(error)

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        if not is_file(collector):
            return None
        job = self.job
        if os.path.realpath(path_of(collector)) != os.path.realpath(job.path):
            # Before version 8, pytest takes an __init__.py for its whole package.
            return nothing_from(collector) if job.path.endswith("/__init__.py") else None
        self._has_met_file = True
        if job.only_doctests and not is_doctest(collector):
            return nothing_from(collector)
        if isinstance(collector, pytest.Module) and not is_doctest(collector):
            self._collector = collector
            if self._module:
                vars(collector)["_getobj"] = lambda: self._module
        return None

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed and not self.trouble:
            self.trouble = result_of(report, "error")
        elif report.skipped:
            self._skip = result_of(report, "skipped")

    def pytest_internalerror(self, excinfo: Any) -> None:
        self.trouble = self.trouble or from_exception(excinfo.value)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: List[Any]) -> Wrapper:
        if self.job.heeds_unittest and self._collector and not (self.trouble or self._skip):
            self._merge(self._collector.obj, items)
        yield

    def _merge(self, module: ModuleType, items: List[Any]) -> None:
        """Where load_tests or the script has built a suite, that says which TestCases there are.

        pytest runs those that it has collected too, and unittest the others.
        """
        taken = self._cases
        if taken is None and hasattr(module, "load_tests"):
            program, sys.argv[0] = sys.argv[0], self.job.path  # PyTorch's load_tests checks it.
            taken = cases.load(module)
            sys.argv[0] = program
            cases.check_loaded(taken)
        if taken is None:
            return
        plain = Counter(_key(case) for case in taken if not cases.wrappers_of(case))
        items[:] = [item for item in items if not _is_case(item) or plain[item.cls, item.name] == 1]
        known = {(item.cls, item.name) for item in items if _is_case(item)}
        doctests = {item.name for item in items if hasattr(item, "dtest")}
        others = [case for case in taken if _key(case) not in known or cases.wrappers_of(case)]
        for at, name in enumerate(cases.names(others, module, self.job.module_name)):
            if name not in doctests:
                items.append(NativeItem.for_case(self._collector, name, others[at]))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        if not self.job.load:
            self._serve(session)
        return True

    def _serve(self, session: Any) -> None:
        if self.trouble:
            return
        if self._skip and not session.items:
            self.session.fault(self._skip)
            return
        if self._is_late and not self._has_met_file:  # The worker then has it loaded afresh.
            self.trouble = Result(
                "error", "pytest did not come to the file from the project's folder"
            )
            return
        loop = OwnLoop.start(session, self._loops)
        items = [item for item in session.items if not self._is_helper(item)]
        tests = PytestTests(self.session.channel, session, items, self._streams, loop)
        session.config.pluginmanager.register(tests)
        self.session.serve(tests)

    def _is_helper(self, item: Any) -> bool:
        """Whether the file has this only to build unittest's tests with."""
        if not self.job.heeds_unittest or not isinstance(item, pytest.Function) or _is_case(item):
            return False
        if not self.job.is_for_unittest:
            return not item.cls and extras.is_loose_method(item.function)
        if item.cls:
            return extras.is_mixin(item.cls)
        info = item._fixtureinfo
        return extras.is_gatherer(item.function) or any(
            name not in info.name2fixturedefs and name != "request" for name in info.argnames
        )


def _key(case: Any) -> Tuple[type, str]:
    return type(case), getattr(case, "_testMethodName", "")


def _is_case(item: Any) -> bool:
    kind = getattr(item, "cls", None)
    return kind is not None and issubclass(kind, unittest.TestCase)
