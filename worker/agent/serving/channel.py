"""The agent's end of its conversation with the worker. The adapter's protocol.h has the format.

Tests mock modules and close descriptors. So the functions used here are bound at import, and the
pipes have names, by which they can be opened again.
"""

import faulthandler
import os
from fcntl import F_DUPFD_CLOEXEC, fcntl
from os import _exit, close, dup2, fstat, getpid, read, write
from os import open as open_fd
from select import POLLIN, poll
from signal import SIGPWR
from typing import List, Optional

from .result import Result

_FIELD, _RECORD = "\x1f", "\x1e"
_SPELLED_OUT = {ord(c): f"\\x{ord(c):02x}" for c in ("\0", _FIELD, _RECORD)}
_FINISH = b"\xff\xff\xff\xff"
# Above the numbers that a test is handed, or picks for itself.
_FIRST_FD = 200
# The worker caps text further; this only keeps a huge message off the pipe.
_TEXT_LIMIT = 64 << 10
_LOST_STATUS = 70


def _field(text: str) -> str:
    if len(text) > _TEXT_LIMIT:
        half = _TEXT_LIMIT // 2
        text = f"{text[:half]}\n[...]\n{text[-half:]}"
    return text if text.isprintable() else text.translate(_SPELLED_OUT)


def _high_copy(fd: int) -> int:
    try:
        return fcntl(fd, F_DUPFD_CLOEXEC, _FIRST_FD)
    except OSError:  # The limit on descriptors is lower than that.
        return fcntl(fd, F_DUPFD_CLOEXEC, 3)


class Channel:
    def __init__(self, folder: str, token: str, is_watched: bool = False) -> None:
        self._folder = folder
        # If watched, the worker hears of each test before that can take the node down.
        self._is_watched = is_watched
        self._marker = b"\0" + token.encode() + b"%016x"
        self._pid = getpid()
        self._output_inode = fstat(1).st_ino
        self._pending: List[str] = []
        self._sent_bytes = 0
        self._connect()
        if hasattr(os, "register_at_fork"):
            # The stack of a child that a test crashes on purpose would pass for ours.
            os.register_at_fork(after_in_child=faulthandler.disable)

    def _connect(self) -> None:
        self._events = self._open("events", os.O_WRONLY | os.O_NONBLOCK)
        os.set_blocking(self._events, True)
        self._queue = self._open("queue", os.O_RDONLY | os.O_NONBLOCK)
        self._go = self._open("go", os.O_RDONLY | os.O_NONBLOCK)
        self._stack = self._open("stack", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self._output = _high_copy(1) if self._is_output(1) else None
        self.watch_stacks()

    def _open(self, name: str, flags: int) -> int:
        fd = open_fd(f"{self._folder}/{name}", flags, 0o600)
        try:
            return _high_copy(fd)
        finally:
            close(fd)

    def _reconnect(self) -> None:
        try:
            self._connect()
        except OSError:
            _exit(_LOST_STATUS)

    def _is_output(self, fd: int) -> bool:
        try:
            return fstat(fd).st_ino == self._output_inode
        except OSError:
            return False

    def watch_stacks(self) -> None:
        """Sends the stack of a crash or a hang to the worker, whoever asked for it before."""
        faulthandler.enable(self._stack)
        faulthandler.register(SIGPWR, self._stack)

    def leave_if_forked(self, status: int) -> None:
        """Ends a child that a test forked and that came back into the runner."""
        if getpid() != self._pid:
            _exit(status)

    def say(self, *fields: str) -> None:
        """Adds an event, which `flush` sends."""
        self._pending.append(_FIELD.join(map(_field, fields)))

    def list_test(self, name: str, fingerprint: int) -> None:
        event = f"test{_FIELD}{_field(name)}"
        self._pending.append(f"{event}{_FIELD}{fingerprint:x}" if fingerprint else event)

    def begin(self, index: int) -> None:
        """The caller has made sure that this process is no fork."""
        self._pending.append(f"begin{_FIELD}{index}")
        if self._is_watched:
            self._wait_for_worker()
        else:
            self._send()

    def end(
        self, index: int, result: Result, us: int, device: str, gpus_wanted: int, late_skip: bool
    ) -> None:
        head = f"end{_FIELD}{index}{_FIELD}{result.outcome}{_FIELD}{us}{_FIELD}{device}"
        if result.message or result.fails or late_skip:
            numbers = (
                result.strict,
                gpus_wanted,
                result.failures,
                result.shared_teardown,
                late_skip,
            )
            details = (*(f"{number:d}" for number in numbers), result.message, result.traceback)
            head = _FIELD.join((head, *map(_field, details)))
        self._pending.append(head)
        if result.fails:  # It may have poisoned this process, which the worker then ends.
            self._wait_for_worker()

    def _wait_for_worker(self) -> None:
        self.flush()
        while not self._read(False, 1):
            self._wait(self._go)

    def read_junit(self, path: str) -> str:
        """Has the worker read a JUnit file. Returns the JSON that the adapter's cases.h shows."""
        self.say("junit", path)
        self._wait_for_worker()
        answer = f"{self._folder}/cases.json"
        with open(answer, encoding="utf-8") as file:
            os.unlink(answer)
            return file.read()

    def fixture(self, first: int, count: int) -> None:
        """A death from here on is that of all these tests. A count of zero ends that."""
        self.say("fixture", str(first), str(count))
        if self._is_watched:
            self._wait_for_worker()
        else:
            self.flush()

    def begin_teardown(self) -> None:
        """A death from here to the next `fixture` is in the teardown of a shared fixture."""
        self.say("teardown")
        self.flush()

    def fault(self, result: Result) -> None:
        self.say("fault", result.outcome, result.message, result.traceback)
        self.flush()

    def take(self) -> Optional[int]:
        """The next test, or None after the last. Only one at a time leaves the queue, because the
        worker may take the others back."""
        word = self._read(True, 4)
        while not word:
            self.flush()
            self._wait(self._queue)
            word = self._read(True, 4)
        return None if word == _FINISH else int.from_bytes(word, "little")

    def flush(self) -> None:
        if self._pending:
            self.leave_if_forked(0)
            self._send()

    def _send(self) -> None:
        data = (_RECORD.join(self._pending) + _RECORD).encode("utf-8", "backslashreplace")
        self._pending.clear()
        # What was printed before this marker came before these events.
        self._sent_bytes += len(data)
        self.print(self._marker % self._sent_bytes)
        while data:
            try:
                data = data[write(self._events, data) :]
            except OSError:
                self._reconnect()

    def print(self, data: bytes) -> None:
        """Adds to the output, wherever a test has pointed descriptor 1."""
        while data and self._output is not None:
            try:
                data = data[write(self._output, data) :]
            except BlockingIOError:
                return
            except OSError:
                self._reconnect()

    def restore_output(self) -> None:
        """Points descriptors 1 and 2 at the output again."""
        if self._output is not None and not self._is_output(self._output):
            self._reconnect()
        if self._output is not None:
            dup2(self._output, 1)
            dup2(self._output, 2)

    def _read(self, from_queue: bool, size: int) -> bytes:
        """Empty if there is nothing to read now."""
        try:
            data = read(self._queue if from_queue else self._go, size)
        except BlockingIOError:
            return b""
        except OSError:
            self._reconnect()
            return self._read(from_queue, size)
        if not data:  # The worker has hung up.
            _exit(_LOST_STATUS)
        return data

    @staticmethod
    def _wait(fd: int) -> None:
        poller = poll()
        poller.register(fd, POLLIN)
        poller.poll()
