"""Has `meson test` prepare its tests, and writes them to descriptor 3 as suites of a plan.

`meson runpython` runs this in the build folder, with the options for `meson test`. Meson's own
introspection would not do: it lacks expected failures, set-ups and wrappers.
"""

import importlib
import json
import os
import sys
from collections import Counter
from typing import Any, Dict, List

FOREVER_SECONDS = 3650 * 24 * 3600


def name_all(runners: List[Any]) -> List[str]:
    """A test has its own name or, if others have that too, its suite's before it."""
    uses = Counter(runner.test.name for runner in runners)
    seen: Dict[str, int] = Counter()
    names = []
    for test in (runner.test for runner in runners):
        name = test.name if uses[test.name] == 1 else test.suite[0] + "/" + test.name
        seen[name] += 1
        names.append(name if seen[name] == 1 else "{} ({})".format(name, seen[name]))
    return names


def describe(runner: Any, name: str) -> Dict[str, Any]:
    test, env = runner.test, runner.runobj.env
    words = runner.cmd + test.cmd_args + runner.options.test_args if runner.cmd else []
    facts = [("argv", word) for word in words]
    facts.append(("protocol", str(test.protocol)))
    facts.append(("status", str(getattr(test, "expected_exitcode", None) or 0)))
    if getattr(test, "expected_fail", None) or getattr(test, "should_fail", None):
        facts.append(("should_fail", "yes"))
    return {
        "name": name,
        "adapter": "meson",
        "one_test": True,
        "cwd": test.workdir or os.getcwd(),
        "env": [key + "=" + value for key, value in env.items() if os.environ.get(key) != value]
        + [key for key in os.environ if key not in env],
        "timeout_ms": max(1, int(1000 * (runner.timeout or FOREVER_SECONDS))),
        "properties": [{"key": key, "value": value} for key, value in facts],
        "needs": {} if test.is_parallel else {"alone_on_node": True, "run_locks": ["meson"]},
    }


def keep_order(suites: List[Dict[str, Any]]) -> None:
    """Meson starts tests in order. One that is not parallel waits for all before it, and holds up
    all after it."""
    barrier: List[str] = []
    since: List[str] = []
    for index, suite in enumerate(suites):
        suite["size_hint"] = len(suites) - index
        if suite["needs"]:
            suite["after"] = barrier + since
            barrier, since = [suite["name"]], []
        else:
            suite["after"] = barrier
            since.append(suite["name"])


def write_plan(_harness: Any, runners: List[Any]) -> None:
    suites = list(map(describe, runners, name_all(runners)))
    keep_order(suites)
    with open(3, "w", encoding="utf-8") as out:
        json.dump({"suites": suites}, out)
    sys.stdout.flush()
    os._exit(0)


mtest: Any = importlib.import_module("mesonbuild.mtest")
mtest.TestHarness.run_tests = write_plan
sys.exit(mtest.run_with_args(sys.argv[1:]))
