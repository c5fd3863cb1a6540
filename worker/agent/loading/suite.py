"""Loads one suite under the framework that gives all its tests, and serves them."""

import contextlib
import json
import os
import sys
import warnings
from shlex import quote
from types import ModuleType
from typing import Any, List, Optional

from ..inspection import extras, modules
from ..inspection.options import Options
from ..on_pytest.job import Compiler, Found, Job, Load
from ..on_unittest import cases
from ..on_unittest.native import NativeTests
from ..pytorch import hooks
from ..serving.channel import Channel
from ..serving.request import Request
from ..serving.result import from_exception
from ..serving.session import Calls, Command, Session, skipped
from ..serving.skips import SkipWatch
from .choice import Choice
from .script import Script

# With these, PyTorch's run_test.py has a script start pytest.
_PYTORCH_PYTEST_WORDS = ("-p", "no:xdist", "--use-pytest")


def run(request: Request, forked: bool, started: Any = None) -> None:
    """Given the Plugin of a pytest that has `started`, this only gives that its job."""
    channel = Channel(request.get("channel"), request.get("token"), bool(request.get("watched")))
    if forked and os.environ.get("TESTFAN_CPUS"):  # A keeper has bound a fresh process.
        os.sched_setaffinity(0, map(int, os.environ["TESTFAN_CPUS"].split(",")))
    path = request.get("path")
    skips = SkipWatch(path, request.get("module") or modules.package_of(path)[1])
    session = Session(channel, forked, skips, is_unsplit="split" in request.all("forgoes"))
    session.is_trial = bool(request.get("trial"))
    properties = request.pairs("property")
    hooks.choose_devices(bool(request.get("all_devices")), "on_rocm" in properties)
    try:
        if "handler" in properties:
            from ..pytorch import handlers

            session.set_command(Command(handlers.command(properties, request.get("path"))))
            calls = handlers.enter(properties, request.get("path"), session.channel.read_junit)
            if calls is not None:
                session.serve(Calls(calls))
                return
        if "spawns_ranks" in properties:
            from . import ranks

            ranks.catch_spawn(session)
        Suite(request, session, started).run()
    except BaseException as error:
        session.fault(from_exception(error))
    if not started:
        session.close()


def _shell(*words: str) -> str:
    return " ".join(map(quote, words))


class Suite:
    def __init__(self, request: Request, session: Session, started: Any) -> None:
        properties = request.pairs("property")
        self._session = session
        self._started = started
        self._scratch = request.get("channel")
        self._path = request.get("path")
        self._is_installed = bool(request.get("module"))
        self._import_root, name = modules.package_of(self._path)
        self._name = request.get("module") or name
        # The folder or, with -m, the package that the user named.
        self._root = properties.get("root", "")
        self._run_id = properties.get("run_id", "")
        self._conftest_roots = properties.get("conftest_roots", "").splitlines()
        self._python = [sys.executable, *properties.get("python_flags", "").split()]
        self._script_args = json.loads(properties.get("script_args", "[]"))
        self._options = Options(request.all("option"), request.all("arg"))
        self._buffers = self._options.buffers
        self._choice = Choice(request, self._options)
        session.source = self._choice.source.text

    def run(self) -> None:
        sys.argv = [self._path, *self._script_args]
        if self._choice.takes_options():
            sys.argv += self._options.others
            if self._choice.follows_runner:
                sys.argv += _PYTORCH_PYTEST_WORDS
        if not self._choice.prefers_pytest():
            self._run_natively()
        elif not self._choice.needs_main():
            self._run_pytest()
        elif self._choice.main.calls_pytest:
            self._run_script(self._found)
        else:
            self._run_pytest(self._run_script)

    def _extend_path(self) -> None:
        """Whatever `python FILE` or `python -m pytest` can import, the suite can."""
        folder = os.path.dirname(os.path.realpath(self._path))
        if self._is_installed:
            sys.path[:0] = modules.working_path(os.getcwd())
        elif self._choice.is_pytorch and self._choice.is_script:
            sys.path.insert(0, folder)
        else:
            front = [self._import_root, *self._conftest_roots, *modules.working_path(os.getcwd())]
            sys.path[:0] = sorted(set(front), key=front.index)
            sys.path += [each for each in (folder, self._root) if each and each not in sys.path]

    def _main_name(self) -> str:
        """The name for `python -m`, or "" for a plain script."""
        in_package = "." in self._name and not self._choice.is_pytorch
        return self._name if in_package or self._is_installed else ""

    def _native_command(self, as_script: bool) -> Command:
        start = _shell(*self._python)
        if not self._is_installed and not (self._choice.is_pytorch and as_script):
            folders = dict.fromkeys(
                [self._import_root, *self._conftest_roots, *modules.working_path(os.getcwd())]
            )
            start = f"PYTHONPATH={quote(':'.join(folders))}${{PYTHONPATH:+:$PYTHONPATH}} {start}"
        if not as_script:
            whole = f"{start} -m unittest {quote(self._name)}"
            return Command(whole, whole + ".", ".")
        target = ["-m", self._name] if self._main_name() else [self._path]
        whole = f"{start} {_shell(*target, *sys.argv[1:])}"
        return Command(whole, whole + " ", ".")

    def _run_natively(self) -> None:
        as_script = self._choice.is_native_script()
        self._session.set_command(self._native_command(as_script))
        self._session.tell_shortcuts(self._choice.replaces_pytest)
        if as_script:
            self._run_script(self._found)
        else:
            self._extend_path()
            self._found(modules.import_file(self._path, self._name), None)

    def _run_script(self, found: Found, compiler: Compiler = modules.compile_file) -> None:
        self._extend_path()
        module = modules.new_main(self._path, self._main_name())
        if not self._choice.is_pytorch:
            modules.give_name(module, self._name)

        def on_unittest(taken: List[Any], buffers: bool) -> None:
            self._buffers |= buffers
            if self._choice.lists_by_discovery():
                taken = cases.completed(taken, module)
            found(module, taken)

        script = Script(
            module,
            on_unittest=on_unittest,
            on_pytest=lambda args, plugins: self._run_pytest(None, args, plugins),
            on_fault=self._session.fault,
        )
        is_silenced = self._choice.is_pytorch and bool(self._choice.main.line)
        try:
            script.run(
                self._choice.source,
                self._choice.main,
                compiler(self._choice.source.data, self._path),
            )
        except SystemExit as error:
            if error.code or not self._choice.is_pytorch:
                raise
            is_silenced = True
        if script.started or self._session.served:
            return
        if is_silenced:  # These are PyTorch's ways to say that a suite is not for this build.
            self._session.serve(Calls([]))
        elif self._choice.main.is_conditional and not self._choice.lists_by_discovery():
            names = cases.names(cases.load(module), module, self._name) + extras.plain_tests(module)
            self._session.serve(skipped(names, "The __main__ block chose not to run the tests"))
        else:
            found(module, None)

    def _found(self, module: ModuleType, taken: Optional[List[Any]]) -> None:
        """The module is loaded, and shows whether unittest alone does it justice."""
        choice = self._choice
        plain = choice.plain_tests(module)
        if choice.needs_pytest(module, plain):
            self._run_pytest(lambda found, _: found(module, taken))
            return
        with contextlib.ExitStack() as stack:
            if taken is None:
                taken = cases.load(module)
                stack.enter_context(warnings.catch_warnings())
                if not sys.warnoptions:  # As unittest's runner has it.
                    warnings.simplefilter("default")
            taken += [extras.as_case(module, name, choice.pytest_is_configured) for name in plain]
            self._serve_natively(module, taken)

    def _serve_natively(self, module: ModuleType, taken: List[Any]) -> None:
        cases.check_loaded(taken)
        if self._options.patterns:
            taken[:] = [c for c in taken if self._options.selects(cases.full_id(c, self._name))]
        if not cases.are_named_in(taken, module):
            self._session.set_command(Command(self._session.command.whole))
        tests = NativeTests(self._session.channel, taken, cases.names(taken, module, self._name))
        tests.configure(self._buffers, shows_locals="--locals" in self._options.others)
        self._session.serve(tests)

    def _run_pytest(
        self,
        load: Optional[Load] = None,
        script_args: Optional[List[str]] = None,
        plugins: Optional[List[object]] = None,
    ) -> None:
        self._session.tell_shortcuts(replaces_pytest=False)
        is_loaded_by_pytest = load is None and script_args is None
        if is_loaded_by_pytest and not self._started:
            sys.path[:0] = modules.working_path(os.getcwd())
        from ..on_pytest import plugin

        target = [self._path]
        if self._is_installed:
            # A package's name would stand for all its files.
            is_module = self._path.endswith("/" + self._name.rpartition(".")[2] + ".py")
            target = ["--pyargs", self._name if is_module else self._path]
        options = self._options.for_pytest(self._choice.takes_options() and not is_loaded_by_pytest)
        whole = _shell(*self._python, "-m", "pytest", *options, *target)
        self._session.set_command(Command(whole, whole + "::"))

        if script_args is not None:
            if (
                not self._choice.is_pytorch
            ):  # Only the script knows what it sets up, and tells pytest.
                self._session.set_command(Command(self._native_command(as_script=True).whole))
            is_named = any(os.path.basename(self._path) in word for word in script_args)
            args = [*script_args, *options, *([] if is_named else target)]
        else:
            # With the user's PATH among its arguments, pytest settles on the same root folder.
            args = [*options, *filter(None, [self._root]), *target]
            if self._is_installed and self._root:
                args.pop()  # A path would bring in the settings that lie above the package.
        if is_loaded_by_pytest:
            sys.argv = [plugin.PYTEST_MAIN, *args]
        job = Job(
            path=self._path,
            module_name=self._name,
            target=target[-1],
            scratch=self._scratch,
            run_id=self._run_id,
            heeds_unittest=not self._choice.forced,
            is_for_unittest=self._choice.is_for_unittest(),
            only_doctests=self._choice.only_doctests,
            load=load,
        )
        own = self._started or plugin.Plugin()
        own.take(self._session, job)
        if not self._started:
            own.run(args, self._scratch, plugins or [])
