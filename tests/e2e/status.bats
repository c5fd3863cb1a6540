#!/usr/bin/env bats
# What status shows of a run that is still going, and where a run's time went.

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

@test "a test that hangs in its trial too has that time counted" {
    write t/test_a.py <<'PY'
import time, unittest
class T(unittest.TestCase):
    def test_hangs(self): time.sleep(99)
PY
    run -1 testfan run t -o run -j 1 --timeout 0.5
    same true "$(json run '.usage.testing * .run.seconds > 1.5 * .suites[0].seconds')"
}

@test "status names a trial that is running, and the causes of a run that has ended" {
    write t/test_a.py <<'PY'
import os, time, unittest
class T(unittest.TestCase):
    def test_a(self):
        while os.path.exists("TRIED") and not os.path.exists("GO"): time.sleep(0.05)
        open("TRIED", "w").close()
        raise OSError("disk full")
PY
    testfan run t -o run -j 1 --timeout 100 3>&- &
    wait_for 60 shows "Running longest: a trial of test_a on "
    touch GO
    wait $! || (($? == 1))
    shows "1  OSError: disk full"
}
