# Which files are suites, and what they are called.
load common
load python

# suite FILE...: each gets one passing test.
suite() {
    local file
    for file; do
        printf 'import unittest\nclass T(unittest.TestCase):\n    def test(self): pass\n' |
            write "$file"
    done
}

listed() {
    testfan list --python "$TEST_PYTHON" "$@" | awk '{print $1}' | LC_ALL=C sort | xargs
}

@test "test files are found, and environments, hidden folders and helpers are not" {
    suite test_a.py sub/b_test.py app/tests.py helper.py .hidden/test_c.py env/lib/test_d.py
    touch env/pyvenv.cfg testing.py
    ln -s .. sub/loop
    same "app/tests sub/b_test test_a" "$(listed)"
}

@test "pytest's settings in pyproject.toml choose the files" {
    suite spec/a_spec.py spec/test_b.py other/c_spec.py
    printf '[tool.pytest.ini_options]\ntestpaths = ["spec"]\npython_files = "*_spec.py"\n' \
        >pyproject.toml
    same "spec/a_spec" "$(listed)"
}

@test "a broken conftest.py hides no suite" {
    suite a_spec.py
    printf '[pytest]\npython_files = *_spec.py\n' >pytest.ini
    echo 'raise RuntimeError("in conftest")' >conftest.py
    fan
    have "a_spec (load) error"
    contains "$output" "RuntimeError: in conftest"
}

@test "a conftest.py above a suite counts, wherever testfan is started" {
    printf 'import pytest\n@pytest.fixture\ndef given():\n    pass\n' | write project/conftest.py
    printf 'def test(given):\n    pass\n' | write project/sub/test_a.py
    local project=$PWD/project
    mkdir elsewhere && cd elsewhere
    fan "$project"
    have "sub/test_a test passed"
}

@test "several PATHs give each file once, under a name of its own" {
    suite one/test_a.py one/test_b.py two/test_a.py
    same "test_a" "$(listed one/test_a.py)"
    same "one/test_a test_b two/test_a" "$(listed one two one/test_b.py)"
}

@test "an installed module or package runs by its name" {
    suite site/lib/test/test_a.py
    printf 'from .. import ANSWER\ndef test():\n    assert ANSWER\n' >site/lib/test/test_b.py
    echo 'ANSWER = 42' >site/lib/__init__.py
    touch site/lib/test/__init__.py
    export PYTHONPATH=$PWD/site
    fan -m lib.test.test_a
    have "lib.test.test_a T::test passed"
    fan -m lib
    have "lib.test.test_a T::test passed" "lib.test.test_b test passed"
    run -2 testfan run --python "$TEST_PYTHON" -o absent -m lib.absent
    contains "$output" "lib.absent: $TEST_PYTHON has no such module"
}

@test "without an interpreter, the error says how to name one" {
    suite test_a.py
    run -2 env PATH=/nonexistent "$TESTFAN" run -o run
    contains "$output" "name one with --python"
}

@test "a file whose path is not UTF-8 fails, and says why" {
    echo 'def test_a(): pass' | write $'t/test_caf\xe9.py'
    run -1 testfan run t -o run
    contains "$output" "test_caf?.py cannot be loaded, because its path is not UTF-8"
}
