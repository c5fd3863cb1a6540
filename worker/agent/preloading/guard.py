"""Ends a template whose start-up does what each suite has to do for itself.

What a conftest.py or a plugin does in memory, each fork has a copy of, and may undo. A file, a port
or a server would be shared, and the first fork to end would take it from the others.
"""

import fnmatch
import linecache
import os
import re
import sys
import tempfile
from types import FrameType
from typing import Any, Dict, List, NoReturn, Optional, Tuple

from ..pytorch import preload
from . import template

# Python's audit events, each of which comes before its effect.
_FILE_EVENTS = {"open", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.link", "os.symlink"}
_OTHER_EVENTS = {
    *("subprocess.Popen", "os.system", "os.fork", "os.forkpty", "os.posix_spawn", "os.exec"),
    *("socket.bind", "socket.connect", "socket.sendto", "sqlite3.connect", "os.truncate"),
    *("fcntl.flock", "fcntl.lockf", "os.kill"),
}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_STATELESS_FILES = (os.devnull, "/dev/urandom")
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def give_up(reason: str) -> NoReturn:
    """No hook runs, since the session that it would end has left nothing behind."""
    os.write(2, f"This template cannot be forked: {reason}\n".encode(errors="replace"))
    os._exit(1)


def _open_files() -> Dict[int, str]:
    links = {int(fd): f"/proc/self/fd/{fd}" for fd in os.listdir("/proc/self/fd")}
    return {fd: os.readlink(link) for fd, link in links.items() if os.path.lexists(link)}


def _changes_a_file(event: str, args: Tuple[Any, ...]) -> bool:
    if isinstance(args[0], int) or (event == "open" and not args[2] & _WRITING):
        return False
    path = os.fsdecode(args[0])
    bytecode = getattr(sys, "pycache_prefix", None) or "__pycache__"
    return path not in _STATELESS_FILES and bytecode not in path


def _is_in_a_librarys_import(frame: Optional[FrameType]) -> bool:
    """Libraries ask `uname` or fill a cache as they are imported, and never undo it."""
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    file = frame.f_code.co_filename if frame else ""
    is_installed = "-packages/" in file or file.startswith(_STANDARD_LIBRARY)
    return is_installed and not file.endswith("/conftest.py")


def _has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def _shares_memory() -> bool:
    """As a lock or a value of multiprocessing does."""
    with open("/proc/self/maps", "rb") as maps:
        return bool(re.search(rb"^\S+ rw.s ", maps.read(), re.M))


class Guard:
    def __init__(self, slot_variables: List[str]) -> None:
        """Watches from now on. `slot_variables` are patterns of KEY=VALUE."""
        self._slot_variable = re.compile("|".join(map(fnmatch.translate, slot_variables)))
        self._folder = os.getcwd()
        self._temporary_folder = os.environ["TMPDIR"]
        self._files = _open_files()
        self._is_watching = True
        # Each reading, setting and deleting of a variable passes through these.
        self._encoders = [(each, each.encodekey) for each in (os.environ, os.environb)]
        for environment, encode in self._encoders:
            vars(environment)["encodekey"] = self._watched(encode)
        self._gettempdir = tempfile.gettempdir
        tempfile.gettempdir = self._gettempdir_for_hypothesis
        vars(sys)["addaudithook"](self._audit)

    def _watched(self, encode: Any) -> Any:
        def watched(key: Any) -> Any:
            encoded = encode(key)
            is_slots = self._is_watching and self._slot_variable.match(os.fsdecode(encoded) + "=")
            # A loop over os.environ.items() is how a library finds the variables with its prefix.
            if is_slots and sys._getframe(2).f_code.co_name != "__iter__":
                give_up(f"it uses the variable {key}, of which each slot has its own")
            return encoded

        return watched

    def _gettempdir_for_hypothesis(self) -> str:
        """NumPy and SciPy keep Hypothesis's folder there, which is made for processes to share."""
        caller = sys._getframe(1)
        line = linecache.getline(caller.f_code.co_filename, caller.f_lineno)
        if self._is_watching and ".hypothesis" in line:
            return self._temporary_folder
        return self._gettempdir()

    def _audit(self, event: str, args: Tuple[Any, ...]) -> None:
        if not self._is_watching:
            return
        has_effect = (
            _changes_a_file(event, args) if event in _FILE_EVENTS else event in _OTHER_EVENTS
        )
        if has_effect and not _is_in_a_librarys_import(sys._getframe()):
            give_up(f"it has an effect outside its process: {event} {args}")

    def finish(self) -> List[int]:
        """Returns only if the process may be forked, with its copies of the output's descriptor."""
        self._is_watching = False
        for environment, encode in self._encoders:
            vars(environment)["encodekey"] = encode
        if tempfile.gettempdir == self._gettempdir_for_hypothesis:
            tempfile.gettempdir = self._gettempdir
        opened = dict(_open_files().items() - self._files.items())
        problem = self._problem(list(opened.values()))
        if problem:
            give_up(problem)
        return [fd for fd, file in opened.items() if file == self._files[1]]

    def _problem(self, opened: List[str]) -> Optional[str]:
        """What C code or a library has done is seen by what it leaves."""
        kept = [file for file in opened if file not in (*_STATELESS_FILES, self._files[1])]
        if kept:
            return f"it keeps {kept[0]} open"
        if os.getcwd() != self._folder:
            return "it has changed the current folder"
        if os.listdir(self._temporary_folder):
            return "it has made a temporary file"
        if sys.gettrace() or sys.getprofile():
            return "it is being traced"
        if _has_children():
            return "it has started a process"
        if _shares_memory():
            return "it has shared memory"
        if template.has_threads():
            return "it has started a thread"
        return preload.template_problem() if "torch" in sys.modules else None
