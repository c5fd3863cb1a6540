"""Forks the children that a suite would spawn, so that they need not import torch again.

Before a fork of a template loads its suite, it leaves a copy of itself, the *spawner*, which has
neither threads nor a GPU driver. Where multiprocessing would execute a new interpreter, the spawner
forks one. The suite's process adopts it, so it is a child like any other, and the rest is
multiprocessing's own code. A child that could differ from a new interpreter is a new interpreter.
"""

import array
import contextlib
import ctypes
import fcntl
import importlib
import itertools
import marshal
import os
import re
import resource
import signal
import socket
import sys
import threading
from typing import Any, Dict, Iterator, List, Optional, Sequence, Tuple

from . import template
from .template import ALL_SIGNALS, PR_SET_CHILD_SUBREAPER

Environment = Dict[bytes, bytes]

# Tests set these for their children, and nothing in a template reads them at its import.
_READ_LATER = re.compile(
    rb"MASTER_(ADDR|PORT)|(LOCAL_)?(RANK|WORLD_SIZE)|BACKEND|INIT_METHOD|TEMP_DIR"
    rb"|(TORCH_)?(NCCL|GLOO)_\w+|PYTEST_\w+|(CUDA|HIP)_VISIBLE_DEVICES"
    rb"|TORCH_(FR_\w+|TEST_DEVICES|EXTENSIONS_DIR)|(SLOW|DISABLED)_TESTS_FILE"
)
# Importing Dynamo sets this, as does whatever reads it. A template that lacks it has not read it.
_SET_WHEN_READ = {b"TORCHINDUCTOR_CACHE_DIR"}
_PR_GET_CHILD_SUBREAPER = 37
_ROOM_FOR_FDS = socket.CMSG_SPACE(253 * 4)  # Linux passes no more in one message.
_MOST_BYTES = 1 << 20
_SOCKET_FD = 200  # Above the numbers that a test picks for itself.
_LIMITS = sorted({value for name, value in vars(resource).items() if name.startswith("RLIMIT_")})
_LIBC = ctypes.CDLL(None)


def fork_children() -> None:
    """Call it before anything of the suite runs. A child ends in it, with SystemExit."""
    util: Any = importlib.import_module("multiprocessing.util")
    try:
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        is_spawner = os.fork() == 0
    except OSError:
        return
    if is_spawner:
        ours.close()
        _become(*_serve(theirs))
    theirs.close()
    util.spawnv_passfds = _Client(ours, util).spawn


def _environment() -> Environment:
    """What a child inherits. os.environ lacks what C code and os.putenv have set."""
    entries: Any = ctypes.POINTER(ctypes.c_char_p).in_dll(_LIBC, "environ")
    return dict(entry.partition(b"=")[::2] for entry in itertools.takewhile(bool, entries or ()))


def _inheritance() -> List[object]:
    """What else a child has from the thread that starts it."""
    with open("/proc/self/status", "rb") as status:  # os.umask would change it for other threads.
        umask = [line for line in status if line.startswith(b"Umask:")]
    return [
        umask,
        signal.pthread_sigmask(signal.SIG_BLOCK, []),
        [number for number in ALL_SIGNALS if signal.getsignal(number) == signal.SIG_IGN],
        [resource.getrlimit(limit) for limit in _LIMITS],
        (os.sched_getaffinity(0), os.nice(0)),
        (os.getresuid(), os.getresgid(), os.getpgrp(), os.getsid(0)),
    ]


@contextlib.contextmanager
def _adopting_orphans() -> Iterator[None]:
    before = ctypes.c_int()
    zeros = [ctypes.c_ulong(0)] * 3
    _LIBC.prctl(_PR_GET_CHILD_SUBREAPER, ctypes.byref(before), *zeros)
    if _LIBC.prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), *zeros) != 0:
        raise OSError("this process cannot adopt orphans")
    try:
        yield
    finally:
        _LIBC.prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(before.value), *zeros)


class _Client:
    """The suite's end of the spawner."""

    def __init__(self, connection: socket.socket, util: Any) -> None:
        self._start_afresh = util.spawnv_passfds
        self._interpreter = [sys.executable, *util._args_from_interpreter_flags(), "-c"]
        self._environment = _environment()
        self._inheritance = _inheritance()
        self._pid = os.getpid()
        self._lock = threading.Lock()
        self._inode = os.fstat(connection.fileno()).st_ino
        with connection:
            lowest = _SOCKET_FD if resource.getrlimit(resource.RLIMIT_NOFILE)[0] > _SOCKET_FD else 3
            self._fd: Optional[int] = fcntl.fcntl(connection, fcntl.F_DUPFD_CLOEXEC, lowest)

    def spawn(self, path: Any, args: Sequence[Any], passfds: Sequence[int]) -> int:
        """Stands in for multiprocessing.util.spawnv_passfds."""
        pid = 0
        words = [os.fsdecode(word) for word in (path, *args[1:])]
        is_child = words[:-2] == self._interpreter and words[-1] == "--multiprocessing-fork"
        if is_child and os.getpid() == self._pid:
            with self._lock, contextlib.suppress(OSError):
                env = _environment()
                if self._would_be_the_same(env):
                    pid = self._ask(words, env, sorted({0, 1, 2, *map(int, passfds)}))
        return pid or int(self._start_afresh(path, args, passfds))

    def _would_be_the_same(self, env: Environment) -> bool:
        changed = {key for key, _ in env.items() ^ self._environment.items()}
        changed -= _SET_WHEN_READ - self._environment.keys()
        return all(map(_READ_LATER.fullmatch, changed)) and _inheritance() == self._inheritance

    def _ask(self, words: List[str], env: Environment, fds: List[int]) -> int:
        """Returns the id of the child, or 0 if there is none."""
        fd = self._fd
        # A test may have closed the socket, and opened something else under its number.
        if fd is None or os.fstat(fd).st_ino != self._inode:
            return 0
        with contextlib.ExitStack() as stack:
            connection = stack.enter_context(
                socket.fromfd(fd, socket.AF_UNIX, socket.SOCK_SEQPACKET)
            )
            connection.setblocking(True)
            folder = os.open(".", os.O_PATH)
            stack.callback(os.close, folder)
            stack.enter_context(_adopting_orphans())
            attached = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [folder, *fds]))]
            connection.sendmsg([marshal.dumps((words, env, fds))], attached, socket.MSG_NOSIGNAL)
            self._fd = None  # If a signal handler raises now, the answer is not for a later child.
            pid = int(connection.recv(32) or 0)
            self._fd = fd
            return pid


def _serve(connection: socket.socket) -> Tuple[List[str], Environment]:
    """Returns only in a child, which has its descriptors and its folder by then."""
    mask = signal.pthread_sigmask(signal.SIG_SETMASK, ALL_SIGNALS)
    try:
        connection.setblocking(True)
        while True:
            message, attached, _, _ = connection.recvmsg(_MOST_BYTES, _ROOM_FOR_FDS)
            received = list(array.array("i", b"".join(data for _, _, data in attached)))
            words, env, places = marshal.loads(message)  # This fails once the suite has ended.
            # A library may hold a number that the suite's process has closed, and used again.
            taken = set(filter(_is_open, places)) - {0, 1, 2, connection.fileno(), *received}
            pid = _fork_orphan() if len(received) == 1 + len(places) and not taken else 0
            if pid is None:
                break
            for fd in received:
                os.close(fd)
            connection.send(b"%d" % pid)
    except BaseException:  # The suite's process finds the socket closed, and does without.
        os._exit(1)
    connection.close()
    os.fchdir(received[0])
    _place(received, places)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return words, env


def _is_open(fd: int) -> bool:
    return os.path.lexists(f"/proc/self/fd/{fd}")


def _fork_orphan() -> Optional[int]:
    """Returns None in the orphan. Elsewhere it returns its id once it has been adopted, or 0."""
    reader, writer = os.pipe()
    middle = os.fork()
    if middle == 0:
        pid = os.fork()
        if pid:
            os.write(writer, b"%d" % pid)
            os._exit(0)
    os.close(writer)
    with open(reader, "rb", buffering=0) as answer:
        if middle == 0:
            return None
        os.waitpid(middle, 0)
        return int(answer.read(32) or 0)


def _place(received: List[int], places: List[int]) -> None:
    """Gives the descriptors that follow the folder's the numbers that they have in the parent."""
    waiting = received[1:]
    os.close(received[0])
    for place in places:
        fd = waiting.pop(0)
        if place in waiting:
            waiting[waiting.index(place)] = os.dup(place)
        if fd != place:
            os.dup2(fd, place)
            os.close(fd)
        os.set_inheritable(place, True)


def _become(words: List[str], env: Environment) -> None:
    """Does what `python -c CODE --multiprocessing-fork` would do."""
    for key in set(_environment()) - set(env):
        os.unsetenv(key)
    os.environb.clear()
    os.environb.update(env)
    template.forget()
    sys.argv = ["-c", words[-1]]
    if hasattr(sys, "orig_argv"):
        sys.orig_argv = words
    main = sys.modules["__main__"] = sys.modules["__mp_main__"] = type(sys)("__main__")
    exec(words[-2], vars(main))
    sys.exit()
