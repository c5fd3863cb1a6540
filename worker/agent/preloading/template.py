"""A process that has the slow imports behind it, and forks one for each suite.

worker/process/keeper.h describes the requests. A child that could differ from a fresh process
becomes one: it executes the command that it was given.
"""

import argparse
import array
import atexit
import ctypes
import gc
import importlib
import os
import signal
import socket
import sys
import time
from typing import Callable, Container, Dict, List, NoReturn, Optional, Tuple

from ..pytorch import preload
from ..serving.request import Request
from .shadows import Shadows
from .teardown import Teardown

_REQUESTS_FD = 3
_FIRST_FD = 3
_MAX_FDS = 16
PR_SET_CHILD_SUBREAPER = 36
ALL_SIGNALS = [*range(1, 32), *range(signal.SIGRTMIN, signal.SIGRTMAX + 1)]
# The wrapper in `signal` spends half a millisecond on naming the signals of the old mask.
_set_mask = importlib.import_module("_signal").pthread_sigmask


def serve(request: Request) -> List[str]:
    """Returns only in a forked child, with the words for the agent."""
    server = Server()
    if request.get("preload") and not _preload(request):
        server.restart_empty()
    words = server.fork(is_fit=bool(request.get("preload")))
    gc.enable()
    return words


class Server:
    """To be made before anything is preloaded."""

    def __init__(self) -> None:
        os.set_inheritable(_REQUESTS_FD, False)
        self._requests = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET, fileno=_REQUESTS_FD)
        self._script = sys.argv[0]
        self._before = dict(os.environb)
        self._teardown = Teardown()

    def restart_empty(self) -> NoReturn:
        """Every child will start afresh, so what was loaded would only take up memory."""
        os.set_inheritable(_REQUESTS_FD, True)
        os.execve(sys.executable, [sys.executable, self._script, "template"], self._before)

    def fork(self, is_fit: bool = True, keeps_seeds: Container[str] = ()) -> List[str]:
        """Returns only in a forked child, with the words for the agent."""
        importlib.invalidate_caches()  # Each fork lists the folders of its path anew.
        shadows = Shadows()
        # Python gives this generator a new seed in each fork.
        random_state = sys.modules["random"].getstate() if "random" in keeps_seeds else None
        changes = _changes_to(self._before)
        prctl = ctypes.CDLL(None).prctl
        self._teardown.keep(self, shadows, prctl)
        on_child = signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # No zombies.
        if hasattr(gc, "freeze"):  # Collections in a child would copy every page of ours.
            gc.freeze()
        with self._requests:
            while True:
                program, keeper, request, output, *passed = _receive(self._requests)
                folder, argv, env = _read_request(request)
                words = argv[argv.index(self._script) + 1 :]
                forks = is_fit and not shadows.fall_on(Request(words), os.fsdecode(folder))
                if os.fork() == 0:
                    break
                for fd in (program, keeper, output, *passed):
                    os.close(fd)

        self._fork_under_keeper(program, keeper, prctl)
        os.setpgid(0, 0)
        _place_descriptors(output, passed)
        signal.signal(signal.SIGCHLD, on_child or signal.SIG_DFL)
        _set_mask(signal.SIG_SETMASK, [])
        if folder:
            os.chdir(folder)
        if not forks:
            _start_afresh(argv, env)
        _set_environment(env, self._before, changes)
        forget(keeps_seeds)
        if random_state:
            sys.modules["random"].setstate(random_state)
        return words

    def _fork_under_keeper(self, program: int, keeper: int, prctl: Callable[..., int]) -> None:
        """This process becomes the keeper, and its child returns."""
        _set_mask(signal.SIG_SETMASK, ALL_SIGNALS)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.setsid()
        prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        child = os.fork()
        if child:
            os.set_inheritable(keeper, True)
            os.execve(program, ["tf-keeper", "adopt", str(keeper), str(child)], self._before)
        os.close(program)
        os.close(keeper)


def _preload(request: Request) -> bool:
    """Returns whether the process is still fit to be forked."""
    signal.alarm(int(request.get("seconds")))  # Suites wait for this, so a hang must end it.
    gc.disable()  # Collecting is a third of the time that importing PyTorch takes.
    kind = request.get("preload")
    try:
        importlib.import_module("..loading.suite", __package__)
        argparse.ArgumentParser().format_help()  # For the modules that it imports on first use.
        "".encode("utf-8-sig")  # Likewise, for the text of a suite.
        if kind == "torch":
            preload.import_libraries()
        elif kind == "pytest":
            importlib.import_module("..on_pytest.plugin", __package__)
        problem = preload.template_problem() if kind == "torch" else None
    except Exception:  # A suite that needs the module will meet the same error, and report it.
        return False
    finally:
        signal.alarm(0)
    _keep_temporary_folders()
    return not problem and not has_threads()


def has_threads() -> bool:
    """Threads do not survive a fork. OpenBLAS knows that, and ends its own before one."""
    child = os.fork()
    if child == 0:
        os._exit(0)
    os.waitpid(child, 0)
    for _ in range(20):  # A thread is listed for a moment after it has been joined.
        if len(os.listdir("/proc/self/task")) == 1:
            return False
        time.sleep(0.005)
    return True


def _keep_temporary_folders() -> None:
    """The first child to exit would remove a folder that an import made, and all others use."""
    finalize = importlib.import_module("weakref").finalize
    for finalizer in list(finalize._registry):
        owner = finalizer.peek()
        if owner and type(owner[0]).__name__ == "TemporaryDirectory":
            finalizer.atexit = False
            atexit.unregister(owner[0].cleanup)  # PyTorch registers that as well.


def _receive(requests: socket.socket) -> List[int]:
    fds = array.array("i")
    room = socket.CMSG_SPACE(_MAX_FDS * fds.itemsize)
    message, attached, _, _ = requests.recvmsg(1, room, socket.MSG_CMSG_CLOEXEC)
    if not message:
        os._exit(0)
    for _, _, data in attached:
        fds.frombytes(data)
    return list(fds)


def _read_request(fd: int) -> Tuple[bytes, List[str], Dict[bytes, bytes]]:
    """Returns its folder, its arguments and its environment."""
    with open(fd, "rb") as file:
        file.seek(0)
        words = file.read().split(b"\0")[:-1]
    end = 2 + int(words[1])
    env = dict(word.partition(b"=")[::2] for word in words[end:])
    return words[0], [os.fsdecode(word) for word in words[2:end]], env


def _place_descriptors(output: int, passed: List[int]) -> None:
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    # They arrived in rising order, and above their places, so none is overwritten too early.
    for place, fd in enumerate(passed, _FIRST_FD):
        os.dup2(fd, place)
        os.close(fd)


def _start_afresh(argv: List[str], env: Dict[bytes, bytes]) -> NoReturn:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these.
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(argv[0], argv, env)


def _changes_to(before: Dict[bytes, bytes]) -> Dict[bytes, Optional[bytes]]:
    """The variables that the imports have set, and with None those that they have removed."""
    now = dict(os.environb)
    return {key: now.get(key) for key in {*before, *now} if before.get(key) != now.get(key)}


def _set_environment(
    env: Dict[bytes, bytes], before: Dict[bytes, bytes], changes: Dict[bytes, Optional[bytes]]
) -> None:
    """The request's variables, as the imports would have changed them."""
    ours, theirs = before[b"TMPDIR"], env.get(b"TMPDIR", b"/tmp")
    if b"LC_CTYPE" in before:  # Python sets it as it starts, in the C locale.
        env[b"LC_CTYPE"] = before[b"LC_CTYPE"]
    inherited = {key: value for key, value in {**before, **changes}.items() if value is not None}
    for key, value in changes.items():
        if value is None:
            env.pop(key, None)
        else:
            env[key] = value.replace(ours, theirs)
    for key in inherited.keys() - env.keys():
        del os.environb[key]
    for key, value in env.items() - inherited.items():
        os.environb[key] = value


def forget(keeps_seeds: Container[str] = ()) -> None:
    """Renews what libraries draw at random, or remember of the process, when they are imported."""
    modules = sys.modules
    for name in ("random", "numpy.random"):
        if name in modules and name not in keeps_seeds:
            modules[name].seed()
    generator = getattr(modules.get("torch"), "default_generator", None)
    if generator and "torch" not in keeps_seeds:
        generator.seed()
    if "tempfile" in modules:
        vars(modules["tempfile"])["tempdir"] = None
    if "multiprocessing.process" in modules:
        vars(modules["multiprocessing.process"])["ORIGINAL_DIR"] = os.getcwd()
