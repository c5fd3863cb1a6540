"""Loads one suite under the framework that gives all its tests, and serves them."""

import contextlib
import importlib.util
import os
import sys
import warnings
from shlex import quote
from types import ModuleType
from typing import Any, List, Optional

from . import cases, extras, modules
from .channel import Channel
from .job import Compiler, Found, Job, Load
from .native import NativeTests
from .options import Options
from .request import Request
from .result import from_exception
from .script import Script
from .session import Calls, Command, Session, skipped
from .source import MainBlock, Source


def run(request: Request, forked: bool) -> None:
    session = Session(Channel(request.get("channel"), request.get("token")), forked)
    properties = request.pairs("property")
    try:
        if "handler" in properties:
            from . import pytorch_handlers

            calls = pytorch_handlers.enter(properties, request.get("path"))
            if calls is not None:
                session.serve(Calls(calls))
                return
        Suite(request, session).run()
    except BaseException as error:
        session.fault(from_exception(error))


def _shell(*words: str) -> str:
    return " ".join(map(quote, words))


def _has_pytest() -> bool:
    return "pytest" in sys.modules or importlib.util.find_spec("pytest") is not None


class Suite:
    def __init__(self, request: Request, session: Session) -> None:
        properties = request.pairs("property")
        self._session = session
        self._scratch = request.get("channel")
        self._path = request.get("path")
        self._is_installed = bool(request.get("module"))
        self._import_root, name = modules.package_of(self._path)
        self._name = request.get("module") or name
        self._root = properties.get("root", "")
        self._conftest_roots = properties.get("conftest_roots", "").splitlines()
        self._python = [sys.executable, *properties.get("python_flags", "").split()]
        self._forced = request.get("framework")
        self._args = request.all("arg")
        self._options = Options(request.all("option"))
        self._source = Source(self._path)
        self._main = MainBlock(self._source)
        self._pytest_is_configured = properties.get("runner") == "pytest"
        self._is_pytest_project = properties.get("runner") in ("pytest", "either")
        self._only_doctests = "only_doctests" in properties
        self._buffers = self._options.buffers
        # PyTorch's runner starts each file as a script, whatever pytest could make of it.
        self._is_pytorch = properties.get("runner") == "script" or (
            self._source.uses_torch_testing and self._main.calls_runner
        )
        # Beside pytest's settings, a mere pytest.main(...) is its author's shortcut to some tests.
        is_shortcut = self._main.calls_pytest and self._main.only_starts_runner
        is_package = self._path.endswith("/__init__.py")
        if is_package and not self._is_pytest_project:  # Only unittest looks for tests in it.
            self._forced = self._forced or "unittest"
        is_imported = is_package or self._only_doctests or (is_shortcut and self._is_pytest_project)
        self._is_script = (self._main.calls_runner and not is_imported) or (
            self._is_pytorch and (bool(self._main.line) or self._source.mentions("sys.exit(0)"))
        )

    def run(self) -> None:
        sys.argv = [self._path, *self._args]
        if self._takes_options():
            sys.argv += self._options.others
        if not self._prefers_pytest():
            self._run_natively()
        elif not self._needs_main():
            self._run_pytest()
        elif self._main.calls_pytest:
            self._run_script(self._found)
        else:
            self._run_pytest(self._run_script)

    def _takes_options(self) -> bool:
        """Whether the script itself may know the words after "--"."""
        return self._is_script and (self._is_pytorch or self._source.reads_argv)

    def _prefers_pytest(self) -> bool:
        source = self._source
        if self._forced:
            return self._forced == "pytest"
        if not self._path.endswith(".py"):  # A file of doctests, or one that a plugin collects.
            return True
        if self._is_pytorch and self._is_script:
            return False
        return (
            self._pytest_is_configured
            or source.imports_pytest
            or not all(map(self._may_be_helper, source.plain_functions()))
            or not (self._is_script or source.uses_unittest)
            or (self._is_pytest_project and bool(self._options.patterns))
            or not (self._options.suit_unittest or self._takes_options())
        ) and _has_pytest()

    def _may_be_helper(self, function: str) -> bool:
        """The loaded module will tell."""
        return not self._is_pytest_project and (
            function in extras.GATHERERS or self._source.calls(function)
        )

    def _needs_main(self) -> bool:
        """Whether running the file as a script could differ from importing it."""
        has_arguments = bool(self._args) or (self._takes_options() and bool(self._options.others))
        return self._is_script and (self._is_pytorch or has_arguments or not self._main.is_bare)

    def _extend_path(self) -> None:
        """Whatever `python FILE` or `python -m pytest` can import, the suite can."""
        folder = os.path.dirname(os.path.realpath(self._path))
        if self._is_installed:
            sys.path.insert(0, os.getcwd())
        elif self._is_pytorch and self._is_script:
            sys.path.insert(0, folder)
        else:
            front = [self._import_root, *self._conftest_roots, os.getcwd()]
            sys.path[:0] = sorted(set(front), key=front.index)
            sys.path += [each for each in (folder, self._root) if each and each not in sys.path]

    def _main_name(self) -> str:
        """The name for `python -m`, or "" for a plain script."""
        in_package = "." in self._name and not self._is_pytorch
        return self._name if in_package or self._is_installed else ""

    def _native_command(self, as_script: bool) -> Command:
        start = _shell(*self._python)
        if not self._is_installed and not (self._is_pytorch and as_script):
            folders = dict.fromkeys([self._import_root, *self._conftest_roots, os.getcwd()])
            start = f"PYTHONPATH={quote(':'.join(folders))}${{PYTHONPATH:+:$PYTHONPATH}} {start}"
        if not as_script:
            whole = f"{start} -m unittest {quote(self._name)}"
            return Command(whole, whole + ".", ".")
        target = ["-m", self._name] if self._main_name() else [self._path]
        whole = f"{start} {_shell(*target, *sys.argv[1:])}"
        return Command(whole, whole + " ", ".")

    def _run_natively(self) -> None:
        asks_its_name = self._is_script and self._source.text.count("__main__") > 1
        as_script = self._needs_main() or asks_its_name
        as_script = as_script and not (self._forced and self._main.calls_pytest)
        self._session.set_command(self._native_command(as_script))
        if as_script:
            self._run_script(self._found)
        else:
            self._extend_path()
            self._found(modules.import_file(self._path, self._name), None)

    def _run_script(self, found: Found, compiler: Compiler = modules.compile_file) -> None:
        self._extend_path()
        module = modules.new_main(self._path, self._main_name())
        if not self._is_pytorch:
            modules.give_name(module, self._name)

        def on_unittest(taken: List[Any], buffers: bool) -> None:
            self._buffers |= buffers
            found(module, taken)

        script = Script(
            module,
            on_unittest=on_unittest,
            on_pytest=lambda args, plugins: self._run_pytest(None, args, plugins),
            on_fault=self._session.fault,
        )
        is_silenced = self._is_pytorch and bool(self._main.line)
        try:
            script.run(self._source, self._main, compiler(self._source.data, self._path))
        except SystemExit as error:
            if error.code or not self._is_pytorch:
                raise
            is_silenced = True
        if script.started:
            return
        if is_silenced:  # These are PyTorch's ways to say that a suite is not for this build.
            self._session.serve(Calls([]))
        elif self._main.is_conditional:
            names = cases.names(cases.load(module), module, self._name) + extras.plain_tests(module)
            self._session.serve(skipped(names, "The __main__ block chose not to run the tests"))
        else:
            found(module, None)

    def _found(self, module: ModuleType, taken: Optional[List[Any]]) -> None:
        """The module is loaded, and shows whether unittest alone does it justice."""
        plain = [] if self._forced else extras.plain_tests(module)
        plain = [name for name in plain if not self._is_helper(module, name)]
        if not self._forced and (plain or self._differs_under_pytest(module)) and _has_pytest():
            self._run_pytest(lambda found, _: found(module, taken))
            return
        with contextlib.ExitStack() as stack:
            if taken is None:
                taken = cases.load(module)
                stack.enter_context(warnings.catch_warnings())
                if not sys.warnoptions:  # As unittest's runner has it.
                    warnings.simplefilter("default")
            taken += [extras.as_case(module, name, self._pytest_is_configured) for name in plain]
            self._serve_natively(module, taken)

    def _differs_under_pytest(self, module: ModuleType) -> bool:
        return extras.has_pytest_features(module) or (
            self._is_pytest_project and not self._is_script and extras.has_collected_mixin(module)
        )

    def _is_helper(self, module: ModuleType, name: str) -> bool:
        """Whether a plain test is none, in a file that is written for unittest."""
        test = getattr(module, name)
        is_imported = getattr(test, "__module__", module.__name__) != module.__name__
        if not self._is_for_unittest():
            if self._is_pytest_project or not self._source.uses_unittest:
                return False
            if not (is_imported or self._may_be_helper(name)):
                return False
        if is_imported and name.startswith("test") and not name.startswith("test_"):
            return True  # Such as doctest's testmod.
        return extras.needs_arguments(test) or extras.is_gatherer(test)

    def _is_for_unittest(self) -> bool:
        is_for_pytest = self._forced or self._pytest_is_configured or self._source.imports_pytest
        return self._is_script and not is_for_pytest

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
        is_loaded_by_pytest = load is None and script_args is None
        if is_loaded_by_pytest:
            sys.path.insert(0, os.getcwd())  # As `python -m pytest` does.
        from . import plugin

        target = ["--pyargs", self._name] if self._is_installed else [self._path]
        options = self._options.for_pytest(self._takes_options() and not is_loaded_by_pytest)
        whole = _shell(*self._python, "-m", "pytest", *options, *target)
        self._session.set_command(Command(whole, whole + "::"))

        if script_args is not None:
            if not self._is_pytorch:  # Only the script knows what it sets up, and tells pytest.
                self._session.set_command(Command(self._native_command(as_script=True).whole))
            is_named = any(os.path.basename(self._path) in word for word in script_args)
            args = [*script_args, *options, *([] if is_named else target)]
        else:
            # With the user's PATH among its arguments, pytest settles on the same root folder.
            args = [*options, *filter(None, [self._root]), *target]
        if is_loaded_by_pytest:
            args[:0] = self._args
            sys.argv = [plugin.PYTEST_MAIN, *args]
        job = Job(
            path=self._path,
            module_name=self._name,
            target=target[-1],
            scratch=self._scratch,
            heeds_unittest=not self._forced,
            is_for_unittest=self._is_for_unittest(),
            only_doctests=self._only_doctests,
            load=load,
        )
        plugin.run(self._session, job, args, plugins or [])
