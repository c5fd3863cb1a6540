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
import re
import sys
import types
from typing import Any, Callable, Dict, Iterator, List, NamedTuple, Set

# run_test.py and the tests read this at their import, to leave out what ROCm cannot run.
WITH_ROCM = "PYTORCH_TEST_WITH_ROCM"
# What a handler calls to start something. The walk through its code ends at these.
_STARTERS = ("run_test", "shell", "retry_shell")


class Launch(NamedTuple):
    """A call of run_test() that a handler would have made."""

    env: Dict[str, str]  # The variables that the handler set.
    has_launcher: bool
    isolates: bool  # It asked for a process per test.


class Rehearsal(NamedTuple):
    """What run_test.py's main() would have done."""

    suites: Set[str]
    env: Dict[str, str]  # The variables that it set.


@contextlib.contextmanager
def replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    original = getattr(owner, name, None)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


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
            changes = {key: value for key, value in os.environ.items() if before.get(key) != value}
            calls.append(Rehearsal(names, changes))

        def nothing(*args: Any, **options: Any) -> None:
            pass

        if not (self.get("run_tests") and self.get("main")):
            raise ValueError("it has no run_tests() to stand in for")
        parsed = self.parse(words)
        # It must neither download, nor install, nor write into the tree.
        stand_ins = {
            "parse_args": lambda: parsed,
            "run_tests": run_tests,
            "IS_CI": False,
            "check_pip_packages": nothing,
            "shell": nothing,
        }
        with contextlib.ExitStack() as stack:
            for name, value in stand_ins.items():
                stack.enter_context(replaced(self.module, name, value))
            stack.enter_context(replaced(os, "makedirs", nothing))
            stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
            try:
                self.module.main()
            except (Exception, SystemExit) as error:
                raise ValueError(f"its main() raised {error!r}") from None
            finally:
                os.environ.clear()
                os.environ.update(before)
        if not calls:
            raise ValueError("it would start no test")
        return Rehearsal({name for call in calls for name in call.suites}, calls[0].env)

    def options_read(self, *functions: str) -> Set[str]:
        """The options that these functions of run_test.py look at."""
        found = [each for name in functions for each in self._function(name)]
        sources = [inspect.getsource(each) for each in found if inspect.isfunction(each)]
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

    def call_handler(self, suite: str, flags: List[str]) -> Any:
        options = self.parse(flags)
        options.pytest = False
        # Handlers take a name until 2.0, and this record from then on.
        sharded = self.get("ShardedTest", None)
        try:
            test = sharded(suite, 1, 1, None) if sharded else suite
        except TypeError:
            test = suite
        return self.handler(suite)(test, self.folder, options)

    def launches(self, suite: str, on_launch: Callable[[Launch], None]) -> Any:
        """Calls a suite's handler, with `on_launch` in place of each start of its tests."""
        before = dict(os.environ)

        def run_test(*args: Any, launcher_cmd: Any = None, env: Any = None, **rest: Any) -> int:
            now = env or os.environ
            changes = {key: now[key] for key in now if before.get(key) != now[key]}
            isolates = "--subprocess" in (rest.get("extra_unittest_args") or ())
            on_launch(Launch(changes, bool(launcher_cmd), isolates))
            return 0

        with replaced(self.module, "run_test", run_test):
            return self.call_handler(suite, [])


def _build(tree: Tree, suite: str, answer: str) -> Any:
    def write(launch: Launch) -> None:
        # A handler that starts its tests twice fails here, so that none is left out in silence.
        with open(answer, "x") as file:
            json.dump(launch.env, file)

    real_shell = tree.module.shell

    def shell(command: List[str], cwd: Any = None, env: Any = None, **rest: Any) -> Any:
        # Some handlers start their test file themselves, and not through run_test().
        if os.path.basename(command[-1]).startswith("test_") and command[-1].endswith(".py"):
            return tree.module.run_test(env=env)
        return real_shell(command, cwd=cwd, env=env, **rest)

    with replaced(tree.module, "shell", shell):
        return tree.launches(suite, write)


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
