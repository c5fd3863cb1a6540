"""What the agent's unit tests share."""

import gc
import os
import shutil
import sys
import tempfile
import textwrap
import types
import unittest
from unittest import mock

ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
CASE = "import unittest\nclass T(unittest.TestCase):\n    def test(self): pass\n"


class Sandbox(unittest.TestCase):
    """Gives each test an empty folder, and undoes its imports from there and its variables."""

    maxDiff = None

    def setUp(self):
        self.folder = os.path.realpath(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        self.addCleanup(self.forget_imports)
        self.addCleanup(gc.set_threshold, *gc.get_threshold())
        self.patch(mock.patch.object(sys, "path", list(sys.path)))
        self.patch(mock.patch.dict(os.environ))
        for name in list(os.environ):
            if name.startswith("PYTEST_") or name.endswith("_VISIBLE_DEVICES"):
                del os.environ[name]

    def patch(self, patcher):
        patcher.start()
        self.addCleanup(patcher.stop)

    def forget_imports(self):
        for name, module in list(sys.modules.items()):
            if str(getattr(module, "__file__", "")).startswith(self.folder):
                del sys.modules[name]

    def path(self, name):
        return os.path.join(self.folder, name)

    def write(self, name, text=""):
        os.makedirs(os.path.dirname(self.path(name)), exist_ok=True)
        with open(self.path(name), "w", encoding="utf-8", newline="") as file:
            file.write(textwrap.dedent(text))
        return self.path(name)

    def module(self, text, name="sample"):
        """A module of this text, which may use `unittest`, and `log` for what has happened."""
        module = sys.modules[name] = types.ModuleType(name)
        path = self.write(name + ".py", text)
        vars(module).update(__file__=path, unittest=unittest, log=[])
        exec(compile(textwrap.dedent(text), path, "exec"), vars(module))
        return module

    def assert_table(self, function, table):
        self.assertEqual({given: function(given) for given in table}, table)


class FakeChannel:
    """Hands out the tests of a queue, and keeps what the agent says."""

    def __init__(self, queue=()):
        self.queue = list(queue)
        self.events = []
        self.output = b""

    def take(self):
        return self.queue.pop(0) if self.queue else None

    def say(self, *fields):
        self.events.append(fields)

    def list_test(self, name, fingerprint):
        self.say("test", name, *([f"{fingerprint:x}"] if fingerprint else []))

    def begin(self, index):
        self.say("begin", index)

    def end(self, index, result, us, device, gpus_wanted, late_skip):
        assert us > 0
        self.say("end", index, result.outcome, device, gpus_wanted)

    def fixture(self, first, count):
        self.say("fixture", first, count)

    def begin_teardown(self):
        self.say("teardown")

    def fault(self, result):
        self.say("fault", result.outcome, result.message)

    def print(self, data):
        self.output += data

    def flush(self):
        """Nothing is held back here."""

    def watch_stacks(self):
        """The process that runs these tests keeps its own handlers."""

    def leave_if_forked(self, status):
        """No test that uses this forks."""
