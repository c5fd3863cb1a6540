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
    silent jq -c --slurpfile found "$BATS_TEST_TMPDIR/found.json" 'tostream | select(length == 2) |
        . as [$path, $value] | select(($found[0] | getpath($path)) != $value)' "$1"
}

# The journals name their tests and their baseline by this path. The lock is for other checkouts.
RELEASED=/tmp/testfan-21fbaa2

enter_released() {
    exec {lock}</tmp
    flock "$lock"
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
    cmp r/journal "$FIXTURES/journal/format-1/journal"
}

@test "each format gives the counts and the failures of a run of format 1" {
    cp -r "$FIXTURES/journal/format-1" r
    local counts="11 tests: 3 passed (1 flaky), 1 failed, 2 errors, 1 crashed, 1 timed out, 1 skipped"

    run -0 testfan report r --format table
    contains "$output" "3 suites, $counts, 1 xfailed, 1 xpassed."
    contains "${lines[-1]}" "Verdict: failed (5 regressions against /tmp/example/base"

    run -0 testfan report r --format markdown
    contains "${lines[0]}" "Tests failed"
    contains "$output" "$counts, 1 xfailed, 1 xpassed;"

    run -0 testfan report r --format easybuild4
    contains "$output" $'1 test failure, 3 test errors (out of 10):\nFailed tests (suites/files):'
    same $'* test_outcomes\n* test_unloadable' "$(grep '^\*' <<<"$output")"

    run -0 testfan report r --format easybuild5
    contains "$output" $'\ttest_outcomes (2 failed, 2 passed, 2 skipped, 3 errors)'
    contains "$output" $'\ttest_unloadable (Undetected or did not run properly)'

    run -0 testfan report r --format junit
    same $'test_outcomes 9 2 2 3\ntest_resumed 1 0 0 0\ntest_unloadable 1 0 1 0' \
        "$(awk -F'"' '/^<testsuite / { print $2, $4, $6, $8, $10 }' <<<"$output")"

    run -0 testfan report r --format html
    same "failed 11 3 6" "$(sed -n 's|.* id="page">\(.*\)</script>.*|\1|p' <<<"$output" |
        jq -r '"\(.verdict) \(.totals | "\(.tests) \(.passed) \(.failing)")"')"

    run -0 testfan report r --format trace
    same "test_outcomes:6 test_resumed:2 test_unloadable:2" "$(jq -r '[.traceEvents[] |
        select(.cat == "suite").name] | group_by(.) | map("\(.[0]):\(length)") | join(" ")' <<<"$output")"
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
