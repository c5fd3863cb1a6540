"""Settles what a fork frees of its template when it exits.

A build may crash as the interpreter frees its modules, so those of libraries must be freed. The
collector passes over the template's objects, but the interpreter empties each module that is still
in use, and so all are kept in use. But a fork must copy each page that it frees, which would be a
third of a short suite's time. So it frees no code, nor the plain Python of the standard library,
of the agent and of a few large tools.
"""

import atexit
import ctypes
import gc
import os
import sys
from types import FunctionType, ModuleType
from typing import List

_TOOLS = (__name__.partition(".")[0], "_pytest", "hypothesis", "sympy", "mpmath", "setuptools")
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def _is_spared(name: str, module: object) -> bool:
    file = str(vars(module).get("__file__")) if type(module) is ModuleType else ""
    is_standard = file.startswith(_STANDARD_LIBRARY) and "-packages/" not in file
    package = name.partition(".")[0]
    # CPython keeps its own tests in the standard library.
    return file.endswith(".py") and (package in _TOOLS or (is_standard and package != "test"))


class Teardown:
    """To be made before anything is preloaded, so that its handler runs last."""

    def __init__(self) -> None:
        self._spared: List[str] = []
        atexit.register(self._hide)

    def keep(self, *others: object) -> None:
        """Keeps the modules that are loaded by now, and the template's other objects, in use."""
        modules = dict(sys.modules)
        self._spared = [name for name, module in modules.items() if _is_spared(name, module)]
        code = [each.__code__ for each in gc.get_objects() if type(each) is FunctionType]
        ctypes.pythonapi.Py_IncRef(ctypes.py_object((modules, code, others)))

    def _hide(self) -> None:
        """The interpreter empties only the modules that are listed."""
        if sys._getframe().f_back is None:  # Otherwise a test is running the handlers.
            for name in self._spared:
                sys.modules.pop(name, None)
