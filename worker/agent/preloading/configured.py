"""Starts pytest for a whole project, and forks it for each suite as it is about to collect."""

import contextlib
import faulthandler
import gc
import importlib
import os
import signal
import sys
from typing import Any, Iterator

import pytest

from ..inspection.files import walk
from ..inspection.modules import working_path
from ..inspection.options import Options
from ..loading import suite
from ..on_pytest import plugin
from ..on_pytest.plugin import Wrapper
from ..serving.request import Request
from ..serving.result import from_exception
from ..serving.session import LOADING_GC_THRESHOLD
from . import template
from .folders import Folders, is_folder
from .guard import Guard, give_up
from .imports import import_common
from .seeds import SeedWatch


def serve(request: Request) -> None:
    """Returns only in a fork, when that has run its suite."""
    start = _Start(request)
    args = [*Options(request.all("option")).for_pytest(False), request.get("root")]
    args += ["--pyargs"] if request.get("module") else []
    sys.path[:0] = working_path(os.getcwd())
    sys.argv = [plugin.PYTEST_MAIN, *args]
    own = start.plugin
    try:
        own.run(args, start.scratch, [start])
    except BaseException as error:
        if own.has_job:
            own.session.fault(from_exception(error))
    if not own.has_job:
        give_up("pytest did not come to collect")
    own.session.close()


class _Start:
    """A pytest plugin."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._server = template.Server()
        self._seeds = SeedWatch()
        self._gc_threshold = gc.get_threshold()[0]
        self._folder = request.get("root")
        self.scratch = os.environ["TMPDIR"]
        self.plugin = plugin.Plugin()
        gc.set_threshold(LOADING_GC_THRESHOLD)
        faulthandler.enable()  # pytest leaves it as it found it, and a suite has it on.
        self._guard = Guard(request.all("slot_variable"))

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> None:
        if getattr(early_config.known_args_namespace, "cov_source", None):
            give_up("each process measures its own coverage")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: Any) -> Wrapper:
        if getattr(config.option, "basetemp", None):
            give_up("each process needs its own --basetemp")
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: Any) -> None:
        if session.config.args != [self._request.get("root")]:
            give_up("the options name files or tests")
        if self._request.get("module"):
            with _or_give_up():
                (self._folder,) = importlib.import_module(self._folder).__path__
        if not hasattr(pytest, "Directory"):
            with _or_give_up():
                session.gethookproxy(type(session.fspath)(self._folder))  # Loads conftest.py files.
            self._fork(session)
            self.plugin.aim(session)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Wrapper:
        if plugin.is_file(collector):
            give_up("pytest came to a file before the project's folder")
        outcome = yield
        if is_folder(collector) and str(collector.path) == self._folder:
            with _or_give_up():
                report = outcome.get_result()
                if not report.passed:
                    give_up("the project's folder fails or is skipped")
                folders = Folders(collector, report)
            self._fork(collector.session)
            folders.lead_to(self.plugin.job.path, collector, report)
            collector.config.pluginmanager.register(folders)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self) -> Wrapper:
        give_up("the project collects in its own way")
        yield

    def _fork(self, session: Any) -> None:
        """Returns in each fork, whose plugin has a job, and of which this one is no part."""
        with _or_give_up():
            import_common(walk(self._folder, [], self._request.get("journal")))
            signal.alarm(0)
            outputs = self._guard.finish()
            session.config.pluginmanager.unregister(self)
            if gc.get_threshold()[0] == LOADING_GC_THRESHOLD:
                gc.set_threshold(self._gc_threshold)
            words = self._server.fork(keeps_seeds=self._seeds.seeded())
        for fd in outputs:
            os.dup2(1, fd, os.get_inheritable(fd))
        suite.run(Request(words[1:]), forked=True, started=self.plugin)
        if not self.plugin.has_job:
            os._exit(0)  # The file could not be read, which the worker has been told.
        self.plugin.enter_fork(session)


@contextlib.contextmanager
def _or_give_up() -> Iterator[None]:
    try:
        yield
    except BaseException as error:  # A suite will meet the same error, and report it.
        give_up(repr(error))
