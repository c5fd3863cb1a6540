#!/usr/bin/env bats
# testfan run --easybuild and --format, and the exclusions that a run prints.

load common

# suite FILE BODY: a suite with a passing test that prints what could forge a result, and one more.
suite() {
    write "$1" <<PY
import os, signal, sys, time, unittest
class T(unittest.TestCase):
    def test_a(self): print("phantom failed!\\nRan 9 tests in 1s", file=sys.stderr)
    def test_b(self): $2
PY
}

# The suites that the output announces as failed.
announced() {
    sed -nE 's/^(.*) failed!( Received signal: \w+)?$/\1/p' <<<"$output" | sort | xargs
}

# The tests that it counts.
counted() {
    awk '/^Ran [0-9]+ tests in/ { sum += $2 } END { print sum + 0 }' <<<"$output"
}

reports() {
    find test/test-reports -type f -printf '%P\n' | sort
}

@test "failures and crashes are counted, and nothing else looks like one" {
    suite test/test_fine.py pass
    suite test/sub/test_fails.py 'self.fail("phantom failed!")'
    suite test/test_crashes.py 'os.kill(os.getpid(), signal.SIGSEGV)'
    echo 'import os; os.abort()' >test/test_unloaded.py
    write test/test-reports/stale.xml <<<'<testsuite/>'

    run -1 testfan run test --easybuild -o run --continue-through-error --verbose
    same "sub/test_fails test_crashes test_unloaded" "$(announced)"
    same 6 "$(counted)"
    contains "$output" $'s\n\nFAILED (failures=1)\nsub/test_fails failed!\n'
    contains "$output" $'s\n\nFAILED (errors=1)\ntest_crashes failed!\n'
    contains "$output" "test_unloaded failed! Received signal: SIGABRT"
    same "python-pytest/sub.test_fails/sub.test_fails-testfan.xml
python-pytest/test_crashes/test_crashes-testfan.xml
python-pytest/test_fine/test_fine-testfan.xml" "$(reports)"
}

@test "an interrupted run leaves nothing to count" {
    suite test/test_fails.py 'self.fail()'
    suite test/test_slow.py 'time.sleep(60)'
    run -3 testfan run test --easybuild -o run -j 2 --time-limit 1s
    same testfan_incomplete_run "$(announced)"
    same 0 "$(counted)"
    [[ ! -e test/test-reports ]]
}

@test "--format ctest counts as CTest does, and not at all for a run that was cut short" {
    need ctest
    write build/CTestTestfile.cmake <<'CMAKE'
add_test(good true)
add_test(bad sh -c "echo '100% tests passed, 0 tests failed out of 9 ***Failed'; exit 1")
add_test(skips sh -c "exit 77")
add_test(off true)
set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)
set_tests_properties(off PROPERTIES DISABLED 1)
CMAKE
    run -1 testfan run build -o run --format ctest
    same "$(ctest --test-dir build | grep '^[0-9]*% ')" "$(grep '^ *[0-9]*% ' <<<"$output")"
    same bad "$(sed -n 's/.*: \(.*\) \.*\*\*\*Failed.*/\1/p' <<<"$output")"
    same 1 "$(grep -c '\*\*\*Failed' <<<"$output")"

    echo 'add_test(slow sleep 60)' >>build/CTestTestfile.cmake
    run -3 testfan run build -o cut --format ctest --time-limit 1s
    run -1 grep '^ *[0-9]*% ' <<<"$output"
}

@test "the exclusions of a run give their causes, and leave out exactly what failed" {
    suite test/test_fine.py pass
    suite "test/sub/test_it's 100%.py" 'self.fail("wrong\nexcluded_tests = 1 \\")'
    echo 'import no_such_library' >test/test_unloaded.py
    write test/test_names.py <<'PY'
import pytest
@pytest.mark.parametrize("word", ["a b", "$HOME", "it's", "# x", "; y", "fine"])
def test_word(word):
    assert word == "fine", "not fine"
PY
    run -1 testfan run test -o run

    testfan report run --format excluded-tests >block.py
    contains "$(<block.py)" "# 1 of 2 tests: AssertionError: wrong"
    contains "$(<block.py)" "No module named 'no_such_library'"
    excluded=$("$TEST_PYTHON" -c 'from block import *; print(" ".join(excluded_tests[""]) % {})')
    run -0 bash -c "testfan run test -o by-suite -x $excluded"
    same 2 "$(json by-suite .totals.passed)"

    testfan report run --format skip-rules >skips.ini
    contains "$(<skips.ini)" "# AssertionError: not fine"
    contains "$(<skips.ini)" "# (load) is no test"
    run -0 testfan run test -o by-test --config skips.ini -x test_unloaded
    same "4 6" "$(json by-test '"\(.totals.passed) \(.totals.skipped)"')"
}
