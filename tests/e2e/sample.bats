#!/usr/bin/env bats
# --sample and the rule "skip". tests/unit/test_sample.c has the choice of tests.
load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    export RAN=$PWD/ran
    write tree/test_many.py <<'EOF'
import atexit, os, unittest

def body(self):
    with open(os.environ["RAN"], "a") as file:
        print(f"{type(self).__name__}::{self._testMethodName}", file=file)
    self.assertFalse(os.environ.get("FAIL"))
    if os.environ.get("DIE"):
        atexit.register(os._exit, 3)

for kind, count in ("Large", 20), ("Small", 2):
    names = [f"test_{i}" for i in range(count) if f"{kind}::test_{i}" != os.environ.get("GONE")]
    globals()[kind] = type(kind, (unittest.TestCase,), dict.fromkeys(names, body))
EOF
}

names() {
    outcomes "$1" | cut -f2
}

@test "a sample runs the listed tests of each class, and the verdict says so" {
    run -0 testfan run tree -o run --sample 4 -j 2
    contains "${lines[-1]}" "warning: sample"
    contains "$output" "test_many: 4 of 22"
    same "$(names run)" "$(LC_ALL=C sort ran)"
    same $'Large\nLarge\nSmall\nSmall' "$(names run | cut -d: -f1)"
    same "$(names run)" "$(testfan list tree --tests --sample 4 | cut -d: -f3- | LC_ALL=C sort)"

    run -0 testfan run tree -o whole --sample 22 --fail-on all
    run -2 testfan run tree -o none --sample 0
    run -2 testfan run tree -o run --resume --sample 5
    contains "$output" "another --sample"
}

@test "resume keeps the sample" {
    write rules.ini <<<"[command stop]
command = test -e stopped || { touch stopped; sleep 60; }
[suite test_many]
after = stop"
    testfan run tree -o run --sample 3 --config rules.ini 3>&- &
    wait_for 30 test -e stopped
    kill $! && ! wait $! || false
    run -0 testfan resume run
    same 3 "$(wc -l <ran)"
    same sample "$(json run '.warnings[]')"
}

@test "against a baseline the rest is unselected, but a test that the sample lost is missing" {
    run -0 testfan run tree -o whole
    run -0 testfan run tree -o sample --sample 4 --baseline whole
    same "18 0" "$(testfan diff whole sample --format json | jq -r '"\(.unselected) \(.missing | length)"')"
    local chosen
    chosen=$(names sample | head -1)
    GONE=$chosen run -1 testfan run tree -o lost --sample 4 --baseline whole
    same "$chosen" "$(testfan diff whole lost --format json | jq -r '.missing[].name')"

    run -0 testfan run tree -o later --baseline sample
    same baseline_incomplete "$(json later '.warnings[]')"
    same 0 "$(testfan diff sample later --format json | jq '.added | length')"
}

@test "a rerun stands only for a suite whose sample it holds" {
    DIE=1 run -1 testfan run tree -o whole
    run -0 testfan rerun whole -o smaller --sample 4
    contains "$output" narrowed
    same "failed 0" "$(testfan report smaller --merged --format json | jq -r '"\(.verdict) \(.warnings | length)"')"

    DIE=1 run -1 testfan run tree -o sample --sample 4
    run -0 testfan rerun sample -o alike
    contains "$(testfan report alike --merged)" "Verdict: passed (0 of 4 tests failed; warning: sample)"
    run -0 testfan rerun sample -o all --sample all
    contains "$(testfan report all --merged)" "Verdict: passed (0 of 22 tests failed)"
}

@test "a sample hides no failure of a command that has run all its tests" {
    echo '<testsuite><testcase name="a"><failure/></testcase><testcase name="b"><failure/></testcase></testsuite>' >made.xml
    printf '[command cases]\ncommand = cp made.xml out.xml\njunit = out.xml\n' >rules.ini
    run -1 testfan run tree -o run --config rules.ini -i cases --sample 1
    same 2 "$(json run .failing)"
}

@test "tests that a rule skips do not run, and have the rule as their reason" {
    write tree/test_plain.py <<'EOF'
import pytest

@pytest.mark.parametrize("text", ["a,b", "a"])
def test_text(text):
    assert text == "a"
EOF
    write rules.ini <<'EOF'
[suite test_*]
skip = Large::*, test_1
skip = test_text[a,b]
[command broken]
command = false
skip = *
EOF
    run -0 testfan run tree -o run --config rules.ini
    same Small::test_0 "$(cat ran)"
    same "2 23" "$(json run '"\(.totals.passed) \(.totals.skipped)"')"
    contains "$(testfan report run --test Small::test_1)" "the configuration says: skip = test_1"
}
