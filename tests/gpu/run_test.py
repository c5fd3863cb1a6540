"""Runs the suites beside it as PyTorch's runner would, so that testfan takes them for a tree of
PyTorch's tests. bench/gpu copies them into one small tree for each of its steps."""

import pathlib
import subprocess
import sys

FOLDER = pathlib.Path(__file__).resolve().parent
TESTS = sorted(file.stem for file in FOLDER.glob("test_*.py"))
CUSTOM_HANDLERS = {}


def shell(command, cwd=None, env=None):
    return subprocess.call(command, cwd=cwd, env=env)


def run_test(suite, folder, options):
    return shell([sys.executable, "-bb", f"{suite}.py"], folder)


if __name__ == "__main__":
    sys.exit(any([run_test(suite, FOLDER, None) for suite in TESTS]))
