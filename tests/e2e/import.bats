#!/usr/bin/env bats
load common

# Tests with every outcome that pytest has.
write_suite() {
    write tests/test_mix.py <<'PY'
import pytest

@pytest.fixture
def broken():
    raise OSError("no disk")

def test_passes(): pass
@pytest.mark.parametrize("text", ["a - b", "c::d"])
def test_fails(text): assert not text
def test_errs(broken): pass
def test_skips(): pytest.skip("no GPU")
@pytest.mark.xfail
def test_known(): assert 0
PY
}

@test "pytest's log and XML give the outcomes of a live run" {
    write_suite
    run -1 testfan run . -o live
    run -1 "$TEST_PYTHON" -m pytest -v --color=yes --junitxml=report.xml
    gzip <<<"$output" | testfan import - -o from-log
    testfan import report.xml -o from-xml
    same "$(outcomes live)" "$(outcomes from-log)"
    same "$(outcomes live)" "$(outcomes from-xml)"
    same 6 "$(json from-log .totals.tests)"
    testfan diff from-log live
}

@test "import says what it read, and exits 0 whatever the verdict" {
    run -0 testfan import "$FIXTURES/read_easybuild/2023-tail.log" -o run
    contains "$output" "Imported 4 suites"
    contains "$output" "The log is partial"
    run -1 testfan status run
    run -0 testfan report run --format easybuild4
    contains "$output" "3 test failures, 1 test error (out of 900):"
    contains "$output" "* distributed/test_ring"
    contains "$output" "test_grad (62 total tests, failures=1, skipped=9, expected failures=2)"
}

@test "rerun of a log runs only its failed suites" {
    echo 'def test_join(): pass' | write tests/test_mesh.py
    echo 'def test_read(): assert 0' | write tests/test_io.py
    testfan rerun "$FIXTURES/read_pytest/dots.log" . -o again
    same $'tests/test_mesh\ttest_join\tpassed' "$(outcomes again)"
    need mpirun
    mpi 2 testfan rerun "$FIXTURES/read_pytest/dots.log" . -o spread
    same "$(outcomes again)" "$(outcomes spread)"
}

@test "a log is a baseline, wherever its runner was started" {
    write_suite
    run -1 "$TEST_PYTHON" -m pytest -v
    testfan import - -o old <<<"$output"
    run -0 testfan run tests --baseline old -o new
}

@test "a failed import leaves nothing behind, and no run is overwritten" {
    echo "nothing to see" >empty.log
    run -2 testfan import "$FIXTURES/read_pytest/passing.log" empty.log -o run
    contains "$output" "empty.log: no test results. Looked for"
    [[ ! -e run ]]
    testfan import "$FIXTURES/read_pytest/passing.log" -o run
    run -2 testfan import "$FIXTURES/read_pytest/dots.log" -o run
    same passed "$(json run .verdict)"
}

@test "gzip data that breaks off is no pass" {
    { cat "$FIXTURES/read_pytest/passing.log" && seq 1000; } | gzip | head -c -100 >cut.gz
    testfan import cut.gz -o run
    run -3 testfan status run
    contains "$output" "the gzip data is cut off"
}

@test "a failure in one file is not excused by a pass in another" {
    sed 's/write PASSED/write FAILED/; s/3 passed/1 failed, 2 passed/' \
        "$FIXTURES/read_pytest/passing.log" >other.log
    testfan import other.log "$FIXTURES/read_pytest/passing.log" -o run
    same "3 1" "$(json run '"\(.totals.tests) \(.totals.failed)"')"
}

@test "environment dumps can be compared" {
    testfan import "$FIXTURES/read_dump/table.log" -o old
    testfan import "$FIXTURES/read_dump/collect_env.log" -o new
    run -3 testfan diff old new --format json
    same "1.8.1 2.3.0+cu121" \
        "$(jq -r '.environment[] | select(.key == "torch.version") | .old + " " + .new' <<<"$output")"
}

@test "the environment of a log that was rerun is no node that differs" {
    echo 'def test_join(): pass' | write tests/test_mesh.py
    cat "$FIXTURES/read_dump/collect_env.log" "$FIXTURES/read_pytest/dots.log" >both.log
    testfan rerun both.log . -o again
    same '2 []' "$(testfan report again --merged --format json |
        jq -r '"\(.environment | length) \([.findings[] | select(.kind == "nodes_differ")])"')"
}
