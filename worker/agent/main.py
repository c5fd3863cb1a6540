"""The script that testfan starts: main.py COMMAND KEY=VALUE..."""

import os
import sys

PACKAGE = "testfan_agent"


def start() -> None:
    """Imports this folder as a package that is not on the path, so no suite can meet its names."""
    folder = os.path.dirname(os.path.abspath(__file__))
    if sys.path and os.path.realpath(sys.path[0]) == os.path.realpath(folder):
        del sys.path[0]
    package = type(sys)(PACKAGE)
    package.__path__ = [folder]
    sys.modules[PACKAGE] = package
    # A suite takes the place of __main__, and this module must outlive that.
    sys.modules[PACKAGE + ".main"] = sys.modules["__main__"]
    __import__(PACKAGE + ".commands").commands.dispatch(sys.argv[1:])


if __name__ == "__main__":
    start()
