"""on_unittest/: listing and naming cases, their outcomes, and their fixtures in any order."""

import sys
import unittest

from agent.inspection.modules import import_file
from agent.on_unittest import cases
from agent.on_unittest.collector import Collector
from agent.on_unittest.native import NativeTests
from support import CASE, FakeChannel, Sandbox


class Cases(Sandbox):
    def names(self, module):
        return cases.names(cases.load(module), module, module.__name__)

    def test_a_class_is_called_what_its_module_calls_it(self):
        module = self.module(CASE + "Alias = type('Made', (T,), {})")
        self.assertEqual(self.names(module), ["Alias::test", "T::test"])

    def test_a_doctest_has_unittest_s_name(self):
        module = self.module("""
            import doctest
            def double():
                '>>> 1'
            def load_tests(*_): return doctest.DocTestSuite(__name__)
        """)
        self.assertEqual(self.names(module), ["sample.double"])

    def test_a_script_s_test_is_named_after_its_file(self):
        case = type("T", (unittest.TestCase,), {"__module__": "__main__", "test": print})("test")
        self.assertEqual(cases.full_id(case, "test_a"), "test_a.T.test")

    def test_nested_suites_are_flattened_in_order_and_emptied(self):
        first, second, third = (unittest.FunctionTestCase(each) for each in (min, max, abs))
        inner = unittest.TestSuite([first, unittest.TestSuite([second])])
        suite = unittest.TestSuite([inner, third])
        self.assertEqual(cases.take(suite), [first, second, third])
        self.assertEqual((list(suite), list(inner), cases.wrappers_of(first)), ([], [], ()))

    def test_a_load_tests_that_raises_is_no_test(self):
        cases.check_loaded(cases.load(self.module(CASE)))
        found = cases.load(self.module("def load_tests(*_): raise KeyError('hidden')"))
        with self.assertRaisesRegex(KeyError, "hidden"):
            cases.check_loaded(found)

    def test_cases_from_another_file_cannot_be_named_on_the_command_line(self):
        lender, borrower = self.module(CASE, "lender"), self.module("", "borrower")
        self.assertTrue(cases.are_named_in(cases.load(lender), lender))
        self.assertFalse(cases.are_named_in(cases.load(lender), borrower))

    def test_a_package_leaves_out_the_files_that_are_suites_of_their_own(self):
        self.write("pack/test_own.py", CASE.replace("T(", "Own("))
        self.write("pack/check_extra.py", CASE.replace("T(", "Extra("))
        text = "def load_tests(loader, *_): return loader.discover(__path__[0], '[ct]*.py')"
        sys.path.insert(0, self.folder)
        package = import_file(self.write("pack/__init__.py", text), "pack")
        self.assertEqual(self.names(package), ["Extra::test"])


class Outcomes(Sandbox):
    def result(self, body, more="", decorator="", collector=None):
        text = f"class T(unittest.TestCase):\n  {decorator}\n  def test(self):\n   {body}\n  {more}"
        collector = collector or Collector(FakeChannel())
        self.module(text).T("test").run(collector)
        return collector.take()

    def brief(self, *args, **more):
        result = self.result(*args, **more)
        return result.outcome, result.message

    def test_each_way_to_end(self):
        self.assert_table(
            self.brief,
            {
                "pass": ("passed", ""),
                "self.assertEqual(1, 2)": ("failed", "AssertionError: 1 != 2"),
                "raise OSError('disk')": ("error", "OSError: disk"),
                "raise SystemExit(0)": ("error", "SystemExit: 0"),
                "self.skipTest('later')": ("skipped", "later"),
                "self.addCleanup(self.fail, 'late')": ("failed", "AssertionError: late"),
            },
        )

    def test_an_unexpected_success_fails_and_an_expected_failure_does_not(self):
        expected, unexpected = (
            self.result(body, decorator="@unittest.expectedFailure") for body in ("1 / 0", "pass")
        )
        self.assertEqual((expected.outcome, expected.fails), ("xfailed", False))
        self.assertEqual((unexpected.outcome, unexpected.fails), ("xpassed", True))

    def test_the_first_failure_counts_and_a_teardown_s_is_kept(self):
        result = self.result("self.fail('first')", "def tearDown(self): raise OSError('second')")
        self.assertEqual((result.outcome, result.message), ("failed", "AssertionError: first"))
        self.assertIn("OSError: second", result.traceback)

    def subtests(self, body):
        return self.result(f"for n in range(3):\n    with self.subTest(n=n): {body}")

    def test_subtests_give_one_outcome(self):
        self.assert_table(
            lambda body: self.subtests(body).outcome,
            {
                "pass": "passed",
                "assert n != 1": "failed",
                "1 / n": "error",
                "self.skipTest('all')": "skipped",
                "n and self.skipTest('some')": "passed",
                "self.fail() if n == 2 else self.skipTest('most')": "failed",
            },
        )

    def test_each_failed_subtest_is_named(self):
        traceback = self.subtests("assert n == 1").traceback
        self.assertEqual([f"(n={n})" in traceback for n in range(3)], [True, False, True])

    def test_a_test_s_own_run_may_add_an_error_or_take_a_failure_back(self):
        run = "def run(self, result): super().run(result); "
        added = self.brief("pass", run + "result.errors.append((self, 'Trace\\nbroken context'))")
        self.assertEqual(added, ("error", "broken context"))
        retried = run + "result.failures.pop(); super().run(result)"
        self.assertEqual(self.brief("log.append(1); assert log[1:]", retried), ("passed", ""))

    def test_nothing_is_left_for_the_next_test(self):
        collector = Collector(FakeChannel())
        self.result("self.fail()", collector=collector)
        self.assertIsNone(collector.take())
        self.assertEqual(self.brief("pass", collector=collector), ("passed", ""))

    def test_buffered_output_reaches_the_worker_at_once(self):
        channel = FakeChannel()
        collector = Collector(channel)
        collector.buffer = True
        self.result("print('said')", collector=collector)
        self.assertEqual(channel.output, b"said\n")


FIXTURES = """
    TROUBLE = {}
    def step(name):
        log.append(name)
        if name in TROUBLE: raise TROUBLE[name]
    def setUpModule(): step("module")
    def tearDownModule(): step("/module")
    class A(unittest.TestCase):
        setUpClass = classmethod(lambda cls: step(cls.__name__))
        tearDownClass = classmethod(lambda cls: step("/" + cls.__name__))
        def test_1(self): step("1")
        def test_2(self): step("2")
    class B(A): pass
"""


class Fixtures(Sandbox):
    def load(self, text=FIXTURES, trouble=(), first=0):
        self.sample, self.channel = self.module(text), FakeChannel()
        vars(self.sample).get("TROUBLE", {}).update(trouble)
        found = cases.load(self.sample)
        self.tests = NativeTests(self.channel, found, [""] * len(found), first)

    def outcomes(self, *indices):
        return " ".join(self.tests.run(index, index + 1).outcome for index in indices)

    def assert_log(self, expected):
        self.assertEqual(" ".join(self.sample.log), expected)

    def test_in_order_each_fixture_runs_once(self):
        self.load()
        self.assertEqual(self.outcomes(0, 1, 2, 3), "passed passed passed passed")
        self.assert_log("module A 1 2 /A B 1 2 /B /module")

    def test_a_jump_tears_down_only_what_is_not_shared(self):
        self.load()
        for index, following in ((2, 0), (0, 1), (1, None)):
            self.assertEqual(self.outcomes(index), "passed")
            self.assertFalse(self.tests.jump(following).fails)
        self.assert_log("module B 1 /B A 1 2 /A /module")

    def test_a_class_that_cannot_be_set_up_gives_each_of_its_tests_the_error(self):
        self.load(trouble={"A": OSError()})
        self.assertEqual(self.outcomes(0, 1, 2, 3), "error error passed passed")
        self.assert_log("module A B 1 2 /B /module")

    def test_a_module_that_skips_gives_each_test_the_skip(self):
        self.load(trouble={"module": unittest.SkipTest()})
        self.assertEqual(self.outcomes(0, 1, 2, 3), "skipped skipped skipped skipped")
        self.assert_log("module")

    def test_a_teardown_that_fails_is_laid_on_the_last_test_before_it(self):
        self.load(trouble={"/A": OSError(), "/module": OSError()})
        self.assertEqual(self.outcomes(0, 1, 2, 3), "passed error passed error")

    def test_a_teardown_that_fails_in_a_jump_is_returned(self):
        self.load(trouble={"/A": OSError("stuck")})
        self.assertEqual(self.outcomes(0), "passed")
        self.assertEqual(self.tests.jump(2).message, "OSError: stuck")

    def test_the_worker_learns_which_tests_share_a_fixture(self):
        self.load(first=10)
        self.outcomes(2)
        self.assertEqual([event[1:] for event in self.channel.events], [(10, 4), (12, 2), (0, 0)])

    def test_an_interrupt_is_that_test_s_error(self):
        self.load(trouble={"1": KeyboardInterrupt()})
        self.assertEqual(self.outcomes(0, 1), "error passed")

    def test_a_test_that_reports_nothing_has_not_passed(self):
        self.load(CASE + "    def run(self, result): pass")
        self.assertEqual(self.outcomes(0), "skipped")

    def test_a_test_that_stops_the_run_spends_the_process(self):
        self.load(CASE + "    def run(self, result): super().run(result); result.stop()")
        self.assertEqual((self.outcomes(0), self.tests.spent), ("passed", True))

    def test_a_custom_suite_runs_around_each_of_its_tests(self):
        custom = """
    class Around(unittest.TestSuite):
        def run(self, result): step("<"); super().run(result); step(">")
    def load_tests(*_): return Around([A("test_1"), A("test_2")])
        """
        self.load(FIXTURES + custom, trouble={"2": AssertionError()})
        self.assertEqual(self.outcomes(1, 0), "failed passed")
        self.assert_log("< module A 2 /A /module > < module A 1 /A /module >")

    def test_locals_are_shown_on_request(self):
        self.load(CASE.replace("pass", "secret = 6 * 7; self.fail()"))
        self.tests.configure(buffers=False, shows_locals=True)
        self.assertIn("secret = 42", self.tests.run(0, 1).traceback)
