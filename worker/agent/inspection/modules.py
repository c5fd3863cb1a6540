"""Makes a module of a test file, as an import or the interpreter's command line would."""

import builtins
import importlib
import importlib.machinery
import importlib.util
import os
import sys
from types import CodeType, ModuleType
from typing import Any, List, Tuple


def package_of(path: str) -> Tuple[str, str]:
    """The folder that a file is imported from, and its dotted name there."""
    folder, name = os.path.split(os.path.splitext(path)[0])
    if name == "__init__":
        folder, name = os.path.split(folder)
    name = name.replace(".", "_")
    while os.path.isfile(os.path.join(folder, "__init__.py")):
        parent, package = os.path.split(folder)
        if not package.isidentifier():
            break
        folder, name = parent, f"{package}.{name}"
    return folder, name


def import_file(path: str, name: str) -> ModuleType:
    """Imports this very file, even if the path leads to another of its name first."""
    package, _, own_name = name.rpartition(".")
    parent = importlib.import_module(package) if package else None
    if getattr(sys.modules.get(name), "__file__", None) == path:
        return sys.modules[name]
    loader = importlib.machinery.SourceFileLoader(name, path)
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    if parent:
        setattr(parent, own_name, module)
    return module


def new_main(path: str, name: str) -> ModuleType:
    """The module that `python PATH` would make or, given a name, `python -m NAME`."""
    module = ModuleType("__main__")
    loader = importlib.machinery.SourceFileLoader(name or "__main__", path)
    vars(module).update(__file__=path, __cached__=None, __builtins__=builtins, __loader__=loader)
    if name:
        module.__package__ = name.rpartition(".")[0]
        module.__spec__ = importlib.util.spec_from_file_location(name, path, loader=loader)
    return module


def give_name(module: ModuleType, name: str) -> None:
    """A test that patches its script by this name, as `python -m unittest` allows, must not get a
    second copy of it."""
    package, _, own_name = name.rpartition(".")
    parent = importlib.import_module(package) if package else None
    if sys.modules.setdefault(name, module) is module and parent:
        setattr(parent, own_name, module)


def compile_file(source: Any, path: str) -> CodeType:
    code: CodeType = compile(source, path, "exec", dont_inherit=True)
    return code


def run_main(module: ModuleType, code: CodeType) -> None:
    sys.modules["__main__"] = module
    if "__mp_main__" in sys.modules:  # multiprocessing's name for it, which pickles may use.
        sys.modules["__mp_main__"] = module
    if module.__package__:
        importlib.import_module(module.__package__)
    exec(code, vars(module))


def working_path(folder: str) -> List[str]:
    """Returns what `python -m pytest` adds to sys.path. The `pytest` script adds nothing."""
    return [] if os.environ.get("PYTEST_TESTFAN_SAFE_PATH") else [folder]
