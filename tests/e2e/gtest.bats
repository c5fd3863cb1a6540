#!/usr/bin/env bats
# GoogleTest binaries.
load common

setup_file() {
    export SAMPLE=$BATS_FILE_TMPDIR/bin/sample
    if command -v c++ >/dev/null && pkg-config --exists gtest; then
        local flags
        read -ra flags < <(pkg-config --cflags --libs gtest)
        mkdir "$BATS_FILE_TMPDIR/bin"
        c++ -O0 -o "$SAMPLE" "$FIXTURES/gtest/sample.cc" "${flags[@]}"
    fi
}

setup() {
    [[ -x $SAMPLE ]] || skip "GoogleTest or a C++ compiler is not installed"
    cd "$BATS_TEST_TMPDIR" || return
    export NOTES=$PWD/notes
}

# sample STATUS FILTER [OPTION...]: runs those tests into a fresh "run".
sample() {
    rm -rf run
    run "-$1" testfan run "$SAMPLE" -o run "${@:3}" -- "--gtest_filter=$2"
}

tests() {
    outcomes "${1:-run}" | cut -f2- | tr '\t' ' '
}

message() {
    json run ".suites[].tests[] | select(.name == \"$1\") | .message"
}

PLAIN="Plain.DISABLED_Off skipped
Plain.Fails failed
Plain.FailsThenSkips failed
Plain.Forges failed
Plain.IsFramed passed
Plain.Passes passed
Plain.Skips skipped
Plain.Throws failed"

@test "each test gets its outcome, whatever it prints, and its own output" {
    sample 1 'Plain.*'
    same "$PLAIN" "$(tests)"
    same sample "$(json run '.suites[].name')"
    same "needs 100% & more" "$(message Plain.Skips)"
    contains "$(message Plain.Fails)" "1 + 1 Which is: 2"
    run -0 testfan report run --test Plain.Fails
    contains "$output" "said by Fails"
    contains "$output" "sample.cc:"
    contains "$output" "sample --gtest_filter=Plain.Fails"
    [[ $output != *"said by Passes"* && $output != *"said by Skips"* ]]
}

@test "a binary without the usual printer gives the same outcomes" {
    TROUBLE="no printer" sample 1 'Plain.*-*.Forges'
    same "$(grep -v Forges <<<"$PLAIN")" "$(tests)"
}

@test "typed, parametrised and death tests" {
    sample 1 'Typed*:Small*:*DeathTest*'
    same "AbortDeathTest.Fast passed
AbortDeathTest.Survives failed
AbortDeathTest.Threadsafe passed
Small/Valued.IsEven/0 passed
Small/Valued.IsEven/1 failed
Typed/0.IsWide failed
Typed/1.IsWide passed" "$(tests)"
}

@test "a crash, an exit and a hang are laid on the right test" {
    sample 1 'Fatal.*:Slow.*' --timeout 1s
    same "Fatal.After passed
Fatal.Before passed
Fatal.Exits crashed
Fatal.Segfaults crashed
Slow.After passed
Slow.Hangs timed_out" "$(tests)"
    run -0 testfan report run --test Fatal.Segfaults
    contains "$output" SIGSEGV
    contains "$output" "last words"
}

@test "failed assertions are counted, and a tear-down is charged to no test" {
    TROUBLE="teardown fails" sample 1 'Plain.Fails:Plain.Throws:Staged.*' -j 1 --retries 1
    same $'(fault) 1\nPlain.Fails 2\nPlain.Throws 1' "$("$TOOLS/failed-attempts" run)"
}

@test "a fixture that fails is never a skip or a pass" {
    TROUBLE="setup fails" sample 1 'Staged.*:Plain.Passes'
    same $'Plain.Passes passed\nStaged.One error\nStaged.Two error' "$(tests)"
    contains "$(message Staged.Two)" "no stage"

    TROUBLE="setup crashes" sample 1 'Staged.*:Plain.Passes'
    same $'Plain.Passes passed\nStaged.One crashed\nStaged.Two crashed' "$(tests)"

    TROUBLE="teardown fails" sample 1 'Staged.One'
    same $'(exit) error\nStaged.One passed' "$(tests)"
    contains "$(message '(exit)')" "stage stays"

    TROUBLE="world fails" sample 1 'Staged.*'
    same $'Staged.One error\nStaged.Two error' "$(tests)"
    contains "$(message Staged.One)" "no world"

    TROUBLE="bad status" sample 1 'Staged.One'
    contains "$(message '(exit)')" "status 23"
}

# Older versions run the tests all the same, and Staged.Two then fails. The binary says which it is.
@test "a set-up that skips is no fault: its tests have the outcomes that the binary gives them" {
    export TROUBLE="setup skips"
    if "$SAMPLE" '--gtest_filter=Staged.*'; then
        sample 0 'Staged.*:Plain.Passes'
        same $'Plain.Passes passed\nStaged.One skipped\nStaged.Two skipped' "$(tests)"
    else
        sample 1 'Staged.*:Plain.Passes'
        same $'Plain.Passes passed\nStaged.One passed\nStaged.Two failed' "$(tests)"
    fi
}

@test "a global environment may skip all tests" {
    TROUBLE="world skips" sample 1 'Staged.*'
    same $'Staged.One skipped\nStaged.Two skipped' "$(tests)"
    same "no device" "$(message Staged.Two)"
}

@test "the user's filter counts, and variables that would lose tests do not" {
    GTEST_FILTER='Plain.*' GTEST_TOTAL_SHARDS=2 GTEST_SHARD_INDEX=0 GTEST_FAIL_FAST=1 GTEST_BRIEF=1 \
        run -1 testfan run "$SAMPLE" -o run -- --gtest_repeat=2
    contains "$output" "GTEST_FAIL_FAST is ignored"
    contains "$output" "--gtest_repeat=2 is ignored"
    same "$PLAIN" "$(tests)"

    GTEST_ALSO_RUN_DISABLED_TESTS=1 sample 1 '*Off'
    same "Plain.DISABLED_Off failed" "$(tests)"
}

@test "more tests than fit in an argument run once each, many to a process" {
    MANY=1500 sample 0 'Many.*' -j 2
    same 1500 "$(json run .totals.passed)"
    same 1500 "$(wc -l <notes)"
    same 1500 "$(cut -d' ' -f2 notes | sort -u | wc -l)"
    (($(cut -d' ' -f1 notes | sort -u | wc -l) < 150))
}

@test "retries and rerun" {
    sample 1 'Flaky.*:Plain.Fails:Plain.Passes' --retries 1
    same "passed true 2" "$(json run '.suites[].tests[] | select(.name == "Flaky.Once")
        | "\(.outcome) \(.flaky) \(.attempts)"')"
    run -1 testfan rerun run --tests -o again
    same "Plain.Fails failed" "$(tests again)"
}

@test "a test sees only its slot's GPU" {
    sample 0 'Gpu.*' --gpus 5,7
    [[ $(cat notes) == [57] ]]
}

@test "a folder's binaries are found, and its other programs are not run" {
    mkdir -p build/deep
    cp "$SAMPLE" build/deep/unit
    printf '#!/bin/sh\n# gtest_list_tests\ntouch %s/ran\n' "$PWD" >build/script
    chmod +x build/script
    cp "$TESTFAN" build/
    run -0 testfan run build -o run -- --gtest_filter=Plain.Passes
    same $'deep/unit\tPlain.Passes\tpassed' "$(outcomes run)"
    [[ ! -e ran ]]
}

@test "a sample takes a test of each group, and a rule skips one without running it" {
    printf '[suite *]\nskip = Slow.*\n' >rules.ini
    sample 0 'Slow.*:Fatal.Before:Fatal.After' --sample 2 --config rules.ini
    same $'Fatal passed\nSlow skipped' "$(tests | sed 's/\.[A-Za-z]*//')"
}
