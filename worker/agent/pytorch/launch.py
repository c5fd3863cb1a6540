"""A command that run_test.py would start, and what of it a suite needs under testfan."""

import argparse
import functools
import re
import sys
from typing import Any, List, NamedTuple, Optional, Tuple

from .tree import Launch, replaced

# These tell pytest how to shard, retry, resume and report, all of which testfan does itself.
_OWN_WORK = re.compile(
    r"-v+|-r\w+|-x|--(?:shard-id|num-shards|sc|reruns|durations|tb|color)=.*|--print-items"
    r"|--(?:subprocess|use-pytest|showlocals|locals)"
)
_PYTEST_WORDS = ["-p", "no:xdist", "--use-pytest"]


class Start(NamedTuple):
    """How to start a test file."""

    python_flags: List[str]
    args: List[str]
    uses_pytest: bool  # The file would run its tests under pytest.
    isolates: bool  # It would give each test a process.


def start_of(launch: Launch, file: str) -> Optional[Start]:
    """None if the command is anything but this interpreter running `file`."""
    command = launch.command
    if command[0] != sys.executable or file not in command:
        return None
    flags, words = command[1 : command.index(file)], command[command.index(file) + 1 :]
    if not all(re.fullmatch(r"-[^mc\s]\S*", flag) for flag in flags):
        return None
    uses_pytest = "--use-pytest" in words
    text = "\0".join(word for word in words if not _OWN_WORK.fullmatch(word))
    kept = filter(None, text.replace("-p\0no:xdist", "").split("\0"))
    args, for_runner = _split(tuple(kept))
    if for_runner and uses_pytest:  # unittest cannot stand in for pytest with these.
        for_runner = for_runner + _PYTEST_WORDS
    return Start(flags, args + for_runner, uses_pytest, "--subprocess" in words)


@functools.lru_cache(maxsize=None)
def _split(words: Tuple[str, ...]) -> Tuple[List[str], List[str]]:
    """The options that PyTorch's test library takes, and the words that it leaves to the runner.

    A value is joined to its option, which would otherwise take the name of a test that follows.
    """
    parser = _library_parser() if words else None
    if not parser:
        return [], list(words)
    given, others = parser.parse_known_args(words)
    taken = []
    for action in parser._actions:
        value = getattr(given, action.dest, action.default)
        if value != action.default:
            option = action.option_strings[0]
            taken.append(option if action.nargs == 0 else f"{option}={value}")
    return taken, others


def _library_parser() -> Optional[argparse.ArgumentParser]:
    library = sys.modules.get("torch.testing._internal.common_utils")
    if not hasattr(library, "parse_cmd_line_args"):
        return getattr(library, "parser", None)

    # Later releases make it within that function, which is stopped before it changes anything.
    class Made(Exception):
        pass

    def stop(parser: argparse.ArgumentParser, *args: Any) -> Any:
        raise Made(parser)

    try:
        with replaced(argparse.ArgumentParser, "parse_known_args", stop):
            library.parse_cmd_line_args()  # type: ignore[union-attr]
    except Made as made:
        return made.args[0]  # type: ignore[no-any-return]
    return None
