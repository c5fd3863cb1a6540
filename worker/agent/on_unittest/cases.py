"""Turns unittest's tree of suites into a list of cases, and names them."""

import os
import sys
import unittest
from collections import Counter
from types import ModuleType
from typing import Any, Dict, List, Set, Tuple

from ..inspection.files import is_test_file
from ..inspection.modules import package_of

_WRAPPERS = "_testfan_wrappers"
# The modules whose classes say nothing of the tests that they carry.
_NAMELESS = ("doctest", "unittest.case", "unittest.loader")


def load(module: ModuleType) -> List[Any]:
    if hasattr(module, "__path__") and hasattr(module, "load_tests"):
        return divide_package(module)[0]
    return take(_loader().loadTestsFromModule(module))


def _loader() -> unittest.TestLoader:
    """Returns the default loader, without the -k that a script's unittest.main has left in it."""
    vars(unittest.defaultTestLoader).pop("testNamePatterns", None)
    return unittest.defaultTestLoader


def divide_package(package: ModuleType) -> Tuple[List[Any], Set[str]]:
    """Asks a package's load_tests, which may leave out files or single tests.

    A test file that it takes whole is a suite of its own. Returns the other cases, and those files.
    """
    path = str(package.__file__)
    folder, root = os.path.dirname(path), package_of(path)[0]
    loader = unittest.TestLoader()
    found = take(loader.discover(folder, top_level_dir=root))
    given = Counter(map(_key, found))

    whole: Dict[str, Set[object]] = {}
    for name, module in list(sys.modules.items()):
        file = os.path.join(root, *name.split(".")) + ".py"
        if file.startswith(folder + os.sep) and is_test_file(file, []):
            keys = Counter(map(_key, take(loader.loadTestsFromModule(module))))
            if all(given[key] == count for key, count in keys.items()):
                whole[file] = set(keys)
    for case in found:
        if type(case).__module__ == "unittest.loader":  # It stands for a file that did not load.
            file = os.path.join(root, *case._testMethodName.split(".")) + ".py"
            if is_test_file(file, []):
                whole[file] = {_key(case)}
    elsewhere = {key for keys in whole.values() for key in keys}
    return [case for case in found if _key(case) not in elsewhere], set(whole)


def _key(case: Any) -> object:
    """Within a TestSuite that has a run of its own, a test is not the one that its file gives."""
    return case.id() if hasattr(case, "id") else id(case), tuple(map(type, wrappers_of(case)))


def completed(taken: List[Any], module: ModuleType) -> List[Any]:
    """Returns a script's own cases, with those that it lacks and unittest's loader gives."""
    loaded = load(module)
    own, known = ({full_id(case, "") for case in each} for each in (taken, loaded))
    if known <= own:
        return taken
    return loaded + [case for case in taken if full_id(case, "") not in known]


def check_loaded(cases: List[Any]) -> None:
    """unittest makes one test of a load_tests that raises, though nobody knows what it hides."""
    if len(cases) == 1 and type(cases[0]).__name__ == "_FailedTest":
        raise cases[0]._exception


def take(suite: Any, is_running: bool = False) -> List[Any]:
    """Empties the suite, so that a test's attributes are freed once it has run, as in unittest."""
    found: List[Any] = []
    _gather(suite, () if is_running else _as_wrapper(suite), found)
    return found


def _gather(node: Any, wrappers: Tuple[Any, ...], found: List[Any]) -> None:
    if not hasattr(node, "__iter__"):
        found.append(node)
        return
    for test in node:
        if hasattr(test, "__iter__"):
            _gather(test, wrappers + _as_wrapper(test), found)
        elif test is not None:
            found.append(test)
            if wrappers:
                setattr(test, _WRAPPERS, wrappers)
    if getattr(node, "_cleanup", False):
        node._tests = []


def _as_wrapper(suite: Any) -> Tuple[Any, ...]:
    kind: Any = type(suite)
    is_custom = issubclass(kind, unittest.TestSuite) and (
        kind.run is not unittest.TestSuite.run or kind.__call__ is not unittest.TestSuite.__call__
    )
    return (suite,) if is_custom else ()


def wrappers_of(case: Any) -> Tuple[Any, ...]:
    """The suites around a case that do something of their own as they run, outermost first."""
    return getattr(case, _WRAPPERS, ())


def names(cases: List[Any], module: ModuleType, module_name: str) -> List[str]:
    """The names that pytest would give: it calls a class what the module calls it."""
    namespace = vars(module)
    aliases: Dict[int, str] = {
        id(value): key
        for key, value in namespace.items()
        if issubclass(type(value), type) and namespace.get(value.__name__) is not value
    }

    def name(case: Any) -> str:
        kind = type(case)
        method = getattr(case, "_testMethodName", None)
        if method and kind.__module__ not in _NAMELESS:
            return f"{aliases.get(id(kind), kind.__name__)}::{method}"
        return full_id(case, module_name)

    return [name(case) for case in cases]


def are_named_in(cases: List[Any], module: ModuleType) -> bool:
    """Whether unittest's command line can find them, as it cannot those from other files."""
    known = set(map(id, vars(module).values()))
    return all(id(kind) in known or kind.__module__ in _NAMELESS for kind in set(map(type, cases)))


def full_id(case: Any, module_name: str) -> str:
    """unittest's own name for it, whether the module was imported or is a script."""
    return str(case.id() if hasattr(case, "id") else case).replace("__main__", module_name)
