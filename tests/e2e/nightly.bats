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
    contains "$(cat known.txt)" "test_a::test_removed  if outcome=missing"
    contains "$(cat known.txt)" "test_a::test_skips  if outcome=skipped"
    NIGHT=2 night fourth --known-failures known.txt --baseline second
    same "$(grep . known.txt | sort)" "$(testfan known fourth | grep . | sort)"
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

# worsening RUN [OPTION...]: four tests that fail, and of which $WORSE then fails otherwise.
worsening() {
    write tests/test_w.py <<'PY'
import os, time, unittest
worse = os.environ.get("WORSE")

class T(unittest.TestCase):
    def test_crash(self):
        worse == "crash" and os.abort()
        self.assertAlmostEqual(1.0, time.time())

    def test_error(self):
        worse == "error" and __import__("absent")
        self.fail('a "quote" # [ \\ if gpu=1 \u00b1\u00a0\033[1m in /tmp/%d' % os.getpid())

    def test_earlier(self):
        assert worse != "earlier"
        assert str(os.urandom(4)) == ""

    def test_subtests(self):
        for i in range(3):
            with self.subTest(i=i):
                self.assertGreater(i, 1 if worse == "subtests" else 0)
PY
    testfan run tests --python "$TEST_PYTHON" --framework unittest -o "$@" >/dev/null
}

@test "a baseline and known failures forgive only the failure that they recorded" {
    run -1 worsening old
    testfan known old >known.txt
    worsening listed --known-failures known.txt
    worsening compared --baseline old
    same "$(cat known.txt)" "$(testfan known listed)"

    for kind in crash error earlier subtests; do
        WORSE=$kind run -1 worsening $kind --known-failures known.txt
        same "T::test_$kind" "$(json $kind '.suites[].tests[] | select(.known | not) | .name')"
        run -1 testfan diff old $kind --format json
        same "T::test_$kind" "$(names new_failures)"
    done
    contains "$(testfan diff old crash)" "; before, failed: AssertionError: 1.0 != "
    contains "$(testfan report subtests)" "known only as 1 failure, not 2"
    contains "$(testfan report error --test '*test_error')" 'known only as failed: AssertionError: a'
}
