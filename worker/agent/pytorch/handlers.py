"""Does in a suite's own process what run_test.py's handler would do for it."""

import functools
import json
import os
import shlex
import subprocess
import sys
import tempfile
import traceback
from typing import Any, Callable, Dict, List, Optional, Tuple

from . import hooks, junit
from . import tree as pytorch_tree
from .junit import Result

Properties = Dict[str, str]
Tests = List[Tuple[str, Callable[[], Result]]]

_TAIL_LINES = 60
_PASSED = ("passed", "", "")


def enter(properties: Properties, path: str, reader: junit.Reader) -> Optional[Tests]:
    """Returns the suite's tests, or None if `path` is now to be loaded as usual."""
    handler = properties["handler"]
    if handler == "doctests":
        return _doctests(properties, path)
    if handler == "run_test":
        return _delegate(properties, path, reader)
    if handler == "distributed":
        _distributed(properties)
    elif handler == "build":
        _build(properties)
    elif handler == "own-extension-cache":
        # Other suites empty the common one, or compile other code under the same name.
        os.environ.setdefault("TORCH_EXTENSIONS_DIR", _new_folder())
    else:
        raise ValueError(f"the plan names a handler that this testfan lacks: {handler}")
    return None


def command(properties: Properties, path: str) -> str:
    """A shell command that repeats what `enter` does."""
    words = [properties.get("run_test", path)]
    if "words" in properties:
        words += json.loads(properties["words"])
    return " ".join(map(shlex.quote, [sys.executable, *words]))


def _new_folder() -> str:
    # It lies in the slot's temporary folder, which the worker removes.
    return tempfile.mkdtemp()


def _distributed(properties: Properties) -> None:
    folder = _new_folder()
    for name in ("barrier", "test_dir"):
        os.mkdir(os.path.join(folder, name))
    planned = os.environ["TEMP_DIR"]
    for key in properties["in_temp_dir"].split():
        os.environ[key] = os.environ[key].replace(planned, folder, 1)

    # A test skips if its world is larger than its GPUs, and is not written for a world of one.
    gpus = hooks.gpus_given()
    if gpus and "WORLD_SIZE" in os.environ:
        os.environ["WORLD_SIZE"] = str(min(int(os.environ["WORLD_SIZE"]), max(gpus, 2)))


def _run(arguments: List[str]) -> Tuple[int, str]:
    """Runs Python, and passes its output on. Returns its status and its last lines."""
    tail: List[str] = []
    command = [sys.executable] + arguments
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        for line in process.stdout or ():
            os.write(2, line)
            tail = tail[1 - _TAIL_LINES :] + [line.decode(errors="replace")]
    return process.returncode, "".join(tail)


def _build(properties: Properties) -> None:
    """Lets the tree's handler build, and takes over the variables that it gives its tests."""
    answer = os.path.join(_new_folder(), "variables.json")
    script, suite = properties["run_test"], properties["suite"]
    status, tail = _run([pytorch_tree.__file__, "build", script, suite, answer])
    if status != 0 or not os.path.exists(answer):
        raise RuntimeError(f"run_test.py did not build the extensions for {suite}\n{tail}")
    with open(answer) as file:
        variables = json.load(file)
    for key, value in variables.items():
        os.environ.pop(key, None)
        if value is not None:
            os.environ[key] = value
    added = (variables.get("PYTHONPATH") or "").split(os.pathsep)
    sys.path[:0] = [os.path.abspath(entry) for entry in added if entry and entry not in sys.path]


def _delegate(properties: Properties, script: str, reader: junit.Reader) -> Tests:
    """Runs `run_test.py -i SUITE`. Its status is the verdict, and its XML has the details."""
    suite, words = properties["suite"], json.loads(properties["words"])
    folder = _new_folder()
    if properties["xml"] == "yes":
        # The reader knows PyTorch's reports by the name of this folder.
        words += ["--", f"--save-xml={folder}/python-unittest"]
    elif properties["xml"] == "pytest":
        words += ["--", f"--junitxml={folder}/results.xml"]
    backend = properties.get("backend")
    program = [pytorch_tree.__file__, "backend", script, backend] if backend else [script]

    reports = os.path.join(os.path.dirname(script), "test-reports")
    earlier = junit.find(reports)
    status, tail = _run(program + words)
    files = junit.find(folder)
    files.update(junit.of_suite(junit.find(reports) - earlier, suite))
    results = junit.read(files, reader)

    failures = [name for name, result in results.items() if result[0] in ("failed", "error")]
    if status == 0:
        for name in failures:
            results[name] = ("xfailed", f"run_test.py accepts this: {results[name][1]}", "")
        if not results:
            results["run_test.py"] = ("skipped", "it has no tests", "") if files else _PASSED
    elif not failures or status < 0 or "Received signal" in tail:
        ending = f"exited with status {status}" if status > 0 else f"died of signal {-status}"
        results["run_test.py"] = ("failed", f"run_test.py -i {suite} {ending}", tail)
    return [(name, functools.partial(results.__getitem__, name)) for name in results]


def _doctests(properties: Properties, script: str) -> Tests:
    """Lets the tree's handler configure xdoctest, and takes the examples that it would run."""
    tree = pytorch_tree.Tree(script)
    import xdoctest.runner

    examples: List[Any] = []

    def take(enabled: List[Any], *args: Any, **options: Any) -> Dict[str, Any]:
        examples.extend(enabled)
        return {}

    with pytorch_tree.replaced(xdoctest.runner, "_run_examples", take):
        suite = properties["suite"]
        tree.call(tree.handler(suite), suite, tree.parse(json.loads(properties["flags"])))
    return [
        (f"{example.modname}::{example.unique_callname}", functools.partial(_doctest, example))
        for example in examples
    ]


def _doctest(example: Any) -> Result:
    summary = example.run(verbose=1, on_error="return")
    if summary["skipped"]:
        return "skipped", "the example says so", ""
    if summary["passed"]:
        return _PASSED
    message = "".join(traceback.format_exception_only(*example.exc_info[:2])).strip()
    return "failed", message, "\n".join(example.repr_failure())
