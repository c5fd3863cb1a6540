"""preloading/: what a project's template imports, and which suites it is not fit for."""

import sys

from agent.discovery import project
from agent.inspection.source import Source
from agent.preloading.imports import import_common
from support import Sandbox


class CommonImports(Sandbox):
    def imported(self, *texts):
        libraries = ["lib_a", "lib_b", "test_helper", "conftest"]
        for name in libraries:
            self.write(f"site/{name}.py")
        sys.path.insert(0, self.path("site"))
        import_common(self.write(f"test_{at}.py", text) for at, text in enumerate(texts))
        return [name for name in libraries if name in sys.modules]

    def test_more_than_half_of_the_files_have_to_import_a_module(self):
        both = "import lib_a\nfrom lib_b import (\n    x,\n)\n"
        self.assertEqual(self.imported(both, both, "import lib_b\n", ""), ["lib_b"])

    def test_only_imports_before_the_first_statement_count(self):
        text = '"""Notes.\n\nif it helps\n"""\nimport lib_a\nx = skip_unless()\nimport lib_b\n'
        self.assertEqual(self.imported(text), ["lib_a"])

    def test_pytest_is_left_its_own_modules_and_those_that_are_not_found(self):
        self.assertEqual(self.imported("import test_helper\nimport conftest\nimport no.such\n"), [])


class OwnStart(Sandbox):
    def test_a_file_prepares_its_imports(self):
        self.assert_table(
            lambda text: Source(self.write("test_it.py", text)).prepares_imports,
            {
                "os.environ['A'] = '1'\nimport lib\n": True,
                "sys.path.insert(0, 'here')\nfrom lib import x\n": True,
                "sys.modules['lib'] = None\nimport other\n": True,
                "import lib\ndef test():\n    os.environ['A'] = '1'\n": False,
                "A = os.environ['A']\nimport lib\n": False,
            },
        )

    def test_only_a_conftest_that_the_template_lacks_can_come_too_late(self):
        def needs(folder):
            self.write(f"root/{folder}/conftest.py", "def pytest_addoption(parser): pass")
            return project.needs_own_start(self.path(f"root/{folder}"), self.path("root"), False)

        self.assert_table(needs, {"tests": False, "tests/deep": True, "src": True})
