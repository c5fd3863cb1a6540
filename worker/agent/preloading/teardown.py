"""Settles what a fork frees of its template when it exits.

A build may crash as the interpreter frees its modules, so those of libraries must be freed. The
collector passes over the template's objects, but the interpreter empties each module that is still
in use, and so all are kept in use. Plain Python of the standard library and of the agent is spared:
a fork must copy each page that it frees, and that would be a third of a short suite's time.
"""

import atexit
import ctypes
import os
import sys
from types import ModuleType
from typing import List

_AGENT = __name__.partition(".")[0]
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def _is_spared(name: str, module: object) -> bool:
    file = str(vars(module).get("__file__")) if type(module) is ModuleType else ""
    is_standard = file.startswith(_STANDARD_LIBRARY) and "-packages/" not in file
    is_test = name.partition(".")[0] == "test"  # CPython keeps its own tests there.
    return name.startswith(_AGENT) or (is_standard and file.endswith(".py") and not is_test)


class Teardown:
    """To be made before anything is preloaded, so that its handler runs last."""

    def __init__(self) -> None:
        self._spared: List[str] = []
        atexit.register(self._hide)

    def keep(self, *others: object) -> None:
        """Keeps the modules that are loaded by now, and the template's other objects, in use."""
        modules = dict(sys.modules)
        self._spared = [name for name, module in modules.items() if _is_spared(name, module)]
        ctypes.pythonapi.Py_IncRef(ctypes.py_object((modules, others)))

    def _hide(self) -> None:
        """The interpreter empties only the modules that are listed."""
        if sys._getframe().f_back is None:  # Otherwise a test is running the handlers.
            for name in self._spared:
                sys.modules.pop(name, None)
