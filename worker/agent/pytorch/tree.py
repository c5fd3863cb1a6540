"""A PyTorch tree's run_test.py, imported so that it can be asked instead of copied.

As a script, this does a part of run_test.py's work in a process of its own:

    tree.py build RUN_TEST SUITE FILE      build, and write the tests' variables to FILE
    tree.py backend RUN_TEST NAME ARG...   run_test.py ARG..., with that backend alone
"""

import contextlib
import copy
import functools
import importlib.util
import inspect
import io
import json
import os
import pathlib
import re
import sys
import tempfile
import types
from typing import Any, Callable, Dict, Iterator, List, NamedTuple, Optional, Set, Tuple

# run_test.py and the tests read this at their import, to leave out what ROCm cannot run.
WITH_ROCM = "PYTORCH_TEST_WITH_ROCM"
# What a handler calls to start something. The walk through its code ends at these.
_STARTERS = ("run_test", "shell", "retry_shell")
# Python's audit events that change the file which they name first, and those that reach further.
_WRITES = {"os.mkdir", "os.remove", "os.rename", "os.rmdir", "shutil.rmtree", "sqlite3.connect"}
_STARTS = {"subprocess.Popen", "os.system", "os.fork", "os.exec", "os.posix_spawn"}
_CONNECTS = {"socket.connect", "socket.getaddrinfo"}

Changes = Dict[str, Optional[str]]  # Variables that differ from ours. None is for an unset one.


class Launch(NamedTuple):
    """A process that run_test.py would have started."""

    command: List[str]
    env: Changes


class Rehearsal(NamedTuple):
    """What run_test.py's main() would have done."""

    suites: Set[str]
    env: Changes


@contextlib.contextmanager
def replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    original = getattr(owner, name, None)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def _changes(before: Dict[str, str], now: Any) -> Changes:
    now = dict(now)
    keys = [] if now == before else sorted({*before, *now})
    return {key: now.get(key) for key in keys if now.get(key) != before.get(key)}


def _nothing(*args: Any, **options: Any) -> None:
    pass


class _Guard:
    """Keeps a dry run from writing into the tree, connecting, and starting what it may not.

    Python has audit hooks from 3.8, which PyTorch needs from 2.0.
    """

    def __init__(self, root: str) -> None:
        self._root = os.path.join(os.path.realpath(root), "")
        self._forbidden: Set[str] = set()
        self._refused: List[str] = []
        getattr(sys, "addaudithook", _nothing)(self._audit)

    @contextlib.contextmanager
    def on(self, may_start: bool) -> Iterator[List[str]]:
        """Gives the list of the events that it refuses, since their errors may get caught."""
        self._refused = []
        self._forbidden = {"open"} | _WRITES | _CONNECTS | (set() if may_start else _STARTS)
        try:
            with replaced(sys, "dont_write_bytecode", True):
                with contextlib.redirect_stderr(io.StringIO()):
                    yield self._refused
        finally:
            self._forbidden = set()

    def _audit(self, event: str, args: Tuple[Any, ...]) -> None:
        if event not in self._forbidden:
            return
        if event == "open" and not args[2] & (os.O_WRONLY | os.O_RDWR):
            return
        if event == "open" or event in _WRITES:
            # shutil.rmtree() names files by an open folder, and is judged by its own event.
            is_relative = event in ("os.remove", "os.rmdir") and args[1] != -1
            if is_relative or isinstance(args[0], int):
                return
            if not os.path.realpath(os.fsdecode(args[0])).startswith(self._root):
                return
        self._refused.append(event)
        raise PermissionError(f"a dry run may not do {event}")


def _is_rocm() -> bool:
    if not importlib.util.find_spec("torch"):
        return False  # Importing run_test.py will tell whether that matters.
    version = getattr(importlib.import_module("torch"), "version", None)
    return bool(getattr(version, "hip", None))


class Tree:
    def __init__(self, script: str) -> None:
        self.script = script
        self.folder = os.path.dirname(script)
        sys.path.insert(0, self.folder)
        # At import, PyTorch's test library reads argv and asks whether run_test.py is the program.
        with replaced(sys, "argv", [script]), replaced(sys.modules["__main__"], "__file__", script):
            with replaced(sys, "dont_write_bytecode", True):
                self.on_rocm = _is_rocm()
                if self.on_rocm:
                    os.environ.setdefault(WITH_ROCM, "1")
                self.module: Any = importlib.import_module("run_test")
        self._guard: Optional[_Guard] = None

    def get(self, name: str, default: Any = ()) -> Any:
        """One of run_test.py's names. They come and go between releases."""
        return getattr(self.module, name, default)

    def parse(self, words: List[str]) -> Any:
        """run_test.py's options for these words. Raises ValueError with its complaint."""
        if not self.get("parse_args"):
            if words:
                raise ValueError("it has no parse_args()")
            return types.SimpleNamespace()
        complaint = io.StringIO()
        try:
            with replaced(sys, "argv", [self.script] + words):
                with contextlib.redirect_stderr(complaint):
                    # A default is the list TESTS itself, which selecting then changes.
                    return copy.deepcopy(self.module.parse_args())
        except SystemExit:
            raise ValueError(complaint.getvalue().strip().rpartition("error: ")[2]) from None

    def select(self, words: List[str]) -> List[str]:
        """The suites that `run_test.py WORD...` runs."""
        if not (self.get("get_selected_tests") and self.get("parse_args")):
            return list(self.module.TESTS)
        return list(self.module.get_selected_tests(self.parse(words)))

    def handler(self, suite: str) -> Any:
        return self.get("CUSTOM_HANDLERS", {}).get(suite)

    def rehearse(self, words: List[str]) -> Rehearsal:
        """Runs main() up to where it starts the tests. Raises ValueError if it stops short."""
        before = dict(os.environ)
        calls: List[Rehearsal] = []

        def run_tests(tests: List[Any], *args: Any, **options: Any) -> None:
            # A long suite is cut into parts, and goes whole with its first.
            names = {getattr(t, "name", t) for t in tests if getattr(t, "shard", 1) == 1}
            calls.append(Rehearsal(names, _changes(before, os.environ)))

        if not (self.get("run_tests") and self.get("main")):
            raise ValueError("it has no run_tests() to stand in for")
        parsed = self.parse(words)
        # It must neither download, nor install, nor write into the tree.
        stand_ins = {
            "parse_args": lambda: parsed,
            "run_tests": run_tests,
            "IS_CI": False,
            "check_pip_packages": _nothing,
            "shell": _nothing,
        }
        with contextlib.ExitStack() as stack:
            for name, value in stand_ins.items():
                stack.enter_context(replaced(self.module, name, value))
            stack.enter_context(replaced(os, "makedirs", _nothing))
            stack.enter_context(replaced(os, "environ", dict(before)))
            stack.enter_context(self._guarded(may_start=True))
            try:
                self.module.main()
            except (Exception, SystemExit) as error:
                raise ValueError(f"its main() raised {error!r}") from None
        if not calls:
            raise ValueError("it would start no test")
        return Rehearsal({name for call in calls for name in call.suites}, calls[0].env)

    def options_read(self, function: str) -> Set[str]:
        """The options that this function of run_test.py looks at."""
        sources = [inspect.getsource(each) for each in self._function(function)]
        return set(re.findall(r"\boptions\.(\w+)", "".join(sources)))

    def words(self, function: Any) -> Set[str]:
        """The names and strings in a function, and in those of run_test.py that it uses."""
        found: Set[str] = set()
        pending = [function]
        while pending:
            part = pending.pop()
            if isinstance(part, str):
                if part not in found and part not in _STARTERS:
                    pending += self._function(part)
                found.add(part)
            elif isinstance(part, (list, tuple, frozenset)):
                pending += part
            elif isinstance(part, functools.partial):
                pending += [getattr(part.func, "__name__", ""), *part.keywords.items()]
            elif isinstance(part, types.FunctionType):
                pending.append(part.__code__)
            elif isinstance(part, types.CodeType):
                pending += part.co_names + part.co_consts
        return found

    def _function(self, name: str) -> List[Any]:
        value = vars(self.module).get(name)
        own = isinstance(value, types.FunctionType) and value.__module__ == "run_test"
        return [value] if own or isinstance(value, functools.partial) else []

    def call(self, handler: Any, suite: str, options: Any) -> Any:
        """Calls a handler, or run_test(), as run_test.py does for this suite."""
        options = copy.copy(options)
        # Handlers take a name until 2.0, and this record from then on.
        sharded = self.get("ShardedTest", None)
        try:
            test = sharded(suite, 1, 1, None) if sharded else suite
        except TypeError:
            test = suite
        options.pytest = bool(self.get("can_run_in_pytest", _nothing)(test))
        return handler(test, self.folder, options)

    @contextlib.contextmanager
    def intercepted(self, take: Callable[[Launch], bool]) -> Iterator[None]:
        """Offers each launch to `take`. One that it takes succeeds without being started."""
        before = dict(os.environ)

        def stand_in(real: Any, success: Any) -> Any:
            def start(command: List[str], cwd: Any = None, env: Any = None, **rest: Any) -> Any:
                changes = _changes(before, env or os.environ)
                taken = take(Launch([str(word) for word in command], changes))
                return success if taken else real(command, cwd, env, **rest)

            return start

        # From 2.1, retry_shell() also says whether it has tried again.
        retry = self.get("retry_shell", None)
        says_so = bool(retry) and "was_rerun" in inspect.signature(retry).parameters
        with replaced(self.module, "shell", stand_in(self.get("shell"), 0)):
            with replaced(
                self.module, "retry_shell", stand_in(retry, (0, False) if says_so else 0)
            ):
                yield

    @contextlib.contextmanager
    def dry_runs(self, flags: List[str]) -> Iterator[Callable[..., List[Launch]]]:
        """Gives a function that returns what a handler would launch for a suite, if all went well.

        That raises ValueError if the handler does more, or fails all the same. With `may_start`,
        the handler may start programs in other ways, as one does to ask mpiexec for its flags.
        """
        options, before = self.parse(flags), dict(os.environ)
        options.pipe_logs = False
        launches: List[Launch] = []

        def take(launch: Launch) -> bool:
            launches.append(launch)
            return True

        def dry_run(handler: Any, suite: str, may_start: bool = False) -> List[Launch]:
            del launches[:]
            try:
                # A plain dict also spares decoding each variable again for each suite.
                with replaced(os, "environ", dict(before)), self._guarded(may_start) as refused:
                    status = self.call(handler, suite, options)
            except (Exception, SystemExit) as error:
                raise ValueError(f"raised {error!r}") from None
            if refused or status != 0:
                raise ValueError(f"tried {refused[0]}" if refused else f"returned {status}")
            return list(launches)

        # run_test() makes a folder for its logs below REPO_ROOT.
        with tempfile.TemporaryDirectory() as root, self.intercepted(take):
            with replaced(self.module, "REPO_ROOT", pathlib.Path(root)):
                yield dry_run

    def _guarded(self, may_start: bool) -> Any:
        # An audit hook cannot be removed, so a process that runs tests gets none.
        self._guard = self._guard or _Guard(os.path.dirname(self.folder))
        return self._guard.on(may_start)


def _build(tree: Tree, suite: str, answer: str) -> Any:
    def take(launch: Launch) -> bool:
        is_test = any(re.fullmatch(r"test_\w+\.py", os.path.basename(w)) for w in launch.command)
        if is_test:
            # A handler that starts its tests twice fails here, so that none is left out in silence.
            with open(answer, "x") as file:
                json.dump(launch.env, file)
        return is_test

    options = tree.parse([])
    options.pipe_logs = False
    with tree.intercepted(take):
        return tree.call(tree.handler(suite), suite, options)


def _run_backend(tree: Tree, backend: str, *words: str) -> Any:
    config = tree.module.DISTRIBUTED_TESTS_CONFIG
    for other in set(config) - {backend}:
        del config[other]
    sys.argv = [tree.script, *words]
    return tree.module.main()


if __name__ == "__main__":
    del sys.path[0]  # The agent's other modules must not hide the tree's.
    _commands: Dict[str, Callable[..., Any]] = {"build": _build, "backend": _run_backend}
    sys.exit(_commands[sys.argv[1]](Tree(sys.argv[2]), *sys.argv[3:]))
