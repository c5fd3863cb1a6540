"""Decides which framework runs a file, and whether as a script. suite.py then does it.

Discovery names the project's runner in the property "runner": "pytest", "unittest", or "script" for
PyTorch's. That settles it. Only a file of a project that names none is judged by what it holds.
Where PyTorch's runner has its scripts start pytest, unittest runs them faster, as a shortcut.
"""

import importlib.util
import os
import sys
from types import ModuleType
from typing import List

from ..inspection import extras
from ..inspection.options import Options
from ..inspection.source import MainBlock, Source
from ..serving.request import Request


def _has_pytest() -> bool:
    return "pytest" in sys.modules or importlib.util.find_spec("pytest") is not None


def _has_pytest_variables() -> bool:
    return any(map(os.environ.get, ("PYTEST_PLUGINS", "PYTEST_ADDOPTS")))


class Choice:
    def __init__(self, request: Request, options: Options) -> None:
        properties = request.pairs("property")
        self._path = request.get("path")
        self._options = options
        self.source = Source(self._path)
        self.main = MainBlock(self.source)
        runner = properties.get("runner", "")
        self.forced = request.get("framework")
        # The plan of an earlier release may say "either".
        self.pytest_is_configured = runner in ("pytest", "either")
        self.only_doctests = "only_doctests" in properties
        if self.pytest_is_configured and _has_pytest():
            self.forced = self.forced or "pytest"
        is_pytests = self.pytest_is_configured and self.forced == "pytest"
        # PyTorch's runner starts each file as a script, whatever pytest could make of it.
        self.is_pytorch = runner == "script" or (
            self.source.uses_torch_testing and self.main.calls_runner and not is_pytests
        )
        # A file that the user names may be meant as `python FILE`, and any other is discovered.
        self.is_discovered = "root" in properties or bool(request.get("module"))
        is_package = self._path.endswith("/__init__.py")
        if is_package or runner == "unittest":
            self.forced = self.forced or "unittest"
        if is_package or is_pytests:
            self.is_script = False
        elif self.is_pytorch:
            self.is_script = bool(self.main.line) or self.source.mentions("sys.exit(0)")
        else:
            is_imported = (request.get("module") or runner == "unittest") and not options.others
            self.is_script = self.main.calls_runner and not (
                is_imported or self.main.precedes_definitions
            )

        # The user's choice is no shortcut, and spawned ranks can be served only under unittest.
        runner_uses_pytest = (
            "uses_pytest" in properties
            and "spawns_ranks" not in properties
            and not self.forced
            and set(options.others) <= set(options.for_pytest(False))
        )
        self.follows_runner = runner_uses_pytest and "framework" in request.all("forgoes")
        self.replaces_pytest = runner_uses_pytest and not self.follows_runner

    def takes_options(self) -> bool:
        """Whether the script itself may know the words after "--", and a rule's args."""
        own = self._options.suite_others
        are_for_script = bool(own) and not (self.main.is_bare and own[0].startswith("-"))
        return self.is_script and (self.is_pytorch or self.source.reads_argv or are_for_script)

    def prefers_pytest(self) -> bool:
        source = self.source
        if self.forced:
            return self.forced == "pytest"
        if not self._path.endswith(".py"):  # A file of doctests, or one that a plugin collects.
            return True
        if self.is_pytorch and self.is_script:
            return False
        return (
            self.follows_runner
            or source.imports_pytest
            or _has_pytest_variables()
            or not all(map(self._may_be_helper, source.plain_functions()))
            or not (self.is_script or source.uses_unittest)
            or not (self._options.suit_unittest or self.takes_options())
        ) and _has_pytest()

    def _may_be_helper(self, function: str) -> bool:
        """The loaded module will tell."""
        return function in extras.GATHERERS or self.source.calls(function)

    def needs_main(self) -> bool:
        """Whether running the file as a script could differ from importing it."""
        has_arguments = self.takes_options() and bool(self._options.others)
        # Among discovered files, a mere pytest.main(...) is its author's shortcut to some tests.
        is_shortcut = self.main.calls_pytest and self.main.only_starts_runner
        is_idle = self.main.is_bare or (is_shortcut and self.is_discovered)
        return self.is_script and (self.is_pytorch or has_arguments or not is_idle)

    def lists_by_discovery(self) -> bool:
        """Whether unittest's loader says which tests there are, though the file is a script."""
        has_arguments = self.takes_options() and not self._options.suit_unittest
        return self.is_discovered and not (self.is_pytorch or has_arguments)

    def _is_helper(self, module: ModuleType, name: str) -> bool:
        """Whether a plain test is none, in a file that is written for unittest."""
        test = getattr(module, name)
        is_imported = getattr(test, "__module__", module.__name__) != module.__name__
        if not self.is_for_unittest():
            if self.pytest_is_configured or not self.source.uses_unittest:
                return False
            if not (is_imported or self._may_be_helper(name)):
                return False
        if is_imported and name.startswith("test") and not name.startswith("test_"):
            return True  # Such as doctest's testmod.
        return extras.needs_arguments(test, module) or extras.is_gatherer(test)

    def is_for_unittest(self) -> bool:
        is_for_pytest = self.forced or self.pytest_is_configured or self.source.imports_pytest
        return (self.is_script or self.main.calls_runner) and not is_for_pytest

    def is_native_script(self) -> bool:
        """Whether the file runs as a script when pytest is not to load it."""
        return self.needs_main() and not (self.forced and self.main.calls_pytest)

    def plain_tests(self, module: ModuleType) -> List[str]:
        names = [] if self.forced else extras.plain_tests(module)
        return [name for name in names if not self._is_helper(module, name)]

    def needs_pytest(self, module: ModuleType, plain_tests: List[str]) -> bool:
        """Once it is loaded."""
        if self.forced:
            return False
        return bool(plain_tests or extras.has_pytest_features(module)) and _has_pytest()
