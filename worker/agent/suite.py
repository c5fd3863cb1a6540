"""Loads one suite under the framework that gives all its tests, and serves them."""

import contextlib
import importlib.util
import inspect
import os
import sys
import unittest
import warnings
from shlex import quote
from types import CodeType, ModuleType
from typing import Any, Callable, List, Optional

from . import extras, native, script
from .channel import Channel
from .options import Options
from .request import Request
from .result import Result, from_exception
from .session import Calls, Command, Session, skipped
from .source import Source

# Takes a loaded module, and the tests that unittest was about to run, if it was.
Found = Callable[[ModuleType, Optional[List[Any]]], None]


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
        self._path = request.get("path")
        self._installed_name = request.get("module")
        self._import_root, self._name = script.package_of(self._path)
        self._name = self._installed_name or self._name
        self._root = properties.get("root", "")
        self._conftest_roots = properties.get("conftest_roots", "").splitlines()
        self._python = [sys.executable, *properties.get("python_flags", "").split()]
        self._forced = request.get("framework")
        self._args = request.all("arg")
        self._options = Options(request.all("option"))
        self._source = Source(self._path)
        self._pytest_is_configured = properties.get("runner") == "pytest"
        # PyTorch's runner starts each file as a script, whatever pytest could make of it.
        self._is_script = properties.get("runner") == "script" or (
            self._source.uses_torch_testing and self._source.calls_runner
        )
        self._scratch = request.get("channel")

    def run(self) -> None:
        source = self._source
        sys.argv = [self._path, *self._args, *self._options.others]
        main_counts = source.has_main if self._is_script else source.calls_runner
        if not self._prefers_pytest(main_counts):
            self._extend_path(main_counts)
            self._set_native_command(main_counts)
            if main_counts and not (source.main_calls_pytest and self._forced):
                self._run_script(self._found)
            else:
                self._found(script.import_file(self._path, self._name), None)
        elif not main_counts or not self._needs_main():
            self._run_pytest()
        elif source.main_calls_pytest:
            self._extend_path(True)
            self._run_script(self._found)
        else:
            self._run_pytest(self._load_for_pytest)

    def _prefers_pytest(self, main_counts: bool) -> bool:
        if self._forced:
            return self._forced == "pytest"
        if not self._path.endswith(".py"):  # A file of doctests, or one that a plugin collects.
            return True
        if self._is_script and main_counts:
            return False
        is_for_script = main_counts and self._source.mentions("argv", "argparse")
        return (
            self._pytest_is_configured
            or self._source.looks_like_pytest
            or not (self._options.suit_unittest or is_for_script)
        ) and _has_pytest()

    def _needs_main(self) -> bool:
        """Whether running the file as a script could differ from letting pytest import it."""
        source = self._source
        if self._is_script or self._args:
            return True
        return not source.main_is_bare and source.mentions("unittest", "TestCase", "pytest.main")

    def _extend_path(self, as_script: bool) -> None:
        """Whatever `python FILE` or `python -m pytest` can import, the suite can."""
        folder = os.path.dirname(os.path.realpath(self._path))
        if self._installed_name:
            sys.path.insert(0, os.getcwd())
        elif self._is_script and as_script:
            sys.path.insert(0, folder)
        else:
            front = [self._import_root, *self._conftest_roots, os.getcwd()]
            sys.path[:0] = sorted(set(front), key=front.index)
            sys.path += [each for each in (folder, self._root) if each and each not in sys.path]

    def _main_name(self) -> str:
        """The name for `python -m`, or "" for a plain script."""
        in_package = "." in self._name and not self._is_script
        return self._name if in_package or self._installed_name else ""

    def _set_native_command(self, as_script: bool) -> None:
        start = _shell(*self._python)
        if (self._main_name() or not as_script) and not self._installed_name:
            start = f"PYTHONPATH={quote(self._import_root)}${{PYTHONPATH:+:$PYTHONPATH}} {start}"
        if as_script:
            target = ["-m", self._name] if self._main_name() else [self._path]
            whole = f"{start} {_shell(*target, *sys.argv[1:])}"
            self._session.set_command(Command(whole, whole + " ", "."))
        else:
            whole = f"{start} -m unittest {quote(self._name)}"
            self._session.set_command(Command(whole, whole + ".", "."))

    def _load_for_pytest(self, found: Found, compile_: Callable[[bytes], CodeType]) -> None:
        self._extend_path(True)
        if not self._source.mentions("argv", "argparse") and not self._is_script:
            sys.argv = [self._path, *self._args]
        self._run_script(found, compile_(self._source.data))

    def _run_script(self, found: Found, code: Optional[CodeType] = None) -> None:
        """The tests run within the script's call of its runner, and then the script goes on."""
        session = self._session
        module = script.new_main(self._path, self._main_name())
        started: List[bool] = []

        def caught(suite: Any, result: Any) -> None:
            if started:
                self._run_unlisted(suite, result)
                return
            started.append(True)
            cases = native.take_cases(suite)
            # The script sees a success, so that any failure of its own stands out.
            result.testsRun += len(cases) or 1
            found(module, cases)

        def caught_pytest(args: List[str], plugins: List[object]) -> None:
            started.append(True)
            self._run_pytest(script_args=args, plugins=plugins)

        try:
            with contextlib.ExitStack() as stack:
                if self._source.mentions("pytest.main") and self._source.imports_pytest:
                    stack.enter_context(script.catching_pytest(caught_pytest))
                else:
                    stack.enter_context(script.catching_unittest(caught))
                script.execute(module, code or script.compile_script(self._source.data, self._path))
        except SystemExit as error:
            if error.code or not (started or self._is_script):
                raise
        if started:
            return
        if self._is_script:  # PyTorch's way to say that a suite is not for this build.
            session.serve(Calls([]))
        elif self._source.main_is_conditional:
            cases = self._load_cases(module)
            names = native.name_cases(cases, module, self._name) + extras.plain_tests(module)
            session.serve(skipped(names, "The file's __main__ block chose not to run its tests"))
        else:
            found(module, None)

    def _run_unlisted(self, suite: Any, result: Any) -> None:
        """A script's second run comes too late for the list, but must not fail unnoticed."""
        suite.run(result)
        for test, trace in result.errors + result.failures:
            self._session.fault(Result("failed", f"{test} failed in a later run", trace))

    @staticmethod
    def _load_cases(module: ModuleType) -> List[Any]:
        return native.take_cases(unittest.defaultTestLoader.loadTestsFromModule(module))

    def _found(self, module: ModuleType, cases: Optional[List[Any]]) -> None:
        """The module is loaded, and shows whether unittest alone does it justice."""
        plain = [] if self._forced else extras.plain_tests(module)
        if cases is not None and "pytest" not in sys.modules:
            # In a file that is written for unittest, test_x(argument) is a helper.
            plain = [name for name in plain if not extras.takes_arguments(getattr(module, name))]
        needs_pytest = not self._forced and (
            plain or extras.has_pytest_features(module, "pytest" in sys.modules)
        )
        if needs_pytest and _has_pytest():
            self._run_pytest(lambda found, _: found(module, cases))
            return
        with contextlib.ExitStack() as stack:
            if cases is None:
                cases = self._load_cases(module)
                stack.enter_context(warnings.catch_warnings())
                if not sys.warnoptions:  # As unittest's runner has it.
                    warnings.simplefilter("default")
            cases += [_without_pytest(name, getattr(module, name)) for name in plain]
            self._serve_natively(module, cases)

    def _serve_natively(self, module: ModuleType, cases: List[Any]) -> None:
        if self._options.patterns:
            cases[:] = [
                case
                for case in cases
                if self._options.selects(case.id().replace("__main__", self._name))
            ]
        names = native.name_cases(cases, module, self._name)
        tests = native.NativeTests(self._session.channel, cases, names)
        tests.show_locals("--locals" in self._options.others)
        self._session.serve(tests)

    def _run_pytest(
        self,
        load: Optional[Callable[[Found, Callable[[bytes], CodeType]], None]] = None,
        script_args: Optional[List[str]] = None,
        plugins: Optional[List[object]] = None,
    ) -> None:
        if load is None and script_args is None:
            sys.path.insert(0, os.getcwd())  # As `python -m pytest` does.
        from . import plugin

        target = ["--pyargs", self._name] if self._installed_name else [self._path]
        # A script has already seen the options, and has passed on or used up all but -k.
        seen = script_args is not None or (load and self._source.mentions("argv", "argparse"))
        options = self._options.for_pytest(only_patterns=bool(seen))
        whole = _shell(*self._python, "-m", "pytest", *options, *target)
        self._session.set_command(Command(whole, whole + "::"))

        if script_args is None:
            # With the user's PATH among its arguments, pytest settles on the same root folder.
            root = [self._root] if self._root else []
            args = [*([] if load else self._args), *options, *root, *target]
        else:
            is_named = any(os.path.basename(self._path) in word for word in script_args)
            args = [*script_args, *options, *([] if is_named else target)]
        source = self._source
        is_for_pytest = self._forced or self._pytest_is_configured or source.imports_pytest
        job = plugin.Job(
            path=self._path,
            module_name=self._name,
            target=target[-1],
            scratch=self._scratch,
            heeds_unittest=not self._forced,
            is_for_unittest=not is_for_pytest
            and source.mentions("unittest")
            and source.calls_runner,
            load=load,
        )
        plugin.run(self._session, job, args, plugins or [])


def _without_pytest(name: str, test: Any) -> unittest.TestCase:
    """A plain function can run without pytest. Any other test of its kind is named as an error."""

    def call() -> None:
        unusual = inspect.isclass(test) or inspect.iscoroutinefunction(test)
        if unusual or inspect.isgeneratorfunction(test) or extras.takes_arguments(test):
            raise ModuleNotFoundError(f"{name} needs pytest, which {sys.executable} does not have")
        test()

    call.__name__ = name
    return unittest.FunctionTestCase(call)
