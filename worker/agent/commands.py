"""What the agent can be asked to do. Each command imports only what it needs."""

import os
import sys
from typing import Callable, List

from .serving.request import Request

ANSWER_FD = 3
# Before the imports of a template add to it, as those of setuptools do.
_INITIAL_PATH = list(sys.path)


def dispatch(words: List[str], forked: bool = False) -> None:
    command, request = words[0], Request(words[1:])
    if command == "template":
        from .preloading import template

        dispatch(template.serve(request), forked=True)
    elif command == "project":
        _serve_project(request)
    elif command == "run":
        from .loading import suite

        if forked and "torch" in sys.modules and _may_spawn(request.get("path")):
            from .preloading import spawning

            spawning.fork_children()
        suite.run(request, forked)
    elif command == "discover":
        from .discovery import discover

        stdout = os.dup(1)
        os.dup2(2, 1)  # A conftest.py may print.
        _answer(stdout, lambda: discover.discover(request))
    else:
        from . import probe

        _answer(ANSWER_FD, lambda: probe.probe(request, _INITIAL_PATH))


def _may_spawn(path: str) -> bool:
    """Other suites are spared the fork of a spawner, which takes a twentieth of a second."""
    from .pytorch import source

    text = source.read(path)
    return any(word in text for word in (b"multiprocessing", b"distributed", b"spawn"))


def _serve_project(request: Request) -> None:
    """The worker starts this before there is a plan, so the project may not be pytest's at all."""
    import signal

    from .discovery import project

    signal.alarm(int(request.get("seconds")))  # Suites wait for this, so a hang must end it.
    is_for_pytest = request.get("module") or project.is_for_pytest(request.get("root"))
    if is_for_pytest and hasattr(sys, "addaudithook"):  # Python 3.8 brought what the Guard needs.
        from .preloading import configured

        configured.serve(request)


def _answer(fd: int, ask: Callable[[], object]) -> None:
    import json

    os.set_inheritable(fd, False)
    text = json.dumps(ask(), ensure_ascii=False)
    with open(fd, "w", encoding="utf-8", errors="replace") as file:
        file.write(text)
    # Somebody is waiting, and unloading the libraries that were looked at takes a while.
    os._exit(0)
