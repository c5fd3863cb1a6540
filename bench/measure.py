"""Timing a command, checking its results, and printing a ratio."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Dict, List, NamedTuple, Optional, Sequence, Tuple

ROOT = Path(__file__).resolve().parents[1]
TESTFAN = os.environ.get("TESTFAN", str(ROOT / "build" / "testfan"))

LOOPBACK = (ROOT / "scripts" / "loopback-mpi.env").read_text().splitlines()
MPI_ENV = {
    **dict(line.split("=", 1) for line in LOOPBACK if not line.startswith("#")),
    # Otherwise Open MPI 4's mpirun sleeps for 2 s after a failed run has given its verdict.
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}

Outcomes = Dict[Tuple[str, str], str]


class Timed(NamedTuple):
    seconds: float
    output: str


def timed(command: Sequence[Any], cwd: Optional[Path] = None, **env: str) -> Timed:
    began = time.monotonic()
    done = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env={**os.environ, **MPI_ENV, **env},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    return Timed(time.monotonic() - began, done.stdout.decode(errors="replace"))


def machine_cpu_seconds() -> float:
    """Of all processes since the boot. getrusage would miss the forks of a template."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")


def rank_0_peak(ranks: int, command: Sequence[Any], scratch: Path) -> Tuple[float, float]:
    """Seconds, and rank 0's own peak in MB: getrusage would give that of its largest child."""
    note = scratch / "rank0.pid"
    noting = '[ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" != 0 ] || echo $$ >"$0"; exec "$@"'
    began, peak_kb = time.monotonic(), 0
    job = subprocess.Popen(
        [str(word) for word in ["mpirun", "-np", ranks, "sh", "-c", noting, note, *command]],
        env={**os.environ, **MPI_ENV},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    while job.poll() is None:
        time.sleep(0.02)
        try:
            status = Path("/proc", note.read_text().strip(), "status").read_text()
            peak_kb = int(status.split("VmHWM:")[1].split()[0])
        except (OSError, IndexError):
            pass  # It has not begun, or has just ended.
    note.unlink()
    return time.monotonic() - began, peak_kb / 1024


def outcomes(run: Path) -> Outcomes:
    suites: List[Dict[str, Any]] = json.loads((run / "results.json").read_text())["suites"]
    return {(s["name"], test["name"]): test["outcome"] for s in suites for test in s["tests"]}


def require(what: str, found: object, expected: object) -> None:
    """A time counts only if the results were right."""
    if found != expected:
        sys.exit(f"{what}: wrong results: {str(found)[:200]}, not {str(expected)[:200]}")


def show(what: str, value: float, unit: str = "s") -> None:
    print(f"  {what:<58} {value:9.2f} {unit}", flush=True)


def judge(what: str, value: float, target: float, unit: str = "x") -> None:
    verdict = "holds" if value <= target else "MISSED"
    print(f"  {what:<58} {value:9.3f} {unit:<2}  target {target:g}: {verdict}", flush=True)
