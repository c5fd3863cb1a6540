"""The needs that run_test.py does not record, read from a suite's source.

run_test.py shows every suite all the GPUs and runs few at a time, so it has no reason to know
them. A whole tree is 30 MB, so a plain search comes before each regular expression.
"""

import glob
import os
import re
from typing import Dict, Iterator, List, Match, Pattern, Set

_PORT = re.compile(rb"""(?:MASTER_PORT["']\] *=|\bport *=) *(?:str\()?["']?(\d{4,5})\b""")
_DEFINITION = re.compile(rb"^(?:def|class) (\w+)", re.M)
_TEST_IMPORT = re.compile(rb"from ([\w.]*test_\w+) import")
_RANKS_IMPORT = re.compile(rb"from torch\.testing\._internal\.common_(?:distributed|fsdp) import")
_GPU_COUNT = re.compile(rb"MULTIGPU|device_count\(\) *(?:>=? *[12]|< *2)")
_SKIP = re.compile(rb"[^\n]*(?:\n[^\n]*)?[sS]kip")


def read(path: str) -> bytes:
    """Empty if it cannot be read, which loading the suite then reports."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def _line_before(source: bytes, match: Match[bytes]) -> bytes:
    return source[source.rfind(b"\n", 0, match.start()) + 1 : match.start()].lstrip()


def _find(source: bytes, pattern: Pattern[bytes], *clues: bytes) -> Iterator[Match[bytes]]:
    if any(clue in source for clue in clues):
        for match in pattern.finditer(source):
            if not _line_before(source, match).startswith(b"#"):
                yield match


def helper_ports(folder: str) -> Dict[bytes, bytes]:
    """The classes and functions of PyTorch's test library that use a fixed port."""
    ports = {}
    for path in glob.glob(os.path.join(glob.escape(folder), "common_*.py")):
        source = read(path)
        for match in _find(source, _PORT, b"MASTER_PORT"):
            for name in _DEFINITION.findall(source, 0, match.start())[-1:]:
                ports[name] = match.group(1)
    return ports


def fixed_ports(source: bytes, helpers: Dict[bytes, bytes]) -> List[str]:
    ports: Set[bytes] = {match.group(1) for match in _find(source, _PORT, b"MASTER_PORT")}
    ports.update(port for name, port in helpers.items() if name in source)
    return sorted(port.decode() for port in ports)


def imported_files(source: bytes) -> Set[str]:
    """The test files that it takes tests from, named like suites."""
    return {module.decode().replace(".", "/") for module in _TEST_IMPORT.findall(source)}


def starts_ranks(source: bytes) -> bool:
    """Whether it has multi-process tests. Under SANDCASTLE those pass when they lack GPUs."""
    return any(_find(source, _RANKS_IMPORT, b"common_distributed", b"common_fsdp"))


def spawns_from_main(source: bytes) -> bool:
    """Whether its __main__ block spawns ranks, which may be what runs its tests."""
    _, found, block = source.rpartition(b"\nif __name__ ==")
    return bool(found) and b"spawn(" in block


def does_less_on_one_gpu(source: bytes) -> bool:
    """Whether it leaves out checks or whole tests for want of a second GPU, without a skip."""
    return any(
        _line_before(source, match).startswith((b"if ", b"elif "))
        and not _SKIP.match(source, match.end())
        for match in _find(source, _GPU_COUNT, b"MULTIGPU", b"device_count()")
    )


def builds_in_tree(source: bytes) -> bool:
    return b"install_cpp_extension" in source


def wipes_extension_cache(source: bytes) -> bool:
    """Whether it empties the folder, in the user's home, where extensions are compiled."""
    return b"remove_cpp_extensions_build_root" in source or b"get_default_build_root" in source


def compiles_extensions(source: bytes) -> bool:
    return b"cpp_extension" in source and (b"load_inline" in source or b"extension.load(" in source)
