"""What the pytest plugin is to collect. It stands apart so that naming it imports no pytest."""

from types import CodeType, ModuleType
from typing import Any, Callable, List, NamedTuple, Optional

Compiler = Callable[[bytes, str], CodeType]
# Takes a loaded module, and the cases that unittest was about to run, if it was.
Found = Callable[[ModuleType, Optional[List[Any]]], None]
# Loads the file in pytest's place, with a compiler that rewrites its assertions.
Load = Callable[[Found, Compiler], None]


class Job(NamedTuple):
    path: str
    module_name: str
    # The argument that makes pytest collect the file.
    target: str
    scratch: str
    run_id: str
    # Whether what unittest would run counts, as it does unless the user asked for pytest.
    heeds_unittest: bool
    # Whether the file starts unittest itself, and nothing in it or around it is meant for pytest.
    is_for_unittest: bool
    # pytest takes any file that it is given for a test module, even one that only has examples.
    only_doctests: bool
    load: Optional[Load]
