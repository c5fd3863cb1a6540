"""inspection/: options, the text of a test file, which files are tests, and their modules."""

import os
import sys
from unittest import mock

from agent.inspection import files, modules
from agent.inspection.options import Options
from agent.inspection.source import MainBlock, Source
from support import CASE, Sandbox

MAIN = 'if __name__ == "__main__":\n    '


class FrameworkOptions(Sandbox):
    def test_each_spelling_of_k_gives_a_pattern(self):
        options = Options(["-k", "a", "-v", "-kb", "-k=c"])
        self.assertEqual((options.patterns, options.others), ([["a", "b", "c"]], ["-v"]))

    def test_a_rule_s_k_narrows_the_run_s(self):
        options = Options(["-k", "a", "-k", "b"], ["-k", "not c"])
        self.assertEqual(options.for_pytest(False), ["-k", "(not c) and ((a) or (b))"])
        self.assert_table(options.selects, {"a": True, "b": True, "ac": False, "d": False})

    def test_c_with_a_file_is_pytest_s(self):
        self.assertEqual(Options(["-c", "my.ini"]).for_pytest(False), ["-cmy.ini"])
        self.assertTrue(Options(["-c", "-v"]).suit_unittest)

    def test_an_option_of_pytest_does_not_suit_unittest(self):
        self.assert_table(
            lambda words: Options(words.split()).suit_unittest,
            {"": True, "-v -b -k x --locals": True, "-x": False, "-v -m slow": False},
        )

    def test_buffering(self):
        self.assert_table(
            lambda word: Options([word]).buffers, {"-b": True, "--buffer": True, "-v": False}
        )

    def test_pytest_gets_one_expression_and_no_option_of_unittest(self):
        options = Options(["-b", "-x", "-k", "*a*b", "-k", "c or d"])
        self.assertEqual(options.for_pytest(False), ["-x", "-k", "(a and b) or (c or d)"])
        self.assertEqual(options.for_pytest(True), ["-k", "(a and b) or (c or d)"])
        self.assertEqual(Options(["-f", "-q"]).for_pytest(False), ["-q"])

    def test_a_word_selects_as_in_unittest_and_an_expression_as_in_pytest(self):
        self.assert_table(
            lambda pattern: Options(["-k", pattern]).selects("m.Conv.test_add"),
            {
                "Conv": True,
                "conv": False,
                "*.test_a*": True,
                "test_a*": False,
                "CONV and add": True,
                "conv and not add": False,
                "(mul or add) and not sub": True,
            },
        )
        self.assertTrue(Options(["-k", "mul", "-k", "add"]).selects("test_add"))

    def test_a_broken_expression_is_named(self):
        self.patch(mock.patch("warnings.showwarning"))  # The compiler has a hint of its own.
        for pattern in ("a and", "a b", "a (b)"):
            with self.assertRaisesRegex(ValueError, "is not an expression"):
                Options(["-k", pattern]).selects("a")


class Text(Sandbox):
    def source(self, text):
        return Source(self.write("test_a.py", text))

    def block(self, text):
        return MainBlock(self.source(text))

    def test_only_an_import_of_pytest_counts_as_one(self):
        self.assert_table(
            lambda text: self.source(text).imports_pytest,
            {
                "import pytest": True,
                "\ufeffimport os, pytest\r\n": True,
                "def f():\n    from pytest import skip": True,
                "# import pytest": False,
                "import pytest_helpers": False,
            },
        )

    def test_plain_functions_are_those_at_the_top_without_self(self):
        text = "def test_a(x): 0\nasync def test_b(): 0\ndef test_c(self): 0\ndef d(): 0\n" + CASE
        self.assertEqual(list(self.source(text).plain_functions()), ["test_a", "test_b"])

    def test_a_definition_or_a_method_is_no_call(self):
        self.assert_table(
            lambda text: self.source(text).calls("go"),
            {"x = go(1)": True, "def go(): 0": False, "a.go()": False, "ago()": False},
        )

    def test_mocks_alone_are_no_use_of_unittest(self):
        self.assert_table(
            lambda text: self.source(text).uses_unittest,
            {
                CASE: True,
                "self.assertEqual(1, 1)": True,
                "from unittest import mock": False,
                "from unittest.mock import patch": False,
            },
        )

    def test_only_a_variable_set_before_an_import_configures_torch(self):
        self.assert_table(
            lambda text: self.source(text).configures_torch,
            {
                'os.environ["A"] = "1"\nimport torch': True,
                'import torch\nos.environ.setdefault("A", "1")\nfrom torch import nn': True,
                'import torch\nos.environ["A"] = "1"': False,
                'os.environ["A"] = "1"\nscript = """\nimport torch\n"""': False,
                'os.environ["A"] = "1"\nscript = """\nimport torch\n"""\nimport torch': True,
                'os.environ["A"] == "1"\nimport torch': False,
            },
        )

    def test_the_main_block_is_found_in_each_spelling_but_not_in_a_string(self):
        self.assert_table(
            lambda text: self.block(CASE + text).line,
            {
                MAIN + "unittest.main()": 4,
                "\nif '__main__' == __name__: unittest.main()": 5,
                "unittest.main()": 4,
                f'SCRIPT = """\n{MAIN}unittest.main()\n"""': 0,
                "": 0,
            },
        )

    def test_a_demo_is_no_runner(self):
        self.assert_table(
            lambda text: self.block(text).calls_runner,
            {
                CASE + MAIN + "unittest.main()": True,
                "import torch.testing._internal\n" + MAIN + "run_tests()": True,
                CASE + MAIN + 'text = """\nunindented\n"""\n    run_tests()': True,
                CASE + MAIN + "print(1)": False,
                "def test(): pass\n" + MAIN + "main()": False,
            },
        )

    def test_a_bare_block_does_nothing_that_could_change_an_outcome(self):
        self.assert_table(
            lambda body: self.block(MAIN + body).is_bare,
            {
                "unittest.main(verbosity=2)": True,
                'import sys; sys.exit(pytest.main([__file__, "-v"]))': True,
                'pytest.main([__file__, "-k", "a"])': False,
                "unittest.main(testLoader=loader)": False,
                "seed(0); unittest.main()": False,
                "FAST = True; unittest.main()": False,
                "import plugin; unittest.main()": False,
                "if GPU: unittest.main()": False,
            },
        )

    def test_a_block_may_have_a_condition(self):
        self.assert_table(
            lambda text: self.block(text).is_conditional,
            {
                MAIN + "run_tests()": False,
                MAIN + "if GPU: run_tests()": True,
                'if __name__ == "__main__" and GPU: run_tests()': True,
            },
        )

    def test_repeated_runs_count_only_if_nothing_changes_between_them(self):
        self.assert_table(
            lambda body: self.block(MAIN + body).only_runs_repeatedly,
            {
                "runner.run(a); runner.run(b)": True,
                "for each in both: runner.run(each)": True,
                "runner.run(a)": False,
                "runner.run(a); MODE = 2; runner.run(a)": False,
                "runner.run(a); set_mode(2); runner.run(a)": False,
            },
        )


class Files(Sandbox):
    def walk(self, *patterns):
        found = files.walk(self.folder, list(patterns), "journal")
        return [os.path.relpath(path, self.folder) for path in found]

    def test_files_come_in_order_and_once_despite_a_link(self):
        for name in ("test_b.py", "sub/c_test.py", "test_a.py", "helper.py", "test_d.txt"):
            self.write(name)
        os.symlink(self.folder, self.path("sub/loop"))
        self.assertEqual(self.walk(), ["test_a.py", "test_b.py", "sub/c_test.py"])

    def test_what_cannot_be_read_is_kept_if_it_may_hold_tests(self):
        for name in ("test_a.py", "tests.py", "gpu", "data.bin", "helper.py", "build"):
            os.symlink("nowhere", self.path(name))
        self.assertEqual(self.walk(), ["gpu", "test_a.py", "tests.py"])

    def test_a_folder_that_cannot_be_listed_is_kept(self):
        self.write("locked/test_a.py")
        scandir = os.scandir

        def refuse(path):
            if path == self.path("locked"):
                raise PermissionError(13, "Permission denied", path)
            return scandir(path)

        with mock.patch("os.scandir", refuse):
            self.assertEqual(self.walk(), ["locked"])

    def test_environments_and_build_folders_are_left_out(self):
        for name in ("one/pyvenv.cfg", "two/conda-meta/x", "three/bin/activate", "kept/journal"):
            self.write(name)
        self.write("run/journal")
        for folder in ("one", "two", "three", "build", ".git", "a.egg", "kept", "run/copy"):
            self.write(folder + "/test_a.py")
        self.assertEqual(self.walk(), ["kept/test_a.py"])

    def test_pytest_s_patterns_replace_the_usual_ones(self):
        for name in ("test_a.py", "b_spec.py", ".c_spec.py"):
            self.write(name)
        self.assertEqual(self.walk("*_spec.py"), ["b_spec.py"])

    def test_a_doubtful_name_needs_tests_in_its_text(self):
        self.assert_table(
            lambda file: files.is_test_file(self.write(*file), []),
            {
                ("tests.py", CASE): True,
                ("tests.py", "from lib.test_a import *"): True,
                ("tests.py", "from common import Checks, Case\nclass T(Checks, Case): pass"): True,
                ("tests/__init__.py", "from .cases import *"): True,
                ("library/__init__.py", "from .core import *"): False,
                ("testing.py", "def helper(): pass"): False,
                ("testing.py", "class Tool(object):\n    def test(self): pass"): False,
                ("helper.py", CASE): False,
                ("__init__.py", ""): False,
                ("__init__.py", CASE): True,
                ("__init__.py", "def load_tests(loader, *_): return loader.discover(HERE)"): True,
            },
        )


class Modules(Sandbox):
    def test_a_file_is_named_from_the_top_of_its_packages(self):
        for name in ("a/__init__.py", "a/b/__init__.py", "no-name/__init__.py"):
            self.write(name)
        self.assert_table(
            lambda name: modules.package_of(self.path(name)),
            {
                "a/b/test_c.py": (self.folder, "a.b.test_c"),
                "a/b/__init__.py": (self.folder, "a.b"),
                "a/plain/test_v1.2.py": (self.path("a/plain"), "test_v1_2"),
                "no-name/test_d.py": (self.path("no-name"), "test_d"),
            },
        )

    def test_the_very_file_is_imported_once_though_the_path_has_a_namesake(self):
        self.write("first/test_twin.py", "WHICH = 1")
        path = self.write("second/test_twin.py", "WHICH = 2")
        sys.path.insert(0, self.path("first"))
        self.assertEqual(__import__("test_twin").WHICH, 1)
        module = modules.import_file(path, "test_twin")
        self.assertEqual(module.WHICH, 2)
        self.assertIs(modules.import_file(path, "test_twin"), module)

    def test_an_imported_file_belongs_to_its_package(self):
        self.write("pack/__init__.py", "ANSWER = 42")
        sys.path.insert(0, self.folder)
        module = modules.import_file(self.write("pack/t.py", "from . import ANSWER"), "pack.t")
        self.assertEqual(module.ANSWER, 42)
        self.assertIs(sys.modules["pack"].t, module)

    def test_a_script_runs_as_main_and_is_not_imported_again_by_its_name(self):
        self.patch(mock.patch.dict(sys.modules))
        self.write("pack/__init__.py", "ANSWER = 42")
        text = "from . import ANSWER\nimport pack.t, __main__\nNAME = __name__"
        path = self.write("pack/t.py", text)
        sys.path.insert(0, self.folder)
        module = modules.new_main(path, "pack.t")
        modules.give_name(module, "pack.t")
        modules.run_main(module, modules.compile_file(text, path))
        self.assertEqual((module.NAME, module.ANSWER, module.__file__), ("__main__", 42, path))
        self.assertIs(module.pack.t, module)
        self.assertIs(vars(module)["__main__"], module)
