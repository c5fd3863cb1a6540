"""serving/: requests, results and sessions. The channel has a file of its own."""

import gc
import sys
import types
import unittest
from unittest import mock

from agent.serving import result, session
from agent.serving.request import Request
from agent.serving.result import PASSED, Result
from support import FakeChannel, Sandbox


def fields(ended):
    return ended.outcome, ended.message, ended.traceback


class Requests(unittest.TestCase):
    def test_a_repeated_key_has_all_its_values_and_the_last_wins(self):
        request = Request(["option=-k", "path=a=b", "option=", "option=x"])
        self.assertEqual(request.all("option"), ["-k", "", "x"])
        self.assertEqual((request.get("option"), request.get("path")), ("x", "a=b"))
        self.assertEqual((request.get("absent"), request.all("absent")), ("", []))

    def test_pairs_are_split_at_their_first_sign(self):
        self.assertEqual(Request(["env=A=1=2", "env=B"]).pairs("env"), {"A": "1=2", "B": ""})


class Results(Sandbox):
    def test_which_outcomes_fail(self):
        outcomes = ["passed", "failed", "error", "skipped", "xfailed", "xpassed"]
        self.assertEqual([each for each in outcomes if Result(each).fails], ["failed", "error"])
        self.assertTrue(Result("xpassed", strict=True).fails)

    def test_nothing_hides_a_failure_and_a_pass_hides_nothing(self):
        self.assert_table(
            lambda pair: Result(pair[0]).then(Result(pair[1])).outcome,
            {
                ("passed", "error"): "error",
                ("skipped", "failed"): "failed",
                ("failed", "passed"): "failed",
                ("error", "skipped"): "error",
                ("passed", "skipped"): "skipped",
                ("skipped", "passed"): "skipped",
                ("xfailed", "skipped"): "xfailed",
            },
        )

    def test_two_failures_give_the_first_with_both_tracebacks(self):
        both = Result("failed", "first", "one").then(Result("error", "second", "two"))
        self.assertEqual(fields(both), ("failed", "first", "one\ntwo"))
        self.assertTrue(Result("xpassed", strict=True).then(Result("error")).fails)

    def test_an_exception_is_described_as_a_traceback_ends(self):
        module = self.module("class Odd(Exception):\n    def __str__(self): 1 / 0")
        self.assertEqual(result.describe(KeyError("k")), "KeyError: 'k'")
        self.assertEqual(result.describe(ValueError()), "ValueError")
        self.assertEqual(result.describe(module.Odd()), "sample.Odd: <unprintable>")

    def test_exit_statuses_are_the_interpreter_s(self):
        self.assert_table(
            lambda code: result.exit_status(SystemExit(code)), {None: 0, 0: 0, 3: 3, "words": 1}
        )
        self.assertEqual(result.exit_status(KeyboardInterrupt()), 1)

    def test_a_skip_is_no_error(self):
        skip = result.from_exception(unittest.SkipTest("no GPU"))
        self.assertEqual(fields(skip), ("skipped", "no GPU", ""))

    def test_pytest_s_outcomes_are_known_by_their_ancestry(self):
        base = type("OutcomeException", (BaseException,), {})
        self.assert_table(
            lambda name: result.from_exception(type(name, (base,), {})()).outcome,
            {"Skipped": "skipped", "XFailed": "xfailed", "Failed": "failed", "Other": "error"},
        )
        self.assertEqual(
            result.from_exception(type("Skipped", (Exception,), {})()).outcome, "error"
        )

    def test_a_traceback_starts_below_the_agent(self):
        module = self.module("def divide():\n    1 / 0")
        ended = session.Calls([("a", module.divide)]).run(0, 1)
        self.assertEqual(fields(ended)[:2], ("error", "ZeroDivisionError: division by zero"))
        frames = [line for line in ended.traceback.splitlines() if line.startswith("  File")]
        self.assertEqual(frames, [f'  File "{module.__file__}", line 2, in divide'])


class Scripted(session.Tests):
    """Tests that end as they are told, and note their runs and jumps among the channel's events."""

    def __init__(self, channel, results, subjects=None, teardown=PASSED):
        super().__init__(list("abcd")[: len(results)], subjects or [None] * len(results))
        self.channel, self.results, self.teardown = channel, results, teardown

    def run(self, index, following):
        self.channel.say("run", index)
        self.spent = self.results[index].message == "the last"
        return self.results[index]

    def jump(self, index):
        self.channel.say("jump", index)
        return self.teardown


class Sessions(Sandbox):
    def start(self, *queue, forked=False):
        self.channel = FakeChannel(queue)
        self.session = session.Session(self.channel, forked, mock.Mock(), is_unsplit=False)

    def serve(self, *results, **more):
        self.session.serve(Scripted(self.channel, results, **more))

    def said(self, *kinds):
        return [event for event in self.channel.events if event[0] in kinds]

    def test_all_tests_are_listed_and_only_those_asked_for_run(self):
        self.start(1, forked=True)
        self.serve(Result("failed"), PASSED)
        self.assertEqual(
            self.channel.events,
            [
                *[("shortcuts", "1", "0"), ("test", "a"), ("test", "b"), ("loaded", "unittest")],
                *[("begin", 1), ("run", 1), ("end", 1, "passed", "", 0)],
                *[("jump", None), ("done",)],
            ],
        )
        self.assertFalse(self.session.has_failed)

    def test_only_a_gap_in_the_order_is_a_jump(self):
        self.start(2, 3, 0)
        self.serve(PASSED, PASSED, Result("error"), PASSED)
        self.assertEqual(
            self.said("run", "jump"),
            [("run", 2), ("run", 3), ("jump", 0), ("run", 0), ("jump", None)],
        )
        self.assertTrue(self.session.has_failed)

    def test_a_teardown_that_fails_between_tests_is_a_fault(self):
        self.start(0)
        self.serve(PASSED, teardown=Result("error", "stuck"))
        self.assertEqual(self.channel.events[-2:], [("fault", "error", "stuck"), ("done",)])
        self.assertTrue(self.session.has_failed)

    def test_a_spent_framework_leaves_the_rest_in_the_queue(self):
        self.start(0, 1)
        self.serve(Result("failed", "the last"), PASSED)
        self.assertEqual((self.said("run"), self.channel.queue), ([("run", 0)], [1]))

    def test_a_skip_in_loading_is_the_suite_s_one_test(self):
        self.start(0)
        self.session.fault(Result("skipped", "no GPU"))
        self.session.fault(Result("skipped", "once it has been served, this is nothing"))
        self.assertEqual(
            self.said("test", "end", "fault"), [("test", "(module)"), ("end", 0, "skipped", "", 0)]
        )

    def test_garbage_collection_is_as_it_was_unless_the_suite_has_chosen(self):
        before = gc.get_threshold()
        self.start()
        self.assertGreater(gc.get_threshold(), before)
        self.serve()
        self.assertEqual(gc.get_threshold(), before)
        self.start()
        gc.set_threshold(123)
        self.serve()
        self.assertEqual(gc.get_threshold()[0], 123)

    def serve_a_device_test(self):
        marks = [types.SimpleNamespace(name="serial")]
        members = {"get_primary_device": None, "device_type": "cuda", "pytestmark": marks}
        self.start(0)
        self.serve(Result("skipped", "needs 4 GPUs"), subjects=[type("T", (), members)()])
        return self.said("test", "needs", "end")

    def test_marks_and_devices_count_only_with_torch_and_a_want_of_gpus_always(self):
        self.assertEqual(self.serve_a_device_test(), [("test", "a"), ("end", 0, "skipped", "", 4)])
        self.patch(mock.patch.dict(sys.modules, torch=types.ModuleType("torch")))
        self.assertEqual(
            self.serve_a_device_test(),
            [("test", "a"), ("needs", "1", "0"), ("end", 0, "skipped", "cuda", 4)],
        )

    def test_a_span_stops_at_the_first_stranger_and_at_the_ends(self):
        self.assert_table(
            lambda at: session.span_around(at, 6, lambda other: "aabaaa"[other] == "a"),
            {0: range(0, 2), 1: range(0, 2), 4: range(3, 6)},
        )
