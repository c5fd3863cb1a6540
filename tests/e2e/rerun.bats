load common

# Until "mended" exists, one test fails and one suite does not load.
setup() {
    cd "$BATS_TEST_TMPDIR" || return
    write t/test_good.py <<<$'import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass'
    write t/test_bad.py <<PYTHON
import os, unittest
class T(unittest.TestCase):
    def test_a(self): pass
    def test_b(self): self.assertTrue(os.path.exists("$PWD/mended"))
PYTHON
    { echo "open('$PWD/mended').close()" && cat t/test_good.py; } >t/test_broken.py
}

@test "rerun takes the failed suites, and the merged report has the verdict of the whole" {
    run -1 testfan run t -o first
    before=$(md5sum first/*)
    touch mended
    run -0 testfan rerun first -o nested/second
    same $'test_bad\tT::test_a\tpassed\ntest_bad\tT::test_b\tpassed\ntest_broken\tT::test_a\tpassed' \
        "$(outcomes nested/second)"
    same "$before" "$(md5sum first/*)"

    mkdir moved && mv first nested moved
    same "passed 4" "$(testfan report moved/nested/second --merged --format json |
        jq -r '"\(.verdict) \(.totals.passed)"')"
    run -0 testfan rerun moved/nested/second -o third
    contains "$output" "Nothing to rerun"
    [[ ! -e third ]]
}

@test "a merged run is damaged if its parent's journal has been cut since" {
    run -1 testfan run t -o first
    touch mended
    run -0 testfan rerun first -o second
    run -0 testfan status second --merged
    truncate -s -1 first/journal
    run -3 testfan status second --merged
    contains "$output" "lost records"
}

@test "--tests takes only the failed tests, and settings are kept unless overridden" {
    run -1 testfan run t -o first --retries 1 -x test_broken
    run -1 testfan rerun first -o second --tests
    same "T::test_b 2" "$(json second '.suites[].tests[] | "\(.name) \(.attempts)"')"
    run -0 testfan rerun second -o third --tests --retries 0 --max-failed 1
    same "T::test_b 1" "$(json third '.suites[].tests[] | "\(.name) \(.attempts)"')"
}

@test "rerun follows a tree that has moved, and names suites that are gone" {
    run -1 testfan run t -o first
    mv t u
    run -2 testfan rerun first -o second
    rm u/test_broken.py
    run -2 testfan rerun first u -o second
    contains "$output" "-x test_broken"
    run -1 testfan rerun first u -o second -x test_broken
    same test_bad "$(json second '.suites[].name')"
}

@test "rerun takes the failed suites of a log" {
    write build.log <<'LOG'
1 test failure, 0 test errors (out of 3):
Failed tests (suites/files):
* test_bad
* test_broken
test_bad (2 total tests, failures=1)
LOG
    touch mended
    run -0 testfan rerun build.log t -o again
    same "test_bad test_broken" "$(json again '[.suites[].name] | sort | join(" ")')"
    same passed "$(testfan report again --merged --format json | jq -r .verdict)"
}

@test "a log's suites may have other leading folders than the tree's" {
    write pytest.log <<'LOG'
platform linux -- Python 3.11.2, pytest-7.2.1, pluggy-1.0.0
collected 3 items
src/t/test_bad.py::T::test_a PASSED  [ 33%]
src/t/test_bad.py::T::test_b FAILED  [ 66%]
src/t/test_good.py::T::test_a PASSED [100%]
=== 1 failed, 2 passed in 0.01s ===
LOG
    touch mended
    run -0 testfan rerun pytest.log t -o again --tests
    same $'test_bad\tT::test_b\tpassed' "$(outcomes again)"
    same "passed test_bad test_good" "$(testfan report again --merged --format json |
        jq -r '[.verdict, .suites[].name] | join(" ")')"
    run -0 testfan diff again/imported again --format json
    same "1 0" "$(jq -r '"\(.fixed | length) \(.added | length)"' <<<"$output")"
    same "[]" "$(jq -c '[.environment[] | select(.old == null)]' <<<"$output")"
}
