# Interrupting a run, and finishing it.
# shellcheck disable=SC2154  # gate.bash sets $job.
load common
load gate

# A run that has some results, and two tests under way.
start_run() {
    gated_tree
    launch testfan run t -o r -j 2
    wait_for 60 are_waiting 2
    wait_for 60 has_passed r 4
}

@test "a signal leaves an incomplete run that blames no test" {
    for signal in INT TERM USR1; do
        mkdir "$signal" && cd "$signal"
        start_run
        run -3 testfan status r
        kill "-$signal" "$job"
        ends_with 3
        contains "$(cat log)" "SIG$signal"
        contains "$(cat log)" "testfan resume r"
        none_is_left
        touch open
        run -0 testfan resume r -j 3
        is_whole r
        cd ..
    done
}

@test "after SIGKILL no process is left, no lock blocks, and finished tests stay finished" {
    start_run
    run -2 testfan resume r
    contains "$output" "in use"
    kill -KILL "$job"
    ends_with 137
    wait_for 30 none_is_left
    finished=$(json r .totals.passed)
    touch open
    rm began
    run -0 mpi 2 testfan run t -o r --resume
    is_whole r
    same $((45 - finished)) "$(wc -l <began)"
}

@test "--time-limit stops a run, and --resume starts, continues and repeats the verdict" {
    gated_tree
    run -3 testfan run t -o r --resume --time-limit 1s
    contains "$output" "--time-limit"
    touch open
    run -0 testfan run t -o r --resume
    is_whole r
    rm began
    run -0 testfan run t -o r --resume --max-failed 3
    contains "$output" "keeps the --max-failed that it was started with"
    [[ ! -e began ]]
}

@test "resume refuses another tree, selection or build" {
    gated_tree
    write lib/thing-1.dist-info/METADATA <<<$'Name: thing\nVersion: 1'
    export PYTHONPATH=$PWD/lib
    run -3 testfan run t -o r --time-limit 5s -j 1
    touch open
    cp r/journal before

    cp t/test_gate3.py saved
    echo '# edited' >>t/test_gate3.py
    run -2 testfan resume r
    contains "$output" "test_gate3.py is not as it was"
    cp saved t/test_gate3.py

    cp saved t/test_new.py
    run -2 testfan resume r
    contains "$output" "test_new is new"
    rm t/test_new.py

    for file in t/conftest.py pytest.ini; do
        touch "$file"
        run -2 testfan resume r
        contains "$output" "$file is new"
        rm "$file"
    done

    run -2 testfan run t -o r --resume -i test_gate1
    contains "$output" "another selection"

    write newer/thing-2.dist-info/METADATA <<<$'Name: thing\nVersion: 2'
    PYTHONPATH=$PWD/newer run -2 testfan resume r
    contains "$output" "thing is 2, not 1"

    cmp before r/journal
    run -0 testfan resume r
}

# A limit on the size of files stands in for a full disk; it needs no root.
@test "a full disk stops the run, which resumes once there is room" {
    write t/test_noisy.py <<'PYTHON'
import os, unittest
class Test(unittest.TestCase): pass
def fail(self):
    print(os.urandom(20000).hex())
    self.fail()
for i in range(40):
    setattr(Test, "test_%d" % i, fail)
PYTHON
    run -2 prlimit --fsize=300000 testfan run t -o r
    contains "$output" "cannot write r/journal"
    run -3 testfan status r
    run -1 testfan resume r
    same "40 40" "$(json r '"\(.totals.tests) \(.totals.failed)"')"
}

@test "a damaged journal never passes, and resume keeps a copy of it" {
    gated_tree
    launch testfan run t -o r
    # So that the last frame is not the one with the plan.
    has_plan() { testfan report r >/dev/null 2>&1; }
    wait_for 60 has_plan
    touch open
    ends_with 0
    printf XXXX | dd of=r/journal bs=1 seek=$(($(stat -c %s r/journal) - 9)) conv=notrunc status=none
    run -3 testfan status r
    contains "$output" damaged
    cp r/journal before
    run -0 testfan resume r
    cmp before r/journal.damaged.*
    # The damage may have taken the end of a process, whose tests then run again.
    is_whole r 2
}

@test "a second Ctrl-C ends a step that blocks" {
    gated_tree
    mkdir r
    mkfifo r/summary.txt.part # Nobody reads it, so writing the reports never ends.
    launch testfan run t -o r
    wait_for 60 are_waiting 1
    is_stopped() { gone "$job" || ! kill -INT "$job"; }
    wait_for 30 is_stopped
    ends_with 3
    contains "$(cat log)" "SIGINT again"
    run -3 testfan status r
}
