# diff, known and history, as a user runs them.
load common

# night RUN [OPTION...]: runs the tests, whose outcomes follow the variable NIGHT.
night() {
    write tests/test_a.py <<'PY'
import os, pytest
later = os.environ["NIGHT"] == "2"

def test_breaks(): assert not later
def test_mended(): assert later
def test_skips(): later and pytest.skip("no GPU")
if not later:
    def test_removed(): pass

@pytest.mark.parametrize("text", ["a b", "a # b", "*", "] if gpu=1", '"', "fine"])
def test_odd(text): assert text == "fine"
PY
    echo 'def test_b(): pass' | write tests/test_b.py
    testfan run tests --python "$TEST_PYTHON" -o "$@" >/dev/null
}

names() {
    jq -r "[.$1[].name] | join(\" \")" <<<"$output"
}

@test "diff sorts the changes, and history says when each failure began" {
    NIGHT=1 run -1 night runs/b-monday
    NIGHT=2 run -1 night runs/a-tuesday -x test_b

    run -1 testfan diff runs/b-monday runs/a-tuesday --format json
    same test_breaks "$(names new_failures)"
    same test_mended "$(names fixed)"
    same test_skips "$(names newly_skipped)"
    same test_removed "$(names missing)"
    same '5 [] []' "$(jq -r '"\(.still_failing | length) \(.added) \(.environment)"' <<<"$output")"
    run -1 testfan diff runs/b-monday runs/a-tuesday
    contains "$output" "3 regressions"
    run -1 testfan diff runs/b-monday runs/a-tuesday --format markdown
    contains "$output" "test_a::test_breaks"
    run -0 testfan diff runs/a-tuesday runs/a-tuesday

    run -0 testfan history runs
    contains "$output" $'test_a::test_breaks\n      since a-tuesday, 1 run'
    contains "$output" "since b-monday, 2 runs"
    rm runs/*/digest
    same "$output" "$(testfan history runs)"
}

@test "diff of an incomplete run gives status 3, unless it already has a regression" {
    cp -r "$FIXTURES"/21fbaa2/runs/{whole,cut} .
    run -3 testfan diff cut cut
    contains "$output" "The new run is incomplete"
    contains "$output" "No regression found"
    run -1 testfan diff whole cut
    contains "$output" "The new run is incomplete"
    contains "$output" "2 regressions (2 missing"
}

@test "the file that known prints accepts exactly the run's failures" {
    NIGHT=1 run -1 night first
    testfan known first >known.txt
    NIGHT=1 night second --known-failures known.txt
    same 6 "$(json second '[.suites[].tests[] | select(.known)] | length')"

    NIGHT=2 run -1 night third --known-failures known.txt --baseline second
    contains "$(testfan report third --format markdown)" "Known failures that now pass"
    testfan known third >known.txt
    NIGHT=2 night fourth --known-failures known.txt --baseline second
}

@test "bad input is named" {
    mkdir empty
    run -2 testfan diff empty empty
    contains "$output" empty
    run -2 testfan diff a b --format html
    contains "$output" "table, json and markdown"
    run -2 testfan history empty
    contains "$output" "holds no runs"
    printf 'a::b\r\na::c if gpus=A100\r\n' >known.txt
    NIGHT=1 run -2 night first --known-failures known.txt
    contains "$output" "known.txt:2:"
}
