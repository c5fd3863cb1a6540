# What all end-to-end tests share. TESTFAN is the program under test.
# shellcheck shell=bash
bats_require_minimum_version 1.5.0

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
export TOOLS=$ROOT/tests/tools FIXTURES=$ROOT/tests/fixtures
: "${TESTFAN:=$ROOT/build/testfan}"
# A Python that has pytest.
: "${TEST_PYTHON:=/usr/bin/python3}"
PATH=$(dirname "$TESTFAN"):$(dirname "$TEST_PYTHON"):$PATH
export PYTHONDONTWRITEBYTECODE=1

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

# need COMMAND...: skips the test if one is not installed.
need() {
    local tool
    for tool; do
        command -v "$tool" >/dev/null || skip "$tool is not installed"
    done
}

# write FILE: saves standard input, making the folder.
write() {
    mkdir -p "$(dirname "$1")"
    cat >"$1"
}

# wait_for SECONDS COMMAND...
wait_for() {
    local deadline=$((SECONDS + $1))
    shift
    until "$@"; do
        ((SECONDS < deadline)) || { echo "still not true: $*" >&2 && return 1; }
        sleep 0.05
    done
}

# same EXPECTED ACTUAL. Nothing is what two commands that fail agree on, so EXPECTED is not empty.
same() {
    [[ $1 ]] || { echo "nothing is expected; if that is meant, use silent" >&2 && return 1; }
    diff -u <(echo "$1") <(echo "$2")
}

# silent COMMAND...: it succeeds, as does each part of its pipes, and prints nothing.
silent() {
    local said
    said=$(set -o pipefail && "$@" 2>&1) || said+=" (status $?)"
    [[ -z $said ]] || { echo "$1 is not silent: $said" >&2 && return 1; }
}

# contains TEXT PART
contains() {
    [[ $2 && $1 == *"$2"* ]] || { printf 'no "%s" in:\n%s\n' "$2" "$1" >&2 && return 1; }
}

# json RUN FILTER: a part of the run's JSON report.
json() {
    testfan report "$1" --format json | jq -r "$2"
}

# outcomes RUN: a sorted line for each test, with its suite, name and outcome between tabs.
outcomes() {
    # shellcheck disable=SC2016
    json "$1" '.suites[] | .name as $suite | .tests[] | [$suite, .name, .outcome] | @tsv' | LC_ALL=C sort
}

# gone PID: whether the process has ended.
gone() {
    [[ $1 =~ ^[0-9]+$ ]] && ! grep -qs '^State:\s*[^XZ[:space:]]' "/proc/$1/status"
}

# mpi RANKS COMMAND...: mpirun on this machine alone, whichever MPI it is from.
mpi() {
    local loopback
    mapfile -t loopback < <(grep -v '^#' "$ROOT/scripts/loopback-mpi.env")
    env "${loopback[@]}" timeout 120 mpirun -np "$@" </dev/null
}

# inventory DIR [OPTION...]: a tree of tests whose right outcomes are known.
inventory() {
    "$TEST_PYTHON" "$TOOLS/make-inventory" "$@" >/dev/null
}

# true_to DIR RUN: whether the run has each test of the inventory, with the right outcome.
true_to() {
    same "$(cut -f1-3 "$1/truth.tsv" | LC_ALL=C sort)" "$(outcomes "$2")"
}

# has_passed RUN COUNT: whether at least so many tests have passed by now.
has_passed() {
    (($(json "$1" .totals.passed 2>/dev/null) + 0 >= $2))
} 2>/dev/null
