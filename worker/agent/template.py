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
from typing import Dict, List, NoReturn

from .pytorch import preload
from .serving.request import Request

_REQUESTS_FD = 3
_FIRST_FD = 3
_MAX_FDS = 16
_PR_SET_CHILD_SUBREAPER = 36
_ALL_SIGNALS = [*range(1, 32), *range(signal.SIGRTMIN, signal.SIGRTMAX + 1)]


def serve(request: Request) -> List[str]:
    """Returns only in a forked child, with the words for the agent."""
    os.set_inheritable(_REQUESTS_FD, False)
    before = dict(os.environb)
    if request.get("preload") and not _preload(request):
        # Every child will start afresh, so what was loaded would only take up memory.
        os.set_inheritable(_REQUESTS_FD, True)
        os.execve(sys.executable, [sys.executable, sys.argv[0], "template"], before)

    prctl = ctypes.CDLL(None).prctl
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # No zombies.
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET, fileno=_REQUESTS_FD) as requests:
        while True:
            fds = _receive(requests)
            if os.fork() == 0:
                break
            for fd in fds:
                os.close(fd)

    program, keeper, words, output, *passed = fds
    signal.pthread_sigmask(signal.SIG_SETMASK, _ALL_SIGNALS)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.setsid()
    prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    child = os.fork()
    if child:
        os.set_inheritable(keeper, True)
        os.execve(program, ["tf-keeper", "adopt", str(keeper), str(child)], before)
    os.close(program)
    os.close(keeper)
    return _become(_read_words(words), output, passed, before, bool(request.get("preload")))


def _preload(request: Request) -> bool:
    """Returns whether the process is still fit to be forked."""
    signal.alarm(int(request.get("seconds")))  # Suites wait for this, so a hang must end it.
    gc.disable()  # Collecting is a third of the time that importing PyTorch takes.
    kind = request.get("preload")
    try:
        importlib.import_module(".loading.suite", __package__)
        argparse.ArgumentParser().format_help()  # For the modules that it imports on first use.
        if kind == "torch":
            preload.import_libraries()
        elif kind == "pytest":
            importlib.import_module(".on_pytest.plugin", __package__)
        problem = preload.template_problem() if kind == "torch" else None
    except Exception:  # A suite that needs the module will meet the same error, and report it.
        return False
    finally:
        signal.alarm(0)
    _keep_temporary_folders()
    if hasattr(gc, "freeze"):  # Collections in a child would copy every page of ours.
        gc.freeze()
    return not problem and not _has_threads()


def _has_threads() -> bool:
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


def _read_words(fd: int) -> List[bytes]:
    with open(fd, "rb") as file:
        file.seek(0)
        return file.read().split(b"\0")[:-1]


def _become(
    words: List[bytes], output: int, passed: List[int], before: Dict[bytes, bytes], is_fit: bool
) -> List[str]:
    os.setpgid(0, 0)
    _place_descriptors(output, passed)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    folder, count = words[0], int(words[1])
    argv = [os.fsdecode(word) for word in words[2 : 2 + count]]
    env = dict(word.partition(b"=")[::2] for word in words[2 + count :])
    if folder:
        os.chdir(folder)
    agent_words = argv[argv.index(sys.argv[0]) + 1 :]
    if not is_fit or _is_shadowed(Request(agent_words)):
        _start_afresh(argv, env)
    _set_environment(env, before)
    forget()
    gc.enable()
    return agent_words


def _place_descriptors(output: int, passed: List[int]) -> None:
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    # They arrived in rising order, and above their places, so none is overwritten too early.
    for place, fd in enumerate(passed, _FIRST_FD):
        os.dup2(fd, place)
        os.close(fd)


def _is_shadowed(request: Request) -> bool:
    """Whether the suite has a module of its own under the name of one that is loaded."""
    for folder in {os.getcwd(), os.path.dirname(request.get("path")) or os.getcwd()}:
        for entry in os.listdir(folder) if os.access(folder, os.R_OK) else []:
            name, extension = os.path.splitext(entry)
            loaded = getattr(sys.modules.get(name), "__file__", None)
            file = os.path.join(folder, entry if extension == ".py" else entry + "/__init__.py")
            if loaded and os.path.isfile(file) and not os.path.samefile(loaded, file):
                return True
    return False


def _start_afresh(argv: List[str], env: Dict[bytes, bytes]) -> NoReturn:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these.
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(argv[0], argv, env)


def _set_environment(env: Dict[bytes, bytes], before: Dict[bytes, bytes]) -> None:
    """The request's variables, with those that the imports would have set in it."""
    ours, theirs = before[b"TMPDIR"], env.get(b"TMPDIR", b"/tmp")
    for key, value in os.environb.items():
        if before.get(key) != value:
            env[key] = value.replace(ours, theirs)
    if b"LC_CTYPE" in before:  # Python sets it as it starts, in the C locale.
        env[b"LC_CTYPE"] = before[b"LC_CTYPE"]
    for key in set(os.environb) - set(env):
        del os.environb[key]
    os.environb.update(env)


def forget() -> None:
    """Renews what libraries draw at random, or remember of the process, when they are imported."""
    modules = sys.modules
    for name in ("random", "numpy.random"):
        if name in modules:
            modules[name].seed()
    generator = getattr(modules.get("torch"), "default_generator", None)
    if generator:
        generator.seed()
    if "tempfile" in modules:
        vars(modules["tempfile"])["tempdir"] = None
    if "multiprocessing.process" in modules:
        vars(modules["multiprocessing.process"])["ORIGINAL_DIR"] = os.getcwd()
    importlib.invalidate_caches()
