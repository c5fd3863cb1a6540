#!/usr/bin/env bats
# What the coordinator runs again before it lets a suite pass: unseen ends, and tests that only a
# later load collects.
load common

# notices RUN: the sentences about lists that differ.
notices() {
    json "$1" '.notices[].text' | sed -n '/collected different tests/p'
}

# A suite whose first process hangs at exit, and whose later ones run the Python statement LATER.
hangs_once_at_exit() {
    write t/test_end.py <<END
import atexit, os, time, unittest
def at_exit():
    if not os.path.exists("$PWD/exiting"):
        open("$PWD/exiting", "w").close()
        time.sleep(600)
    $1
atexit.register(at_exit)
END
}

add_a_test() {
    printf 'class T(unittest.TestCase):\n    def test_a(self): pass\n' >>t/test_end.py
}

stop_at_exit() {
    testfan run t -o run 3>&- &
    local pid=$! status=0
    wait_for 60 test -e exiting
    kill -TERM "$pid"
    wait "$pid" || status=$?
    same 3 "$status"
}

@test "a resumed run finds the crash at exit that it was stopped before" {
    hangs_once_at_exit 'os.abort()'
    add_a_test
    stop_at_exit
    run -1 testfan resume run
    same $'test_end\t(exit)\tcrashed\ntest_end\tT::test_a\tpassed' "$(outcomes run)"
}

@test "a suite passes once a later process was seen to end" {
    hangs_once_at_exit pass
    add_a_test
    stop_at_exit
    run -0 testfan resume run
    same 2 "$(json run '.suites[0].tests[0].attempts')"
}

@test "an empty suite whose end was not seen is loaded again" {
    hangs_once_at_exit 'os.abort()'
    printf 'class T(unittest.TestCase):\n    pass\n' >>t/test_end.py
    stop_at_exit
    run -1 testfan resume run
    same $'test_end\t(exit)\tcrashed' "$(outcomes run)"
}

@test "what requires a suite runs after a known failure, and not after a crash at exit" {
    write t/test_crash.py <<<$'import atexit, os\natexit.register(os.abort)\ndef test_a(): pass'
    write t/test_known.py <<<'def test_a(): assert False'
    write t/test_x.py <<<'def test_a(): pass'
    write t/test_y.py <<<'def test_a(): pass'
    printf '[suite test_x]\nrequires = test_crash\n[suite test_y]\nrequires = test_known\n' >rules.ini
    echo 'test_known::test_a' >known.txt
    run -1 testfan run t -o run --config rules.ini --known-failures known.txt
    same $'test_x\t(load)\tnot_run\ntest_y\ttest_a\tpassed' "$(outcomes run | grep '^test_[xy]')"
}

# A suite that knows which LOAD it is, from 1. Its first test passes on the retry.
counts_its_loads() {
    write t/test_grows.py <<END
import os, pytest
with open("$PWD/loads", "a") as loads:
    loads.write("x")
LOAD = os.path.getsize("$PWD/loads")
def test_first():
    assert LOAD > 1
$(cat)
END
}

@test "a test that only a later load collects is run" {
    counts_its_loads <<<$'if LOAD > 1:\n    def test_late(): assert False'
    run -1 testfan run t -o run --retries 1 -j 1
    same $'test_grows\ttest_first\tpassed\ntest_grows\ttest_late\tfailed' "$(outcomes run)"
    same "two loads of test_grows collected different tests: 1 appeared and 0 vanished, such as test_late" \
        "$(notices run)"
}

@test "a test that just one load collects is not run, and fails the run" {
    counts_its_loads <<<$'if LOAD == 2:\n    def test_once(): pass'
    run -1 testfan run t -o run --retries 1 -j 1
    contains "$(outcomes run)" $'test_once\tnot_run'
    contains "$output" "did not collect this test when it was loaded again"
}

@test "a suite that has one more test in each load comes to an end" {
    counts_its_loads <<<$'for n in range(LOAD):\n    globals()["test_%d" % n] = lambda: None'
    run -1 testfan run t -o run --retries 1 -j 1
    same $'test_grows\ttest_4\tnot_run' "$(outcomes run | grep -v passed)"
    same 1 "$(notices run | wc -l)"
}

@test "ids that differ in each process are no new tests" {
    counts_its_loads <<<$'@pytest.mark.parametrize("n", [LOAD, -LOAD])\ndef test_id(n): pass'
    run -0 testfan run t -o run --retries 1 -j 1
    same 3 "$(json run .totals.tests)"
    contains "$(notices run)" "2 appeared and 2 vanished"
}

@test "retries, reruns of single tests and suites of one test have the same list" {
    write t/test_two.py <<<$'def test_a(): pass\ndef test_b(): assert False'
    write testfan.conf <<<$'[command at 0x7ffd12345678]\ncommand = false'
    run -1 testfan run t -o run --config testfan.conf --retries 1
    same 2 "$(json run .totals.failed)"
    run -1 testfan rerun run -o again --tests
    same 2 "$(json again .totals.failed)"
    silent notices run
    silent notices again
}

# A suite that counts its GPUS. Skips for more are understood only where torch is loaded.
counts_its_gpus() {
    write t/test_pair.py <<END
import os, sys, types, unittest
sys.modules["torch"] = types.ModuleType("torch")
GPUS = len(os.environ["CUDA_VISIBLE_DEVICES"].split(","))
$1
class Pair(unittest.TestCase):
    @unittest.skipIf(GPUS < 2, "Need at least 2 CUDA devices")
    def test_two(self): pass
    if GPUS > 1:
        def test_link(self): pass
END
}

@test "a test that is collected with two GPUs runs with two" {
    counts_its_gpus ''
    run -0 testfan run t -o run --gpus 0,1
    same $'test_pair\tPair::test_link\tpassed\ntest_pair\tPair::test_two\tpassed' "$(outcomes run)"
}

@test "a module that skips for a second GPU runs its tests with it" {
    counts_its_gpus 'if GPUS < 2: raise unittest.SkipTest("Need at least 2 CUDA devices")'
    run -0 testfan run t -o run --gpus 0,1
    same '2 1' "$(json run '"\(.totals.passed) \(.totals.skipped)"')"
}

@test "a skip for a second GPU is no outcome if the suite cannot load with it" {
    counts_its_gpus 'if GPUS > 1: os.abort()'
    run -1 testfan run t -o run --gpus 0,1
    same $'test_pair\tPair::test_two\tnot_run' "$(outcomes run)"
}
