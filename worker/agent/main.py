"""The script that testfan starts: main.py COMMAND KEY=VALUE..."""

import os
import sys
from importlib.machinery import FileFinder, SourceFileLoader
from types import CodeType

PACKAGE = "testfan_agent"


class CachingLoader(SourceFileLoader):
    """PYTHONDONTWRITEBYTECODE is meant for the user's folders. In ours, it would have each fresh
    process compile the agent, which takes longer than starting Python."""

    def get_code(self, fullname: str) -> "CodeType | None":
        chosen, sys.dont_write_bytecode = sys.dont_write_bytecode, False
        try:
            return super().get_code(fullname)
        finally:
            sys.dont_write_bytecode = chosen


def start() -> None:
    """Imports this folder as a package that is not on the path, so no suite can meet its names."""
    folder = os.path.dirname(os.path.abspath(__file__))
    if sys.path and os.path.realpath(sys.path[0]) == os.path.realpath(folder):
        del sys.path[0]
    for path, _, _ in os.walk(folder):
        sys.path_importer_cache[path] = FileFinder(path, (CachingLoader, [".py"]))
    package = type(sys)(PACKAGE)
    package.__path__ = [folder]
    sys.modules[PACKAGE] = package
    # A suite takes the place of __main__, and this module must outlive that.
    sys.modules[PACKAGE + ".main"] = sys.modules["__main__"]
    __import__(PACKAGE + ".commands").commands.dispatch(sys.argv[1:])


if __name__ == "__main__":
    start()
