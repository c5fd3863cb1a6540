#!/usr/bin/env bats
# testfan report and testfan status.

load common

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    write suites/test_a.py <<'PY'
import os, unittest
seen = []
class T(unittest.TestCase):
    def test_1(self): seen.append(1)
    def test_10(self): pass
    def test_after(self):
        print("what it printed")
        self.assertTrue(not seen or os.environ.get("MENDED"), "order matters")
PY
    run -1 testfan run suites -j 1 -o first
}

setup() {
    cp -r "$BATS_FILE_TMPDIR/first" "$BATS_TEST_TMPDIR"
    cd "$BATS_TEST_TMPDIR" || return
}

@test "report exits 0 and status exits as the run does" {
    run -0 testfan report first
    same "$(<first/summary.txt)" "$output"
    same "$(<first/results.json)" "$(testfan report first --format json)"
    run -1 testfan status first
    same "Verdict: failed (1 of 3 tests failed)" "${lines[-1]}"
}

@test "--test shows a failure, and commands that work" {
    run -0 testfan report first --test 'a::*after'
    contains "$output" "order matters"
    contains "$output" "what it printed"
    contains "$output" "2 tests ran before it"
    alone=${lines[-3]} replay=${lines[-1]}
    run -0 bash -c "$alone"
    run -1 bash -c "$replay"
}

@test "--test takes a whole name for that test alone" {
    run -0 testfan report first --test T::test_1
    contains "$output" "test_a::T::test_1 passed"
    [[ $output != *test_10* ]]
    run -0 testfan report first --test ::test_1
    contains "$output" "test_a::T::test_10 passed"
}

@test "bad input is named" {
    run -2 testfan report first --test nonesuch
    contains "$output" 'matches "nonesuch"'
    run -2 testfan report first --format pdf
    contains "$output" "easybuild4"
    run -2 testfan status nowhere
    contains "$output" "nowhere"
}

@test "a rerun is merged with its parent, wherever the two are moved" {
    MENDED=1 testfan rerun first -o second
    mkdir moved && mv first second moved
    run -0 testfan status moved/second --merged
    run -0 testfan report moved/second --merged
    contains "$output" $'Passed only on a rerun (1):\n  passed    test_a::T::test_after'
    rm -r moved/first
    run -2 testfan report moved/second --merged
}

@test "a journal whose plan is damaged is an error that says so" {
    printf '\xff\x00\xff' | dd of=first/journal bs=1 conv=notrunc status=none seek=40
    run -2 testfan status first
    contains "$output" "damaged"
}

@test "status follows a live run" {
    write slow/test_slow.py <<PY
import os, time, unittest
class T(unittest.TestCase):
    def test_a(self): pass
    def test_b(self):
        deadline = time.time() + 60
        while time.time() < deadline and not os.path.exists("$PWD/go"): time.sleep(0.02)
PY
    testfan run slow -j 1 -o live >log 2>&1 3>&- &
    halfway() { [[ $(testfan status live 2>&1) == *"1 of 2 tests done"* ]]; }
    wait_for 60 halfway
    run -3 testfan status live
    touch go
    contains "$output" "still running"
    wait $!
    run -0 testfan status live
}
