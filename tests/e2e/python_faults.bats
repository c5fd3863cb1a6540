# Crashes, hangs and poison are laid on the right test, and cost no other its result.
load common
load python

@test "a crash, an exit and a hang each get an outcome, their output and their stack" {
    write test_deaths.py <<'PY'
import ctypes, os, time, unittest
def deep_down():
    ctypes.string_at(0)
class T(unittest.TestCase):
    def test_a(self):
        print("from" + " a passing test")
    def test_b(self):
        print("last" + " words", end="")
        deep_down()
    def test_c(self):
        os._exit(0)
    def test_d_hangs(self):
        time.sleep(600)
    def test_e(self):
        pass
PY
    for framework in unittest pytest; do
        fan --framework $framework -j 1 --timeout 2s
        have "test_deaths T::test_a passed" "test_deaths T::test_b crashed" \
            "test_deaths T::test_c crashed" "test_deaths T::test_d_hangs timed_out" \
            "test_deaths T::test_e passed"
        contains "$(detail '*test_b')" "last words"
        contains "$(detail '*test_b')" "in deep_down"
        [[ $(detail '*test_b') != *"from a passing test"* ]]
        contains "$(detail '*test_d_hangs')" "line 13 in test_d_hangs"
    done
}

@test "a crash in a class's fixture happens once, and stands for the whole class" {
    write test_fixture.py <<'PY'
import os, unittest
class A(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        with open("trace", "a") as trace:
            trace.write("x")
        os.abort()
    def test_1(self): pass
    def test_2(self): pass
class B(unittest.TestCase):
    def test(self): pass
PY
    for framework in unittest pytest; do
        fan --framework $framework -j 1
        have "test_fixture A::test_1 crashed" "test_fixture A::test_2 crashed" \
            "test_fixture B::test passed"
        same xx "$(cat trace)" # The second is a trial.
        rm trace
    done
}

# crashing_suite CRASHES PASSES: a suite in which the first tests crash, and the rest pass.
crashing_suite() {
    write test_ops.py <<PY
import os, unittest
class T(unittest.TestCase): pass
for i in range($1): setattr(T, "test_add_%04d" % i, lambda self: os._exit(139))
for i in range($2): setattr(T, "test_mul_%04d" % i, lambda self: None)
PY
}

@test "the crashes of one operator cost the suite's other tests nothing" {
    crashing_suite 50 300
    fan -j 1
    same "50 300" "$(json run '"\(.totals.crashed) \(.totals.passed)"')"
}

@test "a suite that keeps crashing is given up, but only between its crashes" {
    crashing_suite 2000 0
    fan -j 1 --retries 1
    same "2000 true" "$(json run '.totals | "\(.crashed + .not_run) \(.crashed | . >= 40 and . < 55)"')"
    contains "$output" "40 tests in a row crashed or timed out"

    crashing_suite 2000 1
    fan -j 1
    same "1 true" "$(json run '.totals | "\(.passed) \(.crashed < 100)"')"
}

@test "faults in loading and at exit are reported" {
    echo 'import absent_module' >test_import.py
    echo 'def broken(:' >test_syntax.py
    echo 'import os; os.abort()' >test_abort.py
    echo 'import sys; sys.exit(0)' >test_silent.py
    write test_exit.py <<'PY'
import atexit, os, unittest
atexit.register(os.abort)
class T(unittest.TestCase):
    def test(self): pass
PY
    for framework in unittest pytest; do
        fan --framework $framework -j 1
        have "test_import (load) error" "test_syntax (load) error" "test_abort (load) crashed" \
            "test_silent (load) error" "test_exit T::test passed" "test_exit (exit) crashed"
        contains "$output" "No module named 'absent_module'"
    done
}

@test "a script that fails after its tests is reported" {
    write test_leak.py <<'PY'
import unittest
class T(unittest.TestCase):
    def test(self): pass
if __name__ == "__main__":
    unittest.main(exit=False)
    raise RuntimeError("a leak")
PY
    fan
    have "test_leak T::test passed" "test_leak (exit) error"
}

@test "no test runs in a process that a failure has poisoned" {
    write test_poison.py <<'PY'
import unittest
poisoned = []
class T(unittest.TestCase):
    def test_a(self):
        poisoned.append(True)
        raise RuntimeError("CUDA error: device-side assert triggered")
    def test_b(self):
        with open("trace", "a") as trace:
            print(poisoned, file=trace)
PY
    for framework in unittest pytest; do
        fan --framework $framework -j 1
        same "[]" "$(cat trace)"
        rm trace
    done
}

@test "an idle slot takes tests from behind a long one, and each runs once" {
    write test_split.py <<'PY'
import os, time, unittest
class T(unittest.TestCase):
    pass
def make(number):
    def test(self):
        with open("trace", "a") as trace:
            print(number, file=trace)
        time.sleep(0.02)
        while number == 20 and "\n59\n" not in open("trace").read():
            time.sleep(0.02)
    return test
for number in range(60):
    setattr(T, "test_%02d" % number, make(number))
PY
    for framework in unittest pytest; do
        fan --framework $framework -j 2 --timeout 60s
        same 60 "$(json run .totals.passed)"
        same "$(seq 0 59)" "$(sort -n trace)"
        rm trace
    done
}

@test "a test that writes to the agent's descriptor ends its process, and passes nothing" {
    write test_scribble.py <<'PY'
import os, unittest
class T(unittest.TestCase):
    def test_a(self):
        for fd in os.listdir("/proc/self/fd"):
            if os.path.realpath("/proc/self/fd/" + fd).endswith("/events"):
                os.write(int(fd), b"noise")
    def test_b(self): pass
PY
    fan
    have "test_scribble T::test_a crashed" "test_scribble T::test_b passed"
}
