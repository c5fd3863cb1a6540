# Run folders of every release open whole. The fixtures are never rewritten.
#
# journal/format-1 has two sessions, every outcome, retries, a known failure, an exclusion and a
# baseline. 21fbaa2 has what that commit wrote for a whole run, a killed one, two reruns, an import
# and three nights, beside their tests.
load common

# has_facts EXPECTED-JSON COMMAND...: the command prints every value of the file. It may add keys.
has_facts() {
    "${@:2}" --format json >"$BATS_TEST_TMPDIR/found.json" || (($? == 1))
    # shellcheck disable=SC2016
    same "" "$(jq -c --slurpfile found "$BATS_TEST_TMPDIR/found.json" 'tostream | select(length == 2) |
        . as [$path, $value] | select(($found[0] | getpath($path)) != $value)' "$1")"
}

# The journals name their tests and their baseline by this path. The lock is for other checkouts.
RELEASED=/tmp/testfan-21fbaa2

enter_released() {
    exec {lock}</tmp && flock "$lock"
    rm -rf "$RELEASED"
    cp -r "$FIXTURES/21fbaa2" "$RELEASED"
    cd "$RELEASED/runs" || return
}

teardown() {
    [[ -z ${lock:-} ]] || rm -rf "$RELEASED"
}

@test "a run of format 1 has every fact that it had when it was written" {
    cp -r "$FIXTURES/journal/format-1" r
    has_facts r/expected.json testfan report r
    run -1 testfan status r

    run -0 testfan report r --test test_fails
    contains "$output" "self.assertEqual(1, 2)"
    contains "$output" "some output"
    for format in table easybuild4 easybuild5 junit markdown html trace; do
        contains "$(testfan report r --format "$format")" test_outcomes
    done
    cmp r/journal "$FIXTURES/journal/format-1/journal"
}

@test "the runs, reruns and imports of 21fbaa2 report the values that it reported" {
    enter_released
    for folder in whole rerun import rerun-of-log nights/*; do
        has_facts "$folder/results.json" testfan report "$folder"
    done
    has_facts ../expected/cut.json testfan report cut
    has_facts ../expected/rerun.merged.json testfan report rerun --merged
    has_facts ../expected/rerun-of-log.merged.json testfan report rerun-of-log --merged
    has_facts ../expected/diff.json testfan diff nights/mon nights/tue
    run -1 testfan status whole
    run -3 testfan status cut
    run -0 testfan status rerun --merged
}

@test "the history of 21fbaa2 is the same with its cache files and without" {
    enter_released
    has_facts ../expected/history.json testfan history nights
    rm nights/*/digest
    has_facts ../expected/history.json testfan history nights
}

@test "a run that was killed under 21fbaa2 is resumed, and keeps what it had" {
    enter_released
    MARK=$BATS_TEST_TMPDIR/mark run -1 testfan resume cut
    same "$(outcomes whole)" "$(outcomes cut)"
    same "2 1" "$(json cut '"\(.run.sessions) \(.suites[].tests[] | select(.name == "Steps::test_1").attempts)"')"
}
