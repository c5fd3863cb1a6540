"""discovery/: a project's settings, and the suites of a folder, a file or a package."""

import importlib.util
import json
import os
import subprocess
import sys
import unittest

from agent.discovery import project
from agent.discovery.discover import discover
from agent.serving.request import Request
from support import CASE, ROOT, Sandbox


class Projects(Sandbox):
    made = 0

    def project(self, name, text):
        """A new folder each time, because what has been read of one is remembered."""
        self.made += 1
        return os.path.dirname(self.write(f"{self.made}/{name}", text))

    def test_only_pytest_s_own_section_is_its_configuration(self):
        self.assert_table(
            lambda file: project.config_for(self.project(*file) + "/below"),
            {
                ("pytest.ini", ""): "",
                ("tox.ini", "[tox]\na = 1\n[pytest]\nb = 2\n[flake8]\nc = 3"): "\nb = 2\n",
                ("setup.cfg", "[tool:pytest]\nb = 2"): "\nb = 2",
                ("pyproject.toml", "[tool.pytest.ini_options]\nb = 2"): "\nb = 2",
                ("pyproject.toml", "[tool.ruff]\nb = 2"): None,
            },
        )

    def test_file_patterns_in_both_syntaxes(self):
        for file in (
            ("pytest.ini", "[pytest]\npython_files = a_*.py\n    *_b.py\nother = c"),
            ("pyproject.toml", '[tool.pytest.ini_options]\npython_files = ["a_*.py", "*_b.py"]'),
        ):
            self.assertEqual(project.file_patterns(self.project(*file)), ["a_*.py", "*_b.py"])

    def test_conftests_count_up_to_the_configuration(self):
        paths = [self.write(folder + "conftest.py") for folder in ("a/b/", "a/", "")]
        self.write("a/pytest.ini")
        self.assertEqual(project.conftests_for(self.path("a/b")), paths[:2])


class Suites(Sandbox):
    def words(self, **settings):
        settings = {"path": self.folder, "cwd": self.folder, "journal": "journal", **settings}
        return [f"{key}={value}" for key, value in settings.items()]

    def discover(self, **settings):
        return discover(Request(self.words(**settings)))

    def properties(self, key, **settings):
        return {
            suite["name"]: {each["key"]: each["value"] for each in suite["properties"]}.get(key)
            for suite in self.discover(**settings)["suites"]
        }

    def test_a_folder_s_files_are_described_and_not_imported(self):
        path = self.write("t/sub/test_a.py", "raise SystemExit")
        suite = {
            "name": "sub/test_a",
            "adapter": "python",
            "path": path,
            "cwd": self.folder,
            "size_hint": 16,
            "properties": [{"key": "root", "value": self.path("t")}],
        }
        self.assertEqual(self.discover(path=self.path("t")), {"suites": [suite], "warnings": []})

    def test_a_file_that_is_named_is_a_suite_whatever_its_name(self):
        self.write("test_other.py")
        self.assertEqual(self.properties("root", path=self.write("checks.py")), {"checks": None})

    def test_what_lies_around_a_file_chooses_its_runner(self):
        for folder in ("plain", "inert", "hooked"):
            self.write(folder + "/test_a.py", CASE)
        self.write("inert/conftest.py")
        self.write("hooked/conftest.py", "def pytest_configure(): pass")
        self.assertEqual(
            self.properties("runner", framework="unittest"),
            {"plain/test_a": None, "inert/test_a": "pytest", "hooked/test_a": "pytest"},
        )

    def test_cpython_s_tests_are_unittest_s_by_their_folder_or_their_name(self):
        for name in ("__init__.py", "regrtest.py", "test_a.py"):
            self.write("own/" + name, "import pytest")
        self.assertEqual(self.properties("runner"), {"own/test_a": "unittest"})
        self.assertEqual(self.properties("runner", module="own"), {"own.test_a": "unittest"})

    def test_a_template_preloads_only_what_the_file_would_import(self):
        self.write("test_a.py", CASE)
        self.write("test_b.py", "import pytest")
        self.assertEqual(self.properties("preload"), {"test_a": None, "test_b": "pytest"})

    def test_below_a_pytorch_tree_files_are_scripts_that_run_in_its_folder(self):
        self.write("test/nn/test_a.py", "import torch.testing._internal")
        self.write("test/nn/test_b.py", "os.environ['A'] = '1'\nimport torch.testing._internal")
        asked = dict(path=self.path("test/nn"), pytorch_tree=self.path("test"))
        self.assertEqual(self.properties("runner", **asked), dict(test_a="script", test_b="script"))
        self.assertEqual(self.properties("preload", **asked), dict(test_a="torch", test_b=None))
        self.assertEqual(self.discover(**asked)["suites"][0]["cwd"], self.path("test"))

    def test_a_package_s_suites_have_dotted_names(self):
        for name in ("pack/__init__.py", "pack/t/__init__.py", "pack/t/test_a.py", "pack/lib.py"):
            self.write(name)
        for module in ("pack", "pack.t.test_a"):
            suites = self.discover(module=module)["suites"]
            self.assertEqual(
                [(suite["name"], suite["module"], suite["path"]) for suite in suites],
                [("pack.t.test_a", "pack.t.test_a", self.path("pack/t/test_a.py"))],
            )

    def test_a_module_that_is_absent_or_broken_is_a_problem(self):
        self.write("broken/__init__.py", "raise KeyError('at import')")
        self.assert_table(
            lambda module: self.discover(module=module),
            {
                "absent": {"problem": f"{sys.executable} has no such module"},
                "broken.t": {"problem": f"{sys.executable} cannot import it: 'at import'"},
            },
        )

    @unittest.skipUnless(importlib.util.find_spec("pytest"), "pytest is not installed")
    def test_in_its_projects_pytest_says_which_files_count(self):
        self.write("pytest.ini", "[pytest]\naddopts = --doctest-modules")
        self.write("conftest.py", "collect_ignore = ['test_' + 'ignored.py']")
        for name in ("test_a.py", "test_ignored.py", "without_examples.py"):
            self.write(name, "raise SystemExit")
        self.write("with_examples.py", "'>>> 1'")
        # pytest changes the process that it runs in.
        command = [sys.executable, "-B", f"{ROOT}/worker/agent/main.py", "discover", *self.words()]
        answer = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, check=True)
        self.assertEqual(
            {
                suite["name"]: {"key": "only_doctests", "value": "yes"} in suite["properties"]
                for suite in json.loads(answer.stdout)["suites"]
            },
            {"conftest": True, "test_a": False, "with_examples": True, "without_examples": True},
        )
