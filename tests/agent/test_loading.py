"""loading/: which framework runs a file, and whether as a script."""

from unittest import mock

from agent.inspection.options import Options
from agent.loading import choice
from agent.serving.request import Request
from support import CASE, Sandbox

MAIN = "if __name__ == '__main__':\n    unittest.main()\n"
PLAIN = "def test_plain(): pass\n"


class Choices(Sandbox):
    def setUp(self):
        super().setUp()
        self.patch(mock.patch.object(choice, "_has_pytest", lambda: True))

    def choose(self, text, *words, options=()):
        request = Request(["path=" + self.write("sample.py", text), *words])
        return choice.Choice(request, Options(list(options), request.all("arg")))

    def needs_pytest(self, text, *words):
        chosen, module = self.choose(text, *words), self.module(text)
        return chosen.needs_pytest(module, chosen.plain_tests(module))

    def test_pytest_is_preferred_for_what_unittest_would_miss(self):
        self.assert_table(
            lambda text: self.choose(text).prefers_pytest(),
            {CASE: False, CASE + MAIN: False, PLAIN: True, "import pytest\n" + CASE: True},
        )

    def test_the_project_and_the_user_overrule_the_text(self):
        self.assertTrue(self.choose(CASE, "property=runner=pytest").prefers_pytest())
        self.assertTrue(self.choose(CASE, "framework=pytest").prefers_pytest())
        self.assertFalse(self.choose(PLAIN, "framework=unittest").prefers_pytest())

    def test_a_pytorch_script_runs_as_one_even_if_it_imports_pytest(self):
        chosen = self.choose("import pytest\n" + CASE + MAIN, "property=runner=script")
        self.assertFalse(chosen.prefers_pytest())
        self.assertTrue(chosen.is_native_script())

    def test_unittest_is_a_shortcut_only_in_the_place_of_the_runner_s_pytest(self):
        def way(words):
            options = [word for word in words.split() if word[0] == "-"]
            chosen = self.choose(CASE + MAIN, *words.split(), options=options)
            return chosen.replaces_pytest, chosen.follows_runner

        tree = "property=runner=script property=uses_pytest=yes"
        self.assert_table(
            way,
            {
                tree: (True, False),
                tree + " forgoes=framework": (False, True),
                tree + " forgoes=framework framework=unittest": (False, False),
                tree + " --buffer": (False, False),
                "property=runner=script forgoes=framework": (False, False),
                "property=runner=unittest": (False, False),
            },
        )

    def test_a_bare_main_block_runs_only_for_the_script_s_arguments(self):
        self.assertFalse(self.choose(CASE + MAIN).needs_main())
        self.assertTrue(self.choose(CASE + MAIN, "arg=T.test").needs_main())
        self.assertTrue(self.choose(CASE + "sys.argv.pop()\n" + MAIN, "arg=--fast").needs_main())

    def test_a_loaded_module_needs_pytest_for_its_plain_tests_and_its_hooks(self):
        self.assert_table(
            self.needs_pytest,
            {
                CASE: False,
                CASE + PLAIN: True,
                CASE + "def setup_module(): pass\n": True,
                CASE + "    def setup_method(self): pass\n": True,
            },
        )

    def test_a_script_s_function_with_arguments_is_a_helper(self):
        self.assertFalse(self.needs_pytest(CASE + "def test_with(value): pass\n" + MAIN))
