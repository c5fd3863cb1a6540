#!/usr/bin/env bats
# No shortcut changes an outcome: what fails with one is tried again without.
load common

# field RUN TEST FILTER: a part of one test's JSON.
field() {
    json "$1" ".suites[].tests[] | select(.name == \"$2\") | $3"
}

# A crash in the middle splits the suite at a known place.
split_suite() {
    write t/test_order.py <<END
import os, unittest
seen = []
class A(unittest.TestCase):
    def test_registers(self): seen.append(1)
class B(unittest.TestCase):
    def test_1_crashes(self): os.abort()
    def test_2_uses(self):
        $1
END
}

cascade_suite() {
    write t/test_cascade.py <<'END'
import unittest
group = []
class T(unittest.TestCase):
    def test_00_is_wrong(self): self.assertEqual(1, 2)
    def test_01_passes(self): pass
    def test_02_spoils(self):
        group.append(1)
        self.fail("wrong sum")
for n in range(3, 33):
    setattr(T, f"test_{n:02}", lambda self: self.assertFalse(group, "the group exists already"))
END
}

@test "a test that needs an earlier one passes after it, and the next run does not split" {
    split_suite 'self.assertTrue(seen)'
    run -1 testfan run t -o run
    contains "$output" "test_order::B::test_2_uses failed only without the tests that precede it"
    same "passed false split 2" "$(field run B::test_2_uses '"\(.outcome) \(.flaky) \(.blamed) \(.attempts)"')"
    run -1 testfan run t -o next --timings run
    contains "$output" "test_order is not split"
    run -1 testfan run t -o third --timings next
    contains "$output" "test_order is not split"
}

@test "a skip for want of an earlier test does not hide a failure" {
    split_suite 'self.fail("real bug") if seen else self.skipTest("nothing was built")'
    run -1 testfan run t -o run
    same "failed split" "$(field run B::test_2_uses '"\(.outcome) \(.blamed)"')"
    run testfan report run --test test_2_uses
    contains "$output" 'self.fail("real bug")'
}

@test "--no-trials keeps the first outcome, and says that it is not confirmed" {
    split_suite 'self.assertTrue(seen)'
    run -1 testfan run t -o run --no-trials
    contains "$output" "not confirmed without shortcuts"
    same "failed true" "$(field run B::test_2_uses '"\(.outcome) \(.unconfirmed)"')"
}

@test "only the culprit of a cascade fails, and the next run ends its process" {
    cascade_suite
    run -1 testfan run t -o run -j 1
    same "2 0" "$(json run '"\(.failing) \(.totals.flaky)"')"
    same "cascade T::test_02_spoils" "$(field run T::test_17 '"\(.blamed) \(.culprits[-1])"')"
    run -1 testfan run t -o next -j 1 --timings run
    same "2 1" "$(json next .failing) $(field next T::test_17 .attempts)"
}

@test "one trial confirms failures that follow each other and owe nothing to it" {
    write t/test_wrong.py <<'END'
import unittest
open("loads", "a").write("load\n")
class T(unittest.TestCase):
    def test_1(self): self.fail("wrong sum")
    def test_2(self): self.fail("wrong sum")
    def test_3(self): self.fail("wrong sum")
END
    run -1 testfan run t -o run -j 1 --retries 0
    same "3 2" "$(json run .failing) $(wc -l <loads)"
    same "[]" "$(json run '[.suites[].tests[].unconfirmed // empty] | tojson')"
}

@test "no cascade is blamed on a failure that passes in the control, and spoils all the same" {
    write t/test_once.py <<'END'
import unittest
warned = []
class T(unittest.TestCase):
    def warns(self):
        warned.append(1)
        self.assertEqual(warned, [1], "no warning")
    def test_0(self): warned.append(1)
    test_1 = test_2 = warns
END
    run -1 testfan run t -o run -j 1 --retries 0
    same "2 null" "$(json run .failing) $(field run T::test_2 .blamed)"
    same '["split","template"]' "$(field run T::test_2 '.trials[-1].shortcuts | tojson')"
}

@test "a test that fails in a fork passes in a fresh interpreter, also in a merged rerun" {
    write t/test_fork.py <<'END'
import os, unittest
class T(unittest.TestCase):
    def test_fresh(self):
        self.assertFalse(os.path.exists("broken"))
        with open("/proc/self/stat") as stat:
            never_ran_exec = int(stat.read().rsplit(")")[-1].split()[6]) & 0x40
        self.assertFalse(never_ran_exec, "forked")
END
    run -0 testfan run t -o run
    same "passed template" "$(field run T::test_fresh '"\(.outcome) \(.blamed)"')"
    run -0 testfan run t -o next --timings run
    same "1 null" "$(field next T::test_fresh '"\(.attempts) \(.trials)"')"

    sed -i "s|\"broken\"|\"$PWD/broken\"|" t/test_fork.py
    touch broken
    run -1 testfan run t -o first
    rm broken
    run -0 testfan rerun first -o second
    same "passed template" "$(testfan report second --merged --format json | jq -r '"\(.verdict) \(.suites[0].tests[0].blamed)"')"
}

@test "without retries a flaky test still fails, and a true failure is confirmed" {
    write t/test_flaky.py <<END
import os, unittest
class T(unittest.TestCase):
    def test_1_flaky(self):
        first = not os.path.exists("$PWD/ran")
        open("$PWD/ran", "w").close()
        self.assertFalse(first)
    def test_2_wrong(self): self.assertEqual(1, 2)
END
    run -1 testfan run t -o run
    same "failed null true" "$(field run T::test_1_flaky '"\(.outcome) \(.blamed) \(.unconfirmed)"')"
    same "failed null 1" "$(field run T::test_2_wrong '"\(.outcome) \(.unconfirmed) \(.attempts)"')"
}

@test "a known failure gets no trial, but is still named as a culprit" {
    cascade_suite
    run -1 testfan run t -o first -j 1
    testfan known first >known.txt
    run -0 testfan run t -o run -j 1 --known-failures known.txt
    same "null null" "$(field run T::test_02_spoils '"\(.trials) \(.unconfirmed)"')"
    same "T::test_02_spoils" "$(field run T::test_17 '.culprits[-1]')"
}

@test "a trial's process runs its exit handlers" {
    write t/test_exit.py <<'END'
import atexit, unittest
atexit.register(lambda: print("ended", file=open("ends", "a"), flush=True))
class T(unittest.TestCase):
    def test_fails(self): self.fail("no")
END
    run -1 testfan run t -o run
    same 1 "$(field run T::test_fails '.trials | length')"
    same 2 "$(wc -l <ends)"
}

@test "only a skip that the project chose as the test ran is in doubt after a split" {
    write t/test_skips.py <<'END'
import os, unittest
class A(unittest.TestCase):
    def test_crashes(self): os.abort()
class B(unittest.TestCase):
    def test_calls(self): self.skipTest("a")
    def test_raises(self): raise unittest.SkipTest("b")
    @unittest.skip("c")
    def test_marked(self): pass
    def test_imports(self):
        try: import nothing_of_the_kind
        except ImportError: self.skipTest("d")
    def test_constructor_that_dynamo_traces(self):
        self.assertNotIn("__init__", vars(unittest.SkipTest))
class C(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise unittest.SkipTest("e")
    def test_class(self): pass
END
    write t/test_skips_pytest.py <<'END'
import os, pytest
def test_crashes(): os.abort()
def test_pytest(): pytest.skip("f")
def test_import(): pytest.importorskip("nothing_of_the_kind")
END
    local python framework doubted='[.suites[].tests[] | select(.outcome == "skipped" and .unconfirmed).name]'
    for python in "$TEST_PYTHON" ${OTHER_PYTHONS-}; do
        for framework in "" pytest; do
            rm -rf run
            run -1 testfan run t -o run --no-trials --python "$python" ${framework:+--framework pytest}
            same "B::test_calls B::test_raises C::test_class test_pytest" \
                "$(json run "$doubted | sort | join(\" \")")"
            same 1 "$(json run .totals.passed)"
        done
    done
}

@test "tests that an earlier pass has spoilt fail, though each would also spoil the other" {
    write t/test_once.py <<'END'
import unittest
warned = []
def warns():
    warned.append(1)
    return len(warned) == 1
class T(unittest.TestCase):
    def test_1_uses_it_up(self): warns()
    def test_2_expects(self): self.assertTrue(warns())
    def test_3_expects(self): self.assertTrue(warns())
END
    run -1 testfan run t -o run
    same "passed failed failed" "$(json run '[.suites[].tests[].outcome] | join(" ")')"
}

@test "a test that an earlier pass has spoilt fails, though a shortcut would also fail it" {
    write t/test_twice.py <<'END'
import unittest
spoilt = []
def is_fork():
    with open("/proc/self/stat") as stat:
        return bool(int(stat.read().rsplit(")")[-1].split()[6]) & 0x40)
class T(unittest.TestCase):
    def test_1_spoils(self): spoilt.append(1)
    def test_2_only_forked(self): self.assertFalse(is_fork(), "forked")
    def test_3_either(self): self.assertFalse(bool(spoilt) or is_fork(), "either")
END
    write t/test_cascade.py <<'END'
import unittest
spoilt = []
class T(unittest.TestCase):
    def test_1_passes(self): spoilt.append(1)
    def test_2_fails(self): self.fail(spoilt.append(1))
    def test_3_follows_both(self): self.assertTrue(not spoilt)
END
    run -1 testfan run t -o run -j 1
    same "passed template" "$(field run T::test_2_only_forked '"\(.outcome) \(.blamed)"')"
    same "failed null" "$(field run T::test_3_either '"\(.outcome) \(.blamed)"')"
    same "failed null" "$(field run T::test_3_follows_both '"\(.outcome) \(.blamed)"')"
}
