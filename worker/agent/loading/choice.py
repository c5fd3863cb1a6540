"""Decides which framework runs a file, and whether as a script. suite.py then does it."""

import importlib.util
import sys
from types import ModuleType
from typing import List

from ..inspection import extras
from ..inspection.options import Options
from ..inspection.source import MainBlock, Source
from ..serving.request import Request


def _has_pytest() -> bool:
    return "pytest" in sys.modules or importlib.util.find_spec("pytest") is not None


class Choice:
    def __init__(self, request: Request, options: Options) -> None:
        properties = request.pairs("property")
        self._path = request.get("path")
        self._args = request.all("arg")
        self._options = options
        self.forced = request.get("framework")
        self.source = Source(self._path)
        self.main = MainBlock(self.source)
        self.pytest_is_configured = properties.get("runner") == "pytest"
        self._is_pytest_project = properties.get("runner") in ("pytest", "either")
        self.only_doctests = "only_doctests" in properties
        # PyTorch's runner starts each file as a script, whatever pytest could make of it.
        self.is_pytorch = properties.get("runner") == "script" or (
            self.source.uses_torch_testing and self.main.calls_runner
        )
        # Beside pytest's settings, a mere pytest.main(...) is its author's shortcut to some tests.
        is_shortcut = self.main.calls_pytest and self.main.only_starts_runner
        is_package = self._path.endswith("/__init__.py")
        if is_package and not self._is_pytest_project:  # Only unittest looks for tests in it.
            self.forced = self.forced or "unittest"
        is_imported = is_package or self.only_doctests or (is_shortcut and self._is_pytest_project)
        self.is_script = (self.main.calls_runner and not is_imported) or (
            self.is_pytorch and (bool(self.main.line) or self.source.mentions("sys.exit(0)"))
        )

    def takes_options(self) -> bool:
        """Whether the script itself may know the words after "--"."""
        return self.is_script and (self.is_pytorch or self.source.reads_argv)

    def prefers_pytest(self) -> bool:
        source = self.source
        if self.forced:
            return self.forced == "pytest"
        if not self._path.endswith(".py"):  # A file of doctests, or one that a plugin collects.
            return True
        if self.is_pytorch and self.is_script:
            return False
        return (
            self.pytest_is_configured
            or source.imports_pytest
            or not all(map(self._may_be_helper, source.plain_functions()))
            or not (self.is_script or source.uses_unittest)
            or (self._is_pytest_project and bool(self._options.patterns))
            or not (self._options.suit_unittest or self.takes_options())
        ) and _has_pytest()

    def _may_be_helper(self, function: str) -> bool:
        """The loaded module will tell."""
        return not self._is_pytest_project and (
            function in extras.GATHERERS or self.source.calls(function)
        )

    def needs_main(self) -> bool:
        """Whether running the file as a script could differ from importing it."""
        has_arguments = bool(self._args) or (self.takes_options() and bool(self._options.others))
        return self.is_script and (self.is_pytorch or has_arguments or not self.main.is_bare)

    def _differs_under_pytest(self, module: ModuleType) -> bool:
        return extras.has_pytest_features(module) or (
            self._is_pytest_project and not self.is_script and extras.has_collected_mixin(module)
        )

    def _is_helper(self, module: ModuleType, name: str) -> bool:
        """Whether a plain test is none, in a file that is written for unittest."""
        test = getattr(module, name)
        is_imported = getattr(test, "__module__", module.__name__) != module.__name__
        if not self.is_for_unittest():
            if self._is_pytest_project or not self.source.uses_unittest:
                return False
            if not (is_imported or self._may_be_helper(name)):
                return False
        if is_imported and name.startswith("test") and not name.startswith("test_"):
            return True  # Such as doctest's testmod.
        return extras.needs_arguments(test) or extras.is_gatherer(test)

    def is_for_unittest(self) -> bool:
        is_for_pytest = self.forced or self.pytest_is_configured or self.source.imports_pytest
        return self.is_script and not is_for_pytest

    def is_native_script(self) -> bool:
        """Whether the file runs as a script when pytest is not to load it."""
        asks_its_name = self.is_script and self.source.text.count("__main__") > 1
        is_overruled = self.forced and self.main.calls_pytest
        return (self.needs_main() or asks_its_name) and not is_overruled

    def plain_tests(self, module: ModuleType) -> List[str]:
        names = [] if self.forced else extras.plain_tests(module)
        return [name for name in names if not self._is_helper(module, name)]

    def needs_pytest(self, module: ModuleType, plain_tests: List[str]) -> bool:
        """Once it is loaded."""
        if self.forced:
            return False
        return bool(plain_tests or self._differs_under_pytest(module)) and _has_pytest()
