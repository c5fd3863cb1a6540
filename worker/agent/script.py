"""Loads a test file as its own runner would, and catches the moment when it starts its tests."""

import builtins
import contextlib
import importlib
import importlib.machinery
import importlib.util
import os
import sys
import unittest
from types import CodeType, ModuleType
from typing import Any, Callable, Iterator, List, Tuple


def package_of(path: str) -> Tuple[str, str]:
    """The folder that a file is imported from, and its dotted name there."""
    folder, name = os.path.split(os.path.splitext(path)[0])
    while os.path.isfile(os.path.join(folder, "__init__.py")):
        parent, package = os.path.split(folder)
        if not package.isidentifier():
            break
        folder, name = parent, f"{package}.{name}"
    return folder, name


def import_file(path: str, name: str) -> ModuleType:
    package = name.rpartition(".")[0]
    if package and "." not in os.path.basename(path)[: -len(".py")]:
        importlib.import_module(package)
    loader = importlib.machinery.SourceFileLoader(name, path)
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if package in sys.modules:
        setattr(sys.modules[package], name.rpartition(".")[2], module)
    loader.exec_module(module)
    return module


def new_main(path: str, name: str) -> ModuleType:
    """The module that `python PATH` would make or, given a dotted name, `python -m NAME`."""
    module = ModuleType("__main__")
    loader = importlib.machinery.SourceFileLoader(name or "__main__", path)
    vars(module).update(__file__=path, __cached__=None, __builtins__=builtins, __loader__=loader)
    if name:
        module.__package__ = name.rpartition(".")[0]
        module.__spec__ = importlib.util.spec_from_file_location(name, path, loader=loader)
    return module


def execute(module: ModuleType, code: CodeType) -> None:
    sys.modules["__main__"] = module
    if "__mp_main__" in sys.modules:  # multiprocessing's name for it, which pickles may use.
        sys.modules["__mp_main__"] = module
    if module.__package__:
        importlib.import_module(module.__package__)
    exec(code, vars(module))


def compile_script(source: Any, path: str) -> CodeType:
    code: CodeType = compile(source, path, "exec", dont_inherit=True)
    return code


@contextlib.contextmanager
def _replaced(owner: Any, name: str, replacement: Any) -> Iterator[Any]:
    original = getattr(owner, name)
    setattr(owner, name, replacement)
    try:
        yield original
    finally:
        setattr(owner, name, original)


@contextlib.contextmanager
def catching_unittest(caught: Callable[[Any, Any], None]) -> Iterator[None]:
    """Every runner ends by calling a suite with a result, whatever it does around that.

    `caught` gets the two instead. Suites that are run meanwhile, by a test, run as usual.
    """
    busy: List[bool] = []

    def run(suite: Any, result: Any, debug: bool = False) -> Any:
        if busy:
            return original(suite, result, debug)
        busy.append(True)
        try:
            caught(suite, result)
        finally:
            busy.clear()
        return result

    with _replaced(unittest.TestSuite, "run", run) as original:
        yield


@contextlib.contextmanager
def catching_pytest(caught: Callable[[List[str], List[object]], None]) -> Iterator[None]:
    """`caught` gets the arguments and plugins of the first call of pytest.main."""
    import pytest

    def main(args: Any = None, plugins: Any = None) -> int:
        pytest.main = original
        words = sys.argv[1:] if args is None else [args] if hasattr(args, "__fspath__") else args
        caught([os.fspath(word) for word in words], list(plugins or []))
        return pytest.ExitCode.OK

    with _replaced(pytest, "main", main) as original:
        yield
