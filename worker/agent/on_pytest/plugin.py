"""The pytest plugin that collects one file, and hands its items to the session."""

import ast
import os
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


def run(session: Session, job: Job, args: List[str], plugins: List[object]) -> None:
    plugin = Plugin(session, job)
    # Each process has its own cache, or --last-failed would give each another list.
    cache = ["-o", "cache_dir=" + os.path.join(job.scratch, "cache")]
    status = pytest.main(cache + args, [*plugins, plugin])
    if plugin.trouble:
        session.fault(plugin.trouble)
    elif status == pytest.ExitCode.USAGE_ERROR:
        session.fault(Result("error", "pytest rejected its options or its configuration"))
    elif not session.served:
        session.fault(Result("error", f"pytest ended with status {status:d}, and listed no tests"))
    elif status not in _GOOD_ENDS and not session.has_failed:
        session.fault(Result("error", f"no test failed, but pytest ended with status {status:d}"))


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


class Plugin:
    def __init__(self, session: Session, job: Job) -> None:
        self._session = session
        self._job = job
        self._streams: Optional[Streams] = None
        self._collector: Any = None
        self._module: Optional[ModuleType] = None
        self._cases: Optional[List[Any]] = None
        self._skip: Optional[Result] = None
        self._loops: List[Any] = []
        self.trouble: Optional[Result] = None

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
        if getattr(known, "cov_source", None) and not known.no_cov:
            early_config.pluginmanager.register(
                CoverageSum(known, self._job.scratch, self._job.run_id)
            )
        if getattr(known, "capture", "no") != "no":
            known.capture = "no"
            self._streams = Streams(self._session.channel)
        self._note((yield))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Wrapper:
        tame(config)
        if getattr(config.option, "basetemp", None):
            config.option.basetemp = os.path.join(self._job.scratch, "basetemp")
        self._note((yield))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: Any) -> None:
        """Other plugins count on the terminal reporter, but its dots are no test's output."""
        if session.config.pluginmanager.has_plugin("terminalreporter"):
            session.config.get_terminal_writer()._file = Sink()
        self._session.channel.watch_stacks()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection(self, session: Any) -> Wrapper:
        config, real_path = session.config, os.path.realpath(self._job.path)
        own = [arg for arg in config.args if os.path.realpath(arg.split("::")[0]) == real_path]
        own = [arg for arg in own if "::" in arg] or own[:1]
        config.args = list(dict.fromkeys(own)) or [self._job.target]
        if self._job.load:
            session.perform_collect = lambda *_: self._collect_script(session)
        self._note((yield))
        self._loops = take_loops(config)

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

        assert self._job.load
        try:
            self._job.load(found, compiler)
        except BaseException as error:
            self.trouble = from_exception(error)

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        if not is_file(collector):
            return None
        job = self._job
        if os.path.realpath(path_of(collector)) != os.path.realpath(job.path):
            # Before version 8, pytest takes an __init__.py for its whole package.
            return nothing_from(collector) if job.path.endswith("/__init__.py") else None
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
        if self._job.heeds_unittest and self._collector and not (self.trouble or self._skip):
            self._merge(self._collector.obj, items)
        yield

    def _merge(self, module: ModuleType, items: List[Any]) -> None:
        """Where load_tests or the script has built a suite, that says which TestCases there are.

        pytest runs those that it has collected too, and unittest the others.
        """
        taken = self._cases
        if taken is None and hasattr(module, "load_tests"):
            program, sys.argv[0] = sys.argv[0], self._job.path  # PyTorch's load_tests checks it.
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
        for at, name in enumerate(cases.names(others, module, self._job.module_name)):
            if name not in doctests:
                items.append(NativeItem.for_case(self._collector, name, others[at]))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        if not self._job.load:
            self._serve(session)
        return True

    def _serve(self, session: Any) -> None:
        if self.trouble:
            return
        if self._skip and not session.items:
            self._session.fault(self._skip)
            return
        loop = OwnLoop.start(session, self._loops)
        items = [item for item in session.items if not self._is_helper(item)]
        tests = PytestTests(self._session.channel, session, items, self._streams, loop)
        session.config.pluginmanager.register(tests)
        self._session.serve(tests)

    def _is_helper(self, item: Any) -> bool:
        """Whether the file has this only to build unittest's tests with."""
        if not self._job.heeds_unittest or not isinstance(item, pytest.Function) or _is_case(item):
            return False
        if not self._job.is_for_unittest:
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
