# What the tests of the Python agent share.
# shellcheck shell=bash

# fan ARGUMENT...: a new run, in the folder "run", which reaches a verdict and exits by it. Like
# bats's `run`, it sets $status and $output.
fan() {
    rm -rf run
    run testfan run --python "${PYTHON:-$TEST_PYTHON}" -o run "$@"
    local verdicts=(passed failed)
    # shellcheck disable=SC2154  # `run` sets it.
    same "${verdicts[status]:-status $status}" "$(json run .verdict)"
}

# have RESULT...: the run has exactly these results, each as "SUITE TEST OUTCOME".
have() {
    same "$(printf '%s\n' "$@" | LC_ALL=C sort)" "$(outcomes run | tr '\t' ' ' | LC_ALL=C sort)"
}

# detail PATTERN: what the report says of these tests.
detail() {
    testfan report run --test "$1"
}

# matches_table TREE: the fixture's outcomes are those in the table beside it.
matches_table() {
    fan "$FIXTURES/python/$1" -j 1
    same "$(cat "$FIXTURES/python/$1.tsv")" "$(outcomes run)"
}

# matches_pytest: in a copy of the pytest fixture, testfan and pytest agree test by test.
matches_pytest() {
    cp -r "$FIXTURES/python/pytest/." .
    VERDICTS=$PWD/verdicts PYTHONPATH=$FIXTURES/python \
        run -1 "${PYTHON:-$TEST_PYTHON}" -m pytest -p verdicts --maxfail=100
    fan -j 1
    same "$(LC_ALL=C sort verdicts)" "$(outcomes run)"
    [ "$(wc -l <verdicts)" -eq 23 ]
}

# has_module NAME: skips the test unless the interpreter can import it.
has_module() {
    "$TEST_PYTHON" -c "import $1" 2>/dev/null || skip "$TEST_PYTHON has no $1"
}
