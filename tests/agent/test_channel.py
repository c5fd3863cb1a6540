"""serving/channel.py, in a child process, with these tests in the worker's place."""

import os
import re
import select
import signal
import traceback

from agent.serving.channel import Channel
from agent.serving.result import PASSED, Result
from support import Sandbox

TOKEN = "0123456789abcdef"
FINISH = 0xFFFFFFFF
DEADLINE_S = 60


class Conversation(Sandbox):
    def start(self, agent):
        self.pipes = {}
        for name in ("events", "queue", "go"):
            os.mkfifo(self.path(name))
            self.pipes[name] = os.open(self.path(name), os.O_RDWR | os.O_NONBLOCK)
        self.addCleanup(self.hang_up)
        self.unread = b""
        self.pid = os.fork()
        if self.pid == 0:
            status = 1
            try:
                signal.alarm(DEADLINE_S)
                self.hang_up()
                os.dup2(os.open(self.path("output"), os.O_WRONLY | os.O_CREAT), 1)
                agent(Channel(self.folder, TOKEN))
                status = 0
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(status)

    def hang_up(self):
        while self.pipes:
            os.close(self.pipes.popitem()[1])

    def send(self, *indices):
        os.write(self.pipes["queue"], b"".join(index.to_bytes(4, "little") for index in indices))

    def event(self):
        while b"\x1e" not in self.unread:
            self.assertTrue(select.select([self.pipes["events"]], [], [], DEADLINE_S)[0])
            self.unread += os.read(self.pipes["events"], 1 << 20)
        event, _, self.unread = self.unread.partition(b"\x1e")
        return event.decode().split("\x1f")

    def ending(self):
        """The child's exit status, or minus its signal."""
        status = os.waitpid(self.pid, 0)[1]
        return os.WEXITSTATUS(status) if os.WIFEXITED(status) else -os.WTERMSIG(status)

    def read(self, name):
        with open(self.path(name), "rb") as file:
            return file.read()

    def test_tests_leave_the_queue_one_at_a_time(self):
        def agent(channel):
            channel.say("took", str(channel.take()))
            channel.flush()

        self.start(agent)
        self.send(258, 7)
        self.assertEqual(self.event(), ["took", "258"])
        self.assertEqual(self.ending(), 0)
        self.assertEqual(os.read(self.pipes["queue"], 100), b"\x07\0\0\0")

    def test_a_pass_is_sent_before_the_agent_waits_for_more(self):
        def agent(channel):
            channel.begin(3)
            channel.end(3, PASSED, 12, "cuda", 0, False)
            assert channel.take() is None

        self.start(agent)
        self.assertEqual(self.event(), ["begin", "3"])
        self.assertEqual(self.event(), ["end", "3", "passed", "12", "cuda"])
        self.send(FINISH)
        self.assertEqual(self.ending(), 0)

    def fail_a_test(self, channel):
        channel.end(1, Result("xpassed", "why", "where", strict=True), 5, "", 2, False)

    def test_after_a_failure_the_agent_goes_on_when_it_is_told_to(self):
        self.start(self.fail_a_test)
        details = ["1", "2", "1", "0", "0", "why", "where"]
        self.assertEqual(self.event(), ["end", "1", "xpassed", "5", "", *details])
        os.write(self.pipes["go"], b"x")
        self.assertEqual(self.ending(), 0)

    def test_after_a_failure_the_agent_ends_if_the_worker_hangs_up(self):
        self.start(self.fail_a_test)
        self.event()
        self.hang_up()
        self.assertEqual(self.ending(), 70)

    def test_no_text_breaks_the_framing(self):
        self.start(lambda channel: channel.fault(Result("error", "a\x1eb\x1f\0\n\xe9", "\udc80")))
        self.assertEqual(self.event(), ["fault", "error", "a\\x1eb\\x1f\\x00\n\xe9", "\\udc80"])
        self.assertEqual(self.ending(), 0)

    def test_a_huge_text_keeps_its_two_ends(self):
        self.start(lambda channel: channel.fault(Result("error", "<" + "x" * 999999 + ">")))
        self.assertEqual(self.event()[2], "<" + "x" * 32767 + "\n[...]\n" + "x" * 32767 + ">")
        self.assertEqual(self.ending(), 0)

    def test_markers_place_the_output_among_the_events(self):
        def agent(channel):
            channel.begin(0)
            os.write(1, b"printed")
            channel.fixture(2, 3)

        self.start(agent)
        self.assertEqual(self.ending(), 0)
        self.assertEqual([self.event(), self.event()], [["begin", "0"], ["fixture", "2", "3"]])
        marker = b"\0" + TOKEN.encode() + b"%016x"
        self.assertEqual(self.read("output"), marker % 8 + b"printed" + marker % 20)

    def test_a_test_may_close_every_descriptor(self):
        def agent(channel):
            os.closerange(3, 1024)
            channel.begin(channel.take())

        self.start(agent)
        self.send(4)
        self.assertEqual(self.event(), ["begin", "4"])
        self.assertEqual(self.ending(), 0)

    def test_output_that_a_test_has_redirected_is_restored(self):
        def agent(channel):
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            os.write(1, b"lost ")
            channel.print(b"kept ")
            channel.restore_output()
            os.write(1, b"out ")
            os.write(2, b"err")

        self.start(agent)
        self.assertEqual(self.ending(), 0)
        self.assertEqual(self.read("output"), b"kept out err")

    def test_a_child_that_comes_back_into_the_runner_says_nothing(self):
        def agent(channel):
            if os.fork() == 0:
                channel.fixture(0, 1)
                os._exit(9)
            assert os.wait()[1] == 0
            channel.begin(2)

        self.start(agent)
        self.assertEqual(self.event(), ["begin", "2"])
        self.assertEqual(self.ending(), 0)

    def test_the_stack_of_a_hang_can_be_asked_for(self):
        def stuck_here(channel):
            channel.begin(0)
            channel.take()

        self.start(stuck_here)
        self.event()
        os.kill(self.pid, signal.SIGPWR)
        self.send(FINISH)
        self.assertEqual(self.ending(), 0)
        self.assertIn(b"stuck_here", re.findall(rb" in (\w+)", self.read("stack")))
