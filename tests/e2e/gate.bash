# A tree of 45 tests, of which one in each of six suites waits until the file "open" exists. So a
# test can act on a run at a known point, however slow the machine.
# shellcheck shell=bash

gated_tree() {
    local n
    mkdir waiting
    for n in 1 2 3 4 5 6; do
        write "t/test_gate$n.py" <<PYTHON
import os, time, unittest

def note(name, text):
    with open(os.path.join("$PWD", name), "a") as file:
        file.write(text + "\n")

class Test(unittest.TestCase):
    def setUp(self):
        note("began", "$n " + self.id())

    def test_c_waits(self):
        note("waiting/%d" % os.getpid(), os.environ["TESTFAN_NODE"])
        while not os.path.exists("$PWD/open"):
            time.sleep(0.02)

for name in ["a", "b"] + ["d%d" % i for i in range($n + 1)]:
    setattr(Test, "test_" + name, lambda self: None)
PYTHON
    done
}

# are_waiting COUNT
are_waiting() {
    (($(find waiting -type f | wc -l) >= $1))
}

# none_is_left: whether the processes that waited are all gone.
none_is_left() {
    local file
    for file in waiting/*; do
        gone "${file##*/}" || return
    done
}

# is_whole RUN [ATTEMPTS]: whether every test passed, none was blamed on the way, and none ran more
# than once or ATTEMPTS times.
is_whole() {
    same "passed 45 45 0 true" "$(json "$1" "[.verdict, .totals.tests, .totals.passed, .totals.flaky,
        ([.suites[].tests[].attempts] | max <= ${2:-1})] | join(\" \")")"
}

# launch COMMAND...: starts it in the background, as $job, with its output in the file "log".
launch() {
    "$@" >log 2>&1 3>&- &
    job=$!
}

# ends_with STATUS: waits for that job.
ends_with() {
    local status=0
    wait_for 90 gone "$job"
    wait "$job" || status=$?
    [[ $1 == any ]] || same "$1" "$status"
}

# Each rank writes its process id to rank.N, and becomes testfan.
# shellcheck disable=SC2016,SC2034
NOTING_PID=(sh -c 'echo $$ >rank.${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-$SLURM_PROCID}}; exec "$@"' sh)

teardown() {
    touch open
    cat log 2>/dev/null || true
}
