#!/usr/bin/env bats
# Plain commands from the configuration.
load common

# commands STATUS [OPTION...]: runs the configuration on standard input, as site/tests.ini.
commands() {
    write site/tests.ini
    run "-$1" testfan run --config site/tests.ini -o run "${@:2}"
}

tests() {
    outcomes "${1:-run}" | tr '\t' ' '
}

# report FILE: a JUnit file in which "good" passes, and "bad" has the element on standard input.
report() {
    write "$1" <<EOF
<testsuite name="unit"><testcase name="good" time="2"/><testcase name="bad">$(cat)</testcase>
</testsuite>
EOF
}

@test "a command is judged by its exit status" {
    commands 1 <<'EOF'
[command passes]
command = test -f tests.ini && test "a # b" != a  # In the file's folder.
[command fails]
command = echo first; echo the cause; exit 3
[command skips]
command = exit 77
[command crashes]
command = kill -SEGV $$
[command hangs]
command = sleep 600
timeout = 0.3s
[command lines]
cwd = ..
args = "x y"
command =
    cd site
    test "$1" = "x y"
[command nowhere]
cwd = missing
command = true
EOF
    same "crashes crashes crashed
fails fails failed
hangs hangs timed_out
lines lines passed
nowhere nowhere error
passes passes passed
skips skips skipped" "$(tests)"
    run -0 testfan report run --test fails
    contains "$output" "exited with status 3: the cause"
    contains "$output" first
}

@test "the cases of a JUnit file become tests, and can be run again" {
    report site/made.xml <<<'<failure message="too far">at line 3</failure>'
    commands 1 <<'EOF'
[command check]
command = echo chatter; cp made.xml out.xml; exit 1
junit = out.xml
EOF
    same $'check unit::bad failed\ncheck unit::good passed' "$(tests)"
    run -0 testfan report run --test '*bad'
    contains "$output" "at line 3"
    contains "$output" chatter

    report site/made.xml </dev/null
    run -1 testfan rerun run --tests -o again
    same $'check (exit) error\ncheck unit::bad passed' "$(tests again)"
}

@test "a retry runs the command again" {
    report site/first.xml <<<'<failure/>'
    report site/second.xml </dev/null
    commands 0 --retries 1 <<'EOF'
[command check]
command = cp first.xml out.xml; cp second.xml first.xml
junit = out.xml
EOF
    same "2 1" "$(json run '.totals | "\(.passed) \(.flaky)"')"
}

@test "without a fresh and whole JUnit file, nothing passes" {
    report site/stale.xml </dev/null
    commands 1 <<'EOF'
[command stale]
command = true
junit = stale.xml
[command missing]
command = true
junit = missing.xml
[command torn]
command = head -c 60 stale.xml >torn.xml
junit = torn.xml
[command empty]
command = echo '<testsuites/>' >empty.xml
junit = empty.xml
[command hangs]
command = cp stale.xml hangs.xml; sleep 600
junit = hangs.xml
timeout = 0.3s
[command skips]
command = exit 77
junit = skips.xml
EOF
    same "empty (load) error
hangs (load) timed_out
missing (load) error
skips skips skipped
stale (load) error
torn (load) error" "$(tests)"
    contains "$output" "is from before"
    [[ -s site/stale.xml ]]
}

@test "a command gets the GPUs that it asks for" {
    commands 0 --gpus 5,7 <<'EOF'
[command one]
command = echo "$CUDA_VISIBLE_DEVICES" | grep -x '[57]'
[command all]
command = test "$CUDA_VISIBLE_DEVICES" = 5,7
gpus = all
[command none]
command = test "${CUDA_VISIBLE_DEVICES-unset}" = ""
gpus = none
EOF
    same 3 "$(json run .totals.passed)"
}
