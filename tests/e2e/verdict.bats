#!/usr/bin/env bats
# Warnings, --fail-on, and what reruns and baselines may not forgive.
load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    write t/test_good.py <<<'def test_ok(): pass'
}

verdict() {
    testfan report "$@" --format json | jq -r '[.verdict, .reason_kind] + .warnings | join(" ")'
}

@test "a warning stands in the verdict's line of every format, and --fail-on is kept" {
    write t/test_empty.py <<<$'if False:\n    def test_kernel(): pass'
    run -0 testfan run t -o one --easybuild
    contains "$output" "Verdict: passed (0 of 1 test failed; warning: empty)"
    same "passed clean empty" "$(verdict one)"
    for format in table markdown html easybuild5; do
        contains "$(testfan report one --format $format)" "test failed; warning: empty"
    done

    run -0 testfan run --fail-on flaky crashes t -o two
    run -1 testfan run t -o three --easybuild --fail-on Flaky,empty
    contains "$output" "testfan_verdict failed!"
    contains "$output" "--fail-on refuses empty"
    [[ ! -e t/test-reports ]]
    run -1 testfan status three
    run -1 testfan resume three
    run -1 testfan rerun three -o four
    contains "$(testfan report three --format junit)" '<testcase classname="testfan" name="(run)"'
}

@test "an unknown kind is refused, with a list that the manual explains" {
    run -2 testfan run t -o one --fail-on flaky crashs
    contains "$output" '--fail-on: "crashs" is not a kind of warning; there are all, flaky, damage,'
    [[ ! -e one ]]
    kinds=${output#*there are all, }
    for kind in ${kinds//,/}; do
        grep -q "^| .*\`$kind\`" "$ROOT/docs/reference/verdict.md"
    done
    run -2 testfan run t -o one --fail-on ''
}

@test "a run in which every test skipped fails" {
    write s/test_a.py <<<$'import pytest\npytest.importorskip("no_such_package")\ndef test_a(): pass'
    run -1 testfan run s -o one --max-failed 5
    contains "$output" "Verdict: failed (no test ran: 1 skipped)"
}

@test "a baseline does not forgive a suite that cannot be loaded" {
    write t/test_bad.py <<<'import no_such_module'
    run -1 testfan run t -o one
    run -1 testfan run t -o two --baseline one
    same "failed unloaded" "$(verdict two)"
    run -0 testfan run t -o three --baseline one -x test_bad
}

@test "a test that is missing since the baseline fails an EasyBuild build" {
    write t/test_more.py <<<'def test_more(): pass'
    run -0 testfan run t -o one
    rm t/test_more.py
    run -1 testfan run t -o two --baseline one --easybuild
    contains "$output" "testfan_verdict failed!"
}

@test "a rerun that -k or -i narrows says so, and inherits the tolerance and the gate" {
    for name in a b; do
        write t/test_$name.py <<'PY'
import os
assert os.environ.get("FIXED")
def test_passes(): pass
def test_fails(): assert False
PY
    done
    run -1 testfan run t -o one --max-failed 2 --fail-on crashes
    export FIXED=1
    run -0 testfan rerun one -o filtered -- -k passes
    same "passed clean narrowed" "$(verdict filtered)"
    same "failed unloaded" "$(verdict filtered --merged)"
    run -0 testfan rerun filtered -o part -i test_a
    same "passed forgiven narrowed" "$(verdict part)"
    same "failed unloaded" "$(verdict part --merged)"
    run -0 testfan rerun part -o whole
    same "passed forgiven" "$(verdict whole --merged)"
    same "2 crashes" "$(json whole '"\(.run.max_failed) \(.run.fail_on[0])"')"
}

@test "a rerun in which a failed test skips or is gone says so" {
    write t/test_a.py <<'PY'
import os, pytest
@pytest.mark.skipif(os.environ.get("NOW") == "skips", reason="no GPU")
def test_a(): assert False
def test_b(): pass
if os.environ.get("NOW") == "gone":
    del test_a
PY
    run -1 testfan run t -o one
    for now in skips gone; do
        NOW=$now run -0 testfan rerun one -o $now
        same "passed clean narrowed" "$(verdict $now)"
        same "failed failures" "$(verdict $now --merged)"
    done
}

@test "a merged run finds its baseline by id, and tells of a test file that changed" {
    mkdir runs
    run -0 testfan run t -o runs/base
    write t/test_new.py <<<'def test_new(): assert False'
    run -1 testfan run t -o runs/one --baseline runs/base
    write t/test_new.py <<<'def test_new(): pass'
    run -0 testfan rerun runs/one -o runs/two
    mv runs moved
    same "passed clean builds_differ" "$(verdict moved/two --merged)"

    rm -r moved/base
    run -0 testfan run t -o runs/base
    run -3 testfan status moved/two --merged
    contains "$output" "now holds another run"
}

@test "a test of any project that skips for want of a second GPU runs with two" {
    write t/test_pair.py <<'PY'
import os, unittest
GPUS = len(os.environ["CUDA_VISIBLE_DEVICES"].split(","))
if GPUS > 1 and os.environ.get("BROKEN_LINK"):
    os.abort()
class Pair(unittest.TestCase):
    @unittest.skipIf(GPUS < 2, "Need at least 2 CUDA devices")
    def test_two(self): pass
PY
    run -0 testfan run t -o one --gpus 0,1
    same 2 "$(json one .totals.passed)"
    run -0 testfan run t -o two --gpus 0
    same "passed clean untested" "$(verdict two)"
    BROKEN_LINK=1 run -1 testfan run t -o three --gpus 0,1
    same "failed not_run load_faults" "$(verdict three)"
}
