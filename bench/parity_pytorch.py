"""Runs a sample of PyTorch's suites under testfan and under run_test.py, for bench/parity.

The results' folder has a folder for each part, which is a few suites in one copy of the tree:

    run/, testfan.log             testfan's run, which draws the sample
    sample.json                   that sample, for parity_plugin.py
    reference.jsonl, run_test.log what the plugin saw, and what run_test.py printed
    done                          the suites' names, once both runners have ended

A part without `done` counts for nothing, and a later part replaces an earlier one's suites.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Dict, Iterator, List, NamedTuple, Set

SUITES_IN_PART = 16  # Each part costs both runners' start, which is about 15 s.
TIMEOUT_S = 150
FAILURES = {"failed", "xpassed", "crashed"}


class Side(NamedTuple):
    """What one runner did with one suite."""

    outcomes: Dict[str, str]
    collected: int


class Pair(NamedTuple):
    reference: Side
    testfan: Side


def without_variant(suite: str) -> str:
    return re.sub(r"^dist-\w+-init-\w+/", "", suite)


def finished_parts(folder: Path) -> List[Path]:
    return sorted(done.parent for done in folder.glob("*/done"))


def run(testfan: str, folder: Path, suites: List[str], size: int, retries: bool) -> None:
    """Runs the suites that the folder lacks, or all of them if `retries` is set."""
    done: Set[str] = set()
    if not retries:
        done.update(*((part / "done").read_text().split() for part in finished_parts(folder)))
    left = [suite for suite in dict.fromkeys(map(without_variant, suites)) if suite not in done]
    for start in range(0, len(left), SUITES_IN_PART):
        part = folder.resolve() / f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.getpid()}"
        part.mkdir(parents=True)
        run_part(testfan, part, left[start : start + SUITES_IN_PART], size, retries)


def run_part(testfan: str, part: Path, suites: List[str], size: int, retries: bool) -> None:
    python, tests = os.environ["TORCH_PYTHON"], Path(os.environ["TORCH_TESTS"])
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(shutil.copytree(tests.parent, Path(scratch).resolve() / "src")) / tests.name

        command = [testfan, "run", "--python", python, "-o", str(part / "run"), "-j1"]
        command += [
            "--timeout",
            f"{TIMEOUT_S}s",
            "--sample",
            str(size),
            *([] if retries else ["--retries", "0"]),
        ]
        with (part / "testfan.log").open("w") as log:
            subprocess.run([*command, "-i", *suites], cwd=tree, stdout=log, stderr=log)
        sample = {suite: list(side.outcomes) for suite, side in read_testfan(part).items()}
        request = {"tree": str(tree), "retries": retries, "timeout_s": TIMEOUT_S, "tests": sample}
        (part / "sample.json").write_text(json.dumps(request))

        path = [str(Path(__file__).resolve().parent), *filter(None, [os.getenv("PYTHONPATH")])]
        env = dict(
            os.environ,
            PARITY_PART=str(part),
            PYTEST_PLUGINS="parity_plugin",
            PYTHONPATH=os.pathsep.join(path),
            # Otherwise run_test.py loads each suite twice, for its serial tests and for the rest.
            PYTORCH_TEST_RUN_EVERYTHING_IN_SERIAL="1",
        )
        # As a script, run_test.py would be imported again by each process of its idle pool.
        program = "import parity_plugin, run_test; parity_plugin.watch_doctests(); run_test.main()"
        with (part / "run_test.log").open("w") as log:
            command = [python, "-c", program, "--keep-going", "-i", *suites]
            subprocess.run(command, cwd=tree, env=env, stdout=log, stderr=log)
    (part / "done").write_text("".join(f"{suite}\n" for suite in suites))


def read_testfan(part: Path) -> Dict[str, Side]:
    report = json.loads((part / "run" / "results.json").read_text())
    lines = [line for f in report["findings"] if f["kind"] == "sample" for line in f["items"]]
    sizes = {line.rpartition(": ")[0]: int(line.split()[-1].replace(",", "")) for line in lines}
    sides = {}
    for suite in report["suites"]:
        outcomes = {test["name"]: test["outcome"] for test in suite["tests"]}
        if outcomes.get("(module)") == "skipped":  # run_test.py has no name for such a skip.
            del outcomes["(module)"]
        if "run_test.py" in outcomes:  # testfan left the suite to it, and this is its status.
            outcomes["(exit)"] = outcomes.pop("run_test.py")
        tests = sum(not name.startswith("(") for name in outcomes)
        sides[suite["name"]] = Side(outcomes, sizes.get(suite["name"], tests))
    return sides


def notes(part: Path) -> Iterator[Dict[str, Any]]:
    file = part / "reference.jsonl"
    return map(json.loads, file.read_text().splitlines() if file.exists() else [])


def read_reference(part: Path, suites: List[str]) -> Dict[str, Side]:
    outcomes: Dict[str, Dict[str, str]] = {suite: {} for suite in suites}
    collected: Dict[str, int] = {}
    for note in notes(part):
        if "collected" in note:  # Later processes of the suite may collect a single test.
            collected.setdefault(note["suite"], len(note["collected"]))
        else:
            outcomes[note["suite"]][note["test"]] = note["outcome"]

    log = (part / "run_test.log").read_text(errors="replace")
    for suite, tests in outcomes.items():
        name = without_variant(suite)
        seen = {o for s in suites if without_variant(s) == name for o in outcomes[s].values()}
        if f"Running {name} 1/1 ..." not in log:
            tests["(suite)"] = "not_run"
        elif f"\n{name} 1/1 failed!" in log and not seen & FAILURES:
            tests["(exit)" if suite in collected else "(load)"] = "failed"
    return {suite: Side(tests, collected.get(suite, 0)) for suite, tests in outcomes.items()}


def read(folder: Path) -> Dict[str, Pair]:
    pairs = {}
    for part in finished_parts(folder):
        ours = read_testfan(part)
        planned = set(map(without_variant, ours))
        for suite in (part / "done").read_text().split():
            if suite not in planned:
                ours[suite] = Side({"(suite)": "unplanned"}, 0)
        for suite, theirs in read_reference(part, list(ours)).items():
            pairs[suite] = Pair(theirs, ours[suite])
    return pairs
