"""Serves the tests of a script that runs them only in the ranks that it spawns.

PyTorch's NCCL suites do so from 2.5 to 2.7. Each rank stops where it would start its runner, and
then runs the tests that the parent names, so they are timed, chosen and retried like any others.
"""

import importlib
import multiprocessing.connection
import os
import signal
from typing import Any, Callable, List, Optional, Tuple

from ..serving.result import PASSED, Result
from ..serving.session import Session, Tests

_RANK_SCRIPT = os.path.join(os.path.dirname(__file__), "rank.py")


class _Entry:
    """Is unpickled as the `enter` of rank.py, for a rank cannot import the agent by name."""

    def __reduce__(self) -> Any:
        code = "__import__('runpy').run_path(script)['enter']"
        return eval, (code, {"script": _RANK_SCRIPT})


class _RankTests(Tests):
    def __init__(self, names: List[str], pipes: List[Any], processes: List[Any]) -> None:
        super().__init__(names, [None] * len(names))
        self._pipes = pipes
        self._processes = processes

    def run(self, index: int, following: int) -> Result:
        return self._ask(index)

    def jump(self, index: Optional[int]) -> Result:
        return self._ask(None) if index is None and not self.spent else PASSED

    def _ask(self, index: Optional[int]) -> Result:
        """The first failure decides, since the other ranks may wait for that one for ever."""
        results = []
        waiting = {pipe: rank for rank, pipe in enumerate(self._pipes)}
        for pipe in waiting:
            try:
                pipe.send(index)
            except OSError:
                pass  # Reading shows that the rank has ended.
        while waiting:
            pipe = multiprocessing.connection.wait(list(waiting))[0]
            results.append(self._receive(waiting.pop(pipe)))
            if results[-1].fails:
                self.spent = True
                return results[-1]
        return next((result for result in results if result.outcome != "skipped"), results[0])

    def _receive(self, rank: int) -> Result:
        try:
            outcome, message, trace = self._pipes[rank].recv()
        except (EOFError, OSError):
            self._processes[rank].join()
            code = self._processes[rank].exitcode
            ending = f"exited with status {code}" if code >= 0 else f"died of signal {-code}"
            return Result("error", f"a spawned rank {ending}", f"Rank {rank} {ending}.\n")
        return Result(outcome, message, trace and f"On rank {rank}:\n{trace}", outcome == "xpassed")


def _listed_names(pipes: List[Any]) -> Optional[List[str]]:
    """None if a rank ends without coming to a runner."""
    lists = []
    waiting = list(pipes)
    while waiting:
        pipe: Any = multiprocessing.connection.wait(waiting)[0]
        waiting.remove(pipe)
        try:
            lists.append(pipe.recv())
        except (EOFError, OSError):
            return None
    if any(names != lists[0] for names in lists):
        raise RuntimeError("the ranks that the script spawned have different tests")
    return list(lists[0])


def catch_spawn(session: Session) -> None:
    """From now on, tests that torch.multiprocessing.spawn starts are served to the session."""
    module: Any = importlib.import_module("torch.multiprocessing")
    original = module.spawn

    def spawn(
        fn: Callable[..., Any],
        args: Tuple[Any, ...] = (),
        nprocs: int = 1,
        join: bool = True,
        **options: Any,
    ) -> Any:
        if session.served or not join:
            return original(fn, args, nprocs, join, **options)
        ours, theirs = zip(*(multiprocessing.Pipe() for _ in range(nprocs)))
        ranks = original(_Entry(), (theirs, fn, *args), nprocs, False, **options)
        for pipe in theirs:
            pipe.close()
        try:
            names = _listed_names(list(ours))
            if names is not None:
                tests = _RankTests(names, list(ours), ranks.processes)
                session.serve(tests)
                if tests.spent:
                    return None
            for pipe in ours:
                pipe.close()
            while not ranks.join():
                pass
        finally:
            for process in ranks.processes:
                if process.is_alive():
                    os.kill(process.pid, signal.SIGKILL)
        return None

    module.spawn = spawn
