#!/usr/bin/env bats
# What status shows of a run that is still going.

load common

shows() {
    output=$(testfan status run) || true
    [[ $output == *"$1"* ]]
}

@test "status names the running test and the causes so far, and its clock goes on" {
    write t/test_a.py <<'PY'
import os, time, unittest
class T(unittest.TestCase):
    def test_a(self): raise OSError("disk full")
    def test_b(self):
        while not os.path.exists("GO"): time.sleep(0.05)
PY
    testfan run t -o run -j 1 --no-trials --timeout 100 3>&- &
    wait_for 60 shows "Running longest: test_a::T::test_b on "
    contains "$output" "1  OSError: disk full"
    first=${output%%:*}
    clock_moved() { shows "Running for" && [[ ${output%%:*} != "$first" ]]; }
    wait_for 60 clock_moved
    touch GO t/GO
    wait $! || (($? == 1))
    [[ ! -e run/bulletin ]]
    run -1 shows "Running"
}
