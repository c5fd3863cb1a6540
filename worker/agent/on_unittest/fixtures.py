"""Finds out whether entering or leaving a TestCase class, or its module, has any effect."""

from typing import Any

_CLASS_METHODS = ("setUpClass", "tearDownClass")
# The methods of these modules do nothing, or only note the same facts of a device again.
_HARMLESS_MODULES = ("unittest.case", "torch.testing._internal.common_device_type")


def _has_effect(method: Any) -> bool:
    function = getattr(method, "__func__", method)
    code = getattr(function, "__code__", None)
    if code is None:
        return function is not None
    only_calls_super = {*code.co_names, *code.co_freevars} <= {
        "super",
        "__class__",
        *_CLASS_METHODS,
    }
    return not only_calls_super and function.__module__ not in _HARMLESS_MODULES


def class_has_fixtures(kind: type) -> bool:
    if getattr(kind, "__unittest_skip__", False):
        return False
    methods = (vars(base).get(name) for base in kind.__mro__ for name in _CLASS_METHODS)
    return bool(getattr(kind, "_class_cleanups", None)) or any(map(_has_effect, methods))


def module_has_fixtures(module: Any) -> bool:
    return hasattr(module, "setUpModule") or hasattr(module, "tearDownModule")
