# Run folders of every released format open whole. The fixtures are never rewritten.
#
# format-1 has two sessions, every outcome, retries, a known failure, an exclusion and a baseline.
load common

@test "a run of format 1 has every fact that it had when it was written" {
    cp -r "$FIXTURES/journal/format-1" r
    testfan report r --format json >found.json
    # Later releases may add keys.
    # shellcheck disable=SC2016
    same "" "$(jq -c --slurpfile found found.json 'tostream | select(length == 2) |
        . as [$path, $value] | select(($found[0] | getpath($path)) != $value)' r/expected.json)"
    run -1 testfan status r

    run -0 testfan report r --test test_fails
    contains "$output" "self.assertEqual(1, 2)"
    contains "$output" "some output"
    for format in table easybuild4 easybuild5 junit markdown html trace; do
        contains "$(testfan report r --format "$format")" test_outcomes
    done
    cmp r/journal "$FIXTURES/journal/format-1/journal"
}
