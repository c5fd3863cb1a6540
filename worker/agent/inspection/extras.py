"""What a loaded module holds that unittest would overlook, and pytest would not."""

import functools
import inspect
import re
import sys
import unittest
from types import ModuleType
from typing import Any, Callable, List

_MODULE_HOOKS = ("setup_module", "teardown_module", "pytest_plugins", "pytest_generate_tests")
_CLASS_HOOKS = ("setup_class", "teardown_class", "setup_method", "teardown_method")
_DECISIVE_MARKS = {"skip", "skipif", "xfail", "usefixtures", "filterwarnings"}
_BUILT_IN_FIXTURE = re.compile(r"tmp_path|tmpdir|cap(?:sys|fd|log)|monkeypatch$|recwarn$|request$")
# The customary names of a function that gathers or runs the file's other tests.
GATHERERS = ("test_suite", "test_main")
_GATHERS = re.compile(r"Suite\b|loadTests|TestRunner|run_unittest|unittest main")


def _classes(module: ModuleType) -> List[type]:
    return [value for value in vars(module).values() if issubclass(type(value), type)]


def _is_wanted(thing: object) -> bool:
    return bool(getattr(thing, "__test__", True))


def is_mixin(kind: type) -> bool:
    """Whether a plain class only lends its tests to a TestCase."""
    below: List[type] = type.__subclasses__(kind)
    return any(issubclass(each, unittest.TestCase) or is_mixin(each) for each in below)


def is_loose_method(function: Any) -> bool:
    """Whether a module's function is one that a loop makes methods of."""
    code = getattr(function, "__code__", None)
    return bool(code and code.co_argcount and code.co_varnames[0] in ("self", "cls"))


def _arguments(function: Callable[..., object]) -> List[str]:
    return [
        each.name
        for each in inspect.signature(function).parameters.values()
        if each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]


def needs_arguments(test: Any, module: ModuleType) -> bool:
    """Other than those that pytest could give it, by a mark, a mock or a fixture."""
    if not inspect.isfunction(test) or vars(test).keys() & {"pytestmark", "patchings"}:
        return False
    fixtures = {
        getattr(_fixture_of(value), "name", None) or name
        for name, value in list(vars(module).items())
        if _fixture_of(value)
    }
    return not all(name in fixtures or _BUILT_IN_FIXTURE.match(name) for name in _arguments(test))


def is_gatherer(test: Any) -> bool:
    return (
        inspect.isfunction(test)
        and test.__name__ in GATHERERS
        and bool(_GATHERS.search(" ".join(test.__code__.co_names)))
    )


def as_case(module: ModuleType, name: str, is_configured: bool) -> Any:
    """A simple function can do without pytest. Any other plain test ends as an error."""
    test = getattr(module, name)
    is_simple = (
        inspect.isfunction(test)
        and not (inspect.iscoroutinefunction(test) or inspect.isgeneratorfunction(test))
        and not (_arguments(test) or is_configured)
        and not any(hook in vars(module) for hook in (*_MODULE_HOOKS, "setup_function"))
    )

    def refuse() -> None:
        raise ModuleNotFoundError(f"{name} needs pytest, which {sys.executable} does not have")

    case: Any = unittest.FunctionTestCase(test if is_simple else refuse)
    case.id = lambda: name
    return case


def plain_tests(module: ModuleType) -> List[str]:
    """The names of the test functions, and of the test classes that are no TestCase."""
    return [
        name
        for name, value in list(vars(module).items())
        if (_is_plain_class if issubclass(type(value), type) else _is_plain_function)(name, value)
    ]


def _is_plain_function(name: str, value: Any) -> bool:
    return (
        name.startswith("test")
        and (inspect.isfunction(value) or type(value) is functools.partial)
        and _is_wanted(value)
        and not is_loose_method(value)
    )


def _is_plain_class(name: str, kind: Any) -> bool:
    return (
        (name.startswith("Test") or vars(kind).get("__test__") is True)
        and not issubclass(kind, unittest.TestCase)
        and _is_wanted(kind)
        and kind.__init__ is object.__init__
        and any(
            member.startswith(("test", "Test")) and callable(getattr(kind, member, None))
            for member in dir(kind)
        )
        and not is_mixin(kind)
    )


def has_pytest_features(module: ModuleType) -> bool:
    """Whether pytest would treat its TestCases otherwise than unittest does."""
    cases = [kind for kind in _classes(module) if issubclass(kind, unittest.TestCase)]
    if any(name in vars(module) for name in _MODULE_HOOKS):
        return True
    if any(hasattr(kind, name) for kind in cases for name in _CLASS_HOOKS):
        return True
    if not all(map(_is_wanted, cases)):
        return True
    if "pytest" not in sys.modules:  # Then there can be no marks and no fixtures.
        return False
    owners: List[object] = [module, *{base for kind in cases for base in kind.__mro__}]
    return any(
        _is_marked(owner) or any(map(_is_decisive, list(vars(owner).values()))) for owner in owners
    )


def _is_marked(thing: object) -> bool:
    marks = vars(thing).get("pytestmark", [])
    return any(
        getattr(mark, "name", "") in _DECISIVE_MARKS
        for mark in (marks if isinstance(marks, (list, tuple)) else [marks])
    )


def _is_decisive(member: Any) -> bool:
    fixture = _fixture_of(member)
    return bool(fixture and fixture.autouse) or (inspect.isfunction(member) and _is_marked(member))


def _fixture_of(member: Any) -> Any:
    """Returns the arguments of its pytest.fixture(), or None."""
    if inspect.isfunction(member):
        return vars(member).get("_pytestfixturefunction")
    is_fixture = type(member).__name__ == "FixtureFunctionDefinition"  # Since pytest 8.4.
    return member._fixture_function_marker if is_fixture else None
