# The agent gives the tests and outcomes that the frameworks give.
load common
load python

@test "unittest: outcomes, subtests, fixtures, load_tests, __main__ blocks and unruly tests" {
    matches_table unittest
    contains "$(detail '*test_two_fail')" "number=3"
}

@test "unittest: the counts are those of unittest itself" {
    cp "$FIXTURES/python/unittest/test_load_tests.py" .
    run -1 "$TEST_PYTHON" -m unittest test_load_tests
    contains "$output" "Ran 4 tests"
    contains "$output" "FAILED (failures=2)"
    fan
    same "4 2" "$(json run '"\(.totals.tests) \(.totals.failed)"')"
}

@test "pytest: a configured project agrees with pytest, test by test, despite its -x" {
    matches_pytest
    contains "$(detail '*test_fails')" "said by the failing test"
}

@test "files that mix the two frameworks lose no test" {
    matches_table mixed
}

@test "the same holds for each interpreter in OTHER_PYTHONS" {
    [ -n "${OTHER_PYTHONS:-}" ] || skip "OTHER_PYTHONS is not set"
    for PYTHON in $OTHER_PYTHONS; do
        echo "with $PYTHON"
        matches_table unittest
        matches_table mixed
        matches_pytest
    done
}

raising_case() {
    write test_case.py <<'PY'
import unittest
class Case(unittest.TestCase):
    def test_raises(self):
        raise RuntimeError
    def test_passes(self):
        pass
PY
}

@test "a TestCase runs under pytest in a project that is set up for it" {
    raising_case
    fan
    have "test_case Case::test_raises error" "test_case Case::test_passes passed"
    touch conftest.py
    fan
    have "test_case Case::test_raises failed" "test_case Case::test_passes passed"
}

@test "--framework overrides the choice" {
    raising_case
    printf 'def test_function():\n    pass\n' >>test_case.py
    fan --framework unittest
    have "test_case Case::test_raises error" "test_case Case::test_passes passed"
    raising_case
    fan --framework pytest
    have "test_case Case::test_raises failed" "test_case Case::test_passes passed"
}

@test "-k selects under both frameworks, with a word or an expression" {
    raising_case
    printf 'def test_passes():\n    pass\ndef test_raises():\n    1 / 0\n' >test_plain.py
    for pattern in passes 'test and not raises'; do
        fan -- -k "$pattern"
        have "test_case Case::test_passes passed" "test_plain test_passes passed"
    done
}

@test "in a pytest project the options select tests, and a __main__ block's shortcut does not" {
    touch pytest.ini
    raising_case
    write test_plain.py <<'PY'
import pytest
def test_passes(): pass
def test_other(): pass
if __name__ == "__main__":
    pytest.main([__file__, "-k", "other"])
PY
    fan -- -k PASSES
    have "test_case Case::test_passes passed" "test_plain test_passes passed"
    fan -- test_plain.py::test_passes --setup-only
    have "test_plain test_passes skipped"
}

@test "a pytest session that fails though no test does is reported" {
    printf 'def pytest_sessionfinish(session):\n    session.exitstatus = 1\n' >conftest.py
    printf 'def test():\n    pass\n' >test_plain.py
    fan
    have "test_plain test passed" "test_plain (exit) error"
}

@test "a script gets the options that it may know, and pytest the others" {
    write test_script.py <<'PY'
import sys, unittest
class Case(unittest.TestCase):
    def test(self):
        self.assertTrue(fast)
if __name__ == "__main__":
    fast = sys.argv.pop() == "--fast"
    unittest.main()
PY
    fan test_script.py -- --fast
    have "test_script Case::test passed"
    raising_case
    fan test_case.py -- --no-such-option
    have "test_case (load) error"
    contains "$(detail '*')" "unrecognized arguments: --no-such-option"
}

@test "without pytest, simple functions run and the others are named" {
    "$TEST_PYTHON" -m venv --without-pip .bare
    printf 'def test_simple():\n    pass\ndef test_fixture(tmp_path):\n    pass\n' >test_plain.py
    PYTHON=$PWD/.bare/bin/python fan
    have "test_plain test_simple passed" "test_plain test_fixture error"
    contains "$output" "test_fixture needs pytest"
}

@test "xdist's -n in addopts neither loses nor repeats a test" {
    has_module xdist
    printf '[pytest]\naddopts = -n 2 --lf\n' >pytest.ini
    printf 'def test():\n    open("trace", "a").write("ran")\n' >test_once.py
    fan
    have "test_once test passed"
    same ran "$(cat trace)"
}

@test "under a rerun plugin, the last try is the outcome" {
    has_module pytest_rerunfailures
    printf '[pytest]\naddopts = --reruns 2\n' >pytest.ini
    write test_flaky.py <<'PY'
tries = []
def test_second_time():
    tries.append(1)
    assert len(tries) == 2
def test_never():
    assert False
PY
    fan
    have "test_flaky test_second_time passed" "test_flaky test_never failed"
}

@test "the command in a report runs just that test" {
    cp -r "$FIXTURES"/python/unittest/{test_outcomes,test_fixtures}.py .
    printf 'import pytest\n@pytest.mark.parametrize("x", ["a b", 1])\ndef test(x):\n    1 / 0\n' \
        >test_plain.py
    fan
    reproduces() {
        run -1 sh -c "$(detail "$1" | grep -A1 'reproduce it alone' | tail -1)"
        contains "$output" "$2"
        contains "$output" "$3"
    }
    reproduces '*::test_fails' "FAIL: test_fails" "Ran 1 test"
    reproduces '*CTearDownFails::test_2' "ERROR: tearDownClass" "Ran 1 test"
    reproduces '*test[a b]' "::test[a b]" " 1 failed in"
}

@test "a test that its name cannot select is reproduced by its whole suite" {
    cp "$FIXTURES/python/unittest/test_outcomes.py" outcomes.py
    printf 'import outcomes\ndef load_tests(loader, *_):\n    return loader.loadTestsFromModule(outcomes)\n' \
        >test_lender.py
    fan
    run -1 sh -c "$(detail '*::test_fails' | grep -A1 'reproduce it alone' | tail -1)"
    contains "$output" "FAIL: test_fails"
}

@test "in a PyTorch tree, a script that bows out has no tests, and one without a main block runs" {
    echo 'CUSTOM_HANDLERS = {}' | write test/run_test.py
    raising_case
    printf 'import sys\nsys.exit(0)\n' | cat - test_case.py | write test/sub/test_exits.py
    printf 'if __name__ == "__main__":\n    pass\n' | cat test_case.py - >test/sub/test_idle.py
    echo 'raise RuntimeError("not for scripts")' >test/conftest.py
    mv test_case.py test/sub
    fan test/sub
    have "test_case Case::test_raises error" "test_case Case::test_passes passed"
}
