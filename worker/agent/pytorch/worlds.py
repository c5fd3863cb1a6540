"""How many GPUs a multi-process test needs, to do exactly what it would do with all of them.

The loaded test is asked for its world size, and its functions are followed through decorators,
base classes and helpers. counts.py says what each of them makes of the number of GPUs. Whatever is
not understood gets all the GPUs.
"""

import ast
import functools
import importlib
import inspect
import os
import sys
import types
from typing import Any, Dict, Iterator, List, Optional, Set, Tuple

from . import counts, hooks
from .counts import UNBOUNDED

_LIBRARY = "torch.testing._internal."
# These visit every GPU around any test, to look for leaks for example, and change nothing in it.
_HARNESS = (_LIBRARY + "common_utils", _LIBRARY + "common_device_type")
# The framework calls these, besides the test.
_ENTRIES = ("__init__", "setUpClass", "setUp", "tearDown", "_run")
# Many flags of the library say whether there are several GPUs.
_LEAST_GPUS = 2


def gpus_up_to(test: Any) -> int:
    """For a TestCase or pytest item: fewer GPUs than this process has, or else 0."""
    given = hooks.gpus_given()
    owner, method = hooks.class_and_method(test)
    # A world size that is no property may be set as the test begins.
    if given <= _LEAST_GPUS or not isinstance(getattr(owner, "world_size", None), property):
        return 0
    if getattr(method, "num_required_devices", None):  # It is handed all the devices.
        return 0
    try:
        case = owner(test.name) if hasattr(test, "nodeid") else test
        world: int = case.world_size
        if not 0 < world < given:
            return 0
        gpus = max(_LEAST_GPUS, world, _test_code().threshold(owner, method, world))
        return gpus if gpus < given and _world_with(gpus, case) == world else 0
    except Exception:  # The test will meet the same error, or else only asking it early was wrong.
        return 0


def _world_with(gpus: int, case: Any) -> Any:
    """Asks again, for a world size that has the count from code that is not followed."""
    mock = importlib.import_module("unittest.mock")
    visible = {
        key: ",".join(os.environ[key].split(",")[:gpus])
        for key in hooks.VISIBILITY
        if key in os.environ
    }
    with mock.patch.dict(os.environ, visible), mock.patch("torch.cuda.device_count", lambda: gpus):
        return case.world_size


def _names_in(code: types.CodeType, enters_functions: bool) -> Set[str]:
    names = set(code.co_names)
    for inner in code.co_consts if enters_functions else ():
        if isinstance(inner, types.CodeType):
            names |= _names_in(inner, True)
    return names


def _closure(function: Any) -> Dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        try:
            values[name] = cell.cell_contents
        except ValueError:
            pass  # The variable has not been set.
    return values


def _held_by(value: Any) -> List[Any]:
    """What a wrapper of any kind may call."""
    if isinstance(value, types.FunctionType):
        defaults = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
        return [*_closure(value).values(), *defaults]
    if isinstance(value, (functools.partial, functools.partialmethod)):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, (types.MethodType, classmethod, staticmethod)):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget]
    return [inspect.getattr_static(value, name, None) for name in ("__wrapped__", "func")]


class _TestCode:
    """The loaded modules of the test tree and of PyTorch's test library."""

    def __init__(self) -> None:
        self._counts = counts.Counts()
        self._modules: Dict[str, Any] = {}  # By file.
        self._globals: Dict[str, List[Any]] = {}  # What a name stands for in any of them.
        self._trees: Dict[str, ast.Module] = {}
        self._of_imports: Dict[str, int] = {}
        self._of_functions: Dict[Tuple[Any, int, bool], int] = {}
        tree = os.path.join(os.getcwd(), "")
        for name, module in list(sys.modules.items()):
            file = inspect.getattr_static(module, "__file__", None) or ""
            is_ours = name == "__main__" or (file.startswith(tree) and "-packages/" not in file)
            if file.endswith(".py") and (is_ours or name.startswith(_LIBRARY)):
                self._modules[file] = module
        for module in self._modules.values():
            for name, value in vars(module).items():
                self._globals.setdefault(name, []).append(value)
        self._learn_variables()

    def _tree(self, file: str) -> ast.Module:
        if file not in self._trees:
            with open(file, "rb") as source:
                self._trees[file] = ast.parse(source.read())
        return self._trees[file]

    def _learn_variables(self) -> None:
        """One may be derived from that of another module, so this goes on until none is new."""
        texts = {}
        for file in self._modules:
            with open(file, encoding="utf-8", errors="replace") as source:
                texts[file] = source.read()
        known: Set[str] = set()
        while known != self._counts.names():
            known = self._counts.names()
            for file, text in texts.items():
                if any(name in text for name in known):
                    self._counts.of_import(self._tree(file), vars(self._modules[file]))

    def threshold(self, owner: type, method: Any, world: int) -> int:
        """Of all that the test may run, and of the imports that have defined it."""
        homes = {kind.__module__ for kind in owner.__mro__}
        most = 0
        for file, module in self._modules.items():
            name = module.__name__
            if name not in _HARNESS and (name in homes or not name.startswith(_LIBRARY)):
                most = max(most, self._of_import(file))
        start = [vars(kind).get(name) for kind in owner.__mro__ for name in _ENTRIES]
        start += [method, inspect.getattr_static(owner, "world_size")]
        for function in self._reached(start, owner):
            most = max(most, self._of_function(function, world, True))
        return most

    def _of_import(self, file: str) -> int:
        """The functions that it calls count too, but not those that they only define."""
        if file not in self._of_imports:
            tree, values = self._tree(file), vars(self._modules[file])
            names = {counts.name_of(path[0]) for path in counts.walk(tree.body, False)}
            called = self._reached([v for name in names for v in self._globals.get(name, ())], None)
            thresholds = [self._of_function(function, UNBOUNDED, False) for function in called]
            self._of_imports[file] = max([self._counts.of_import(tree, values), *thresholds])
        return self._of_imports[file]

    def _reached(self, pending: List[Any], owner: Optional[type]) -> Iterator[Any]:
        """The functions of test code that these values may call: in a test of `owner`, or else at
        an import. A name is taken for everything that has it."""
        bases = owner.__mro__ if owner else ()
        seen: Set[int] = set()
        seen_names: Set[str] = set()
        while pending:
            value = pending.pop()
            if value is None or id(value) in seen:
                continue
            seen.add(id(value))
            if isinstance(value, type):
                for kind in value.__mro__ if owner else ():
                    if kind not in bases and self._is_followed(kind.__module__):
                        pending += vars(kind).values()
                continue
            pending += _held_by(value)
            if not isinstance(value, types.FunctionType):
                continue
            module = self._modules.get(value.__globals__.get("__file__", ""))
            if module:
                yield value
            if module and module.__name__ not in _HARNESS:
                names = _names_in(value.__code__, bool(owner)) - seen_names
                if value.__name__ != "world_size":  # Only it asks for the one that it overrides.
                    names.discard("world_size")
                seen_names |= names
                pending += [each for name in names for each in self._globals.get(name, ())]
                pending += [vars(kind).get(name) for kind in bases for name in names]

    def _is_followed(self, module: str) -> bool:
        file = getattr(sys.modules.get(module), "__file__", None)
        return file in self._modules and module not in _HARNESS

    def _of_function(self, function: Any, world: int, enters_functions: bool) -> int:
        key = (function, world, enters_functions)
        if key not in self._of_functions:
            cares = _names_in(function.__code__, enters_functions) & self._counts.names()
            self._of_functions[key] = self._read(*key) if cares else 0
        return self._of_functions[key]

    def _read(self, function: Any, world: int, enters_functions: bool) -> int:
        code = function.__code__
        definition = _definitions(self._tree(function.__globals__["__file__"])).get(
            code.co_firstlineno
        )
        if not definition or definition.name != code.co_name:
            return UNBOUNDED
        values = {**function.__globals__, **_closure(function), "self.world_size": world}
        for node in ast.walk(definition):  # Its own variables hide those.
            if isinstance(node, ast.arg):
                values.pop(node.arg, None)
            elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
                values.pop(node.id, None)
        return self._counts.of_body(definition.body, values, enters_functions)


@functools.lru_cache(maxsize=None)
def _definitions(module: ast.Module) -> Dict[int, ast.FunctionDef]:
    """By the line at which the code of each begins."""
    found = (node for node in ast.walk(module) if isinstance(node, ast.FunctionDef))
    return {
        min([node.lineno] + [each.lineno for each in node.decorator_list]): node for node in found
    }


@functools.lru_cache(maxsize=None)
def _test_code() -> _TestCode:
    return _TestCode()
