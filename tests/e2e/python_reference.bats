# The project's own runner says which tests there are.
load common
load python

CASE='import unittest
class A(unittest.TestCase):
    def test(self): pass'

# each_python COMMAND...: runs it with $PYTHON set to each interpreter.
each_python() {
    for PYTHON in "$TEST_PYTHON" ${OTHER_PYTHONS:-}; do
        echo "with $PYTHON"
        "$@"
    done
}

package_follows_pytest() {
    fan -m pack -- --doctest-modules --ignore site/pack/test_net.py
    have "pack pack passed" "pack.broken (load) error" "pack.core pack.core.f failed" \
        "pack.test_a A::test passed" "pack.test_a test_name passed"
    same "[]" "$(json run '.warnings | tojson')"
}

@test "-m is pytest --pyargs, with doctests, --ignore and modules that cannot be imported" {
    printf '"""\n>>> 1\n1\n"""\n' | write site/pack/__init__.py
    printf 'def f():\n    """\n    >>> f()\n    2\n    """\n' >site/pack/core.py
    echo 'import missing_extension' >site/pack/broken.py
    touch site/pack/without_examples.py
    echo 'def test(): assert False' >site/pack/test_net.py
    write site/pack/test_a.py <<PY
$CASE
def test_name(): assert __name__ != "__main__"
if __name__ == "__main__":
    unittest.main(failfast=True)
PY
    export PYTHONPATH=$PWD/site
    each_python package_follows_pytest
}

@test "a warning says what only unittest would find, and --framework unittest runs it" {
    echo "$CASE" | write pack/tests.py
    echo "$CASE" >pack/test_a.py
    touch pack/__init__.py
    fan -m pack
    have "pack.test_a A::test passed"
    contains "$output" "pack/tests.py; try --framework unittest"
    fan pack -- -x
    contains "$output" "pack/tests.py; try --framework unittest"
    fan -m pack --framework unittest
    have "pack.test_a A::test passed" "pack.tests A::test passed"
    rm pack/test_a.py
    fan -m pack
    have "pack.tests A::test passed"
}

@test "in a pytest project, neither a __main__ block nor load_tests selects tests" {
    touch pytest.ini
    write test_a.py <<PY
$CASE
def load_tests(*_): return unittest.TestSuite()
def test_full(): assert False
if __name__ == "__main__":
    import pytest
    args = [__file__, "-k", "A"]
    pytest.main(args)
PY
    fan
    have "test_a A::test passed" "test_a test_full failed"
}

@test "a unittest project has the tests that discovery gives, whatever its __main__ blocks say" {
    local late='class B(unittest.TestCase):
    def test(self): self.assertEqual(__name__, "test_middle")'
    printf '%s\n' "$CASE" 'if __name__ == "__main__":' '    print(); unittest.main()' "$late" \
        >test_middle.py
    printf '%s\n' "$CASE" '    def test_more(self): self.fail()' 'if __name__ == "__main__":' \
        '    unittest.main(argv=["", "-k", "nothing"])' >test_chooses.py
    printf '%s\n' "$CASE" '    def test_name(self): assert __name__ != "__main__"' \
        'if __name__ == "__main__":' '    unittest.main()' >test_name.py
    printf 'class Checks:\n    def test(self): self.fail()\n' >common.py
    printf 'import common, unittest\nclass C(common.Checks, unittest.TestCase): pass\n' >tests.py
    printf 'import os\ndef test_folder(): return os.curdir\n' >testing.py
    fan
    have "test_middle A::test passed" "test_middle B::test passed" "tests C::test failed" \
        "test_chooses A::test passed" "test_chooses A::test_more failed" \
        "test_name A::test passed" "test_name A::test_name passed"
    same "[]" "$(json run '.warnings | tojson')"
}

@test "a file that is named runs as its script would" {
    fan "$FIXTURES/python/unittest/test_guarded.py"
    have "test_guarded Gpu::test skipped"
}

@test "a function that pytest can give its arguments is a test, though its file calls it" {
    printf 'import pytest\nsizes = pytest.mark.parametrize("n", [2])\n' >given.py
    printf '@pytest.fixture\ndef size(): return 2\n' >>given.py
    printf '%s\n' "$CASE" 'from given import sizes' '@sizes' 'def test_n(n): assert n == 1' \
        'test_n(1)' >test_a.py
    printf '%s\n' "$CASE" 'from given import size' 'def test_n(size): assert size == 1' \
        'test_n(1)' >test_b.py
    fan
    have "test_a A::test passed" "test_a test_n[2] failed" \
        "test_b A::test passed" "test_b test_n failed"
}

links_are_errors() {
    fan t -- --ignore t/old
    have "test_a A::test passed" "test_gone (load) error" "gpu (load) error"
}

@test "a dangling link is an error, unless pytest is told to ignore it" {
    echo "$CASE" | write t/test_a.py
    ln -s nowhere t/test_gone.py
    ln -s nowhere t/gpu
    fan t
    have "test_a A::test passed" "test_gone (load) error" "gpu (load) error"
    touch pytest.ini
    mkdir t/old
    ln -s nowhere t/old/test_gone.py
    each_python links_are_errors
}

conftest_fails() {
    fan
    have "test_a A::test passed" "sub/conftest (load) error"
}

@test "what stops pytest's collection is never passed over" {
    echo "$CASE" >test_a.py
    touch pytest.ini
    run -2 testfan run --python "$TEST_PYTHON" -o absent -- test_absent.py
    contains "$output" "pytest cannot collect it"
    echo 'raise RuntimeError' | write sub/conftest.py
    each_python conftest_fails
}

@test "a rule's args mean what the words after -- mean" {
    printf '%s\n' "$CASE" '    def test_conv(self): self.fail()' 'if __name__ == "__main__":' \
        '    unittest.main()' | write t/test_a.py
    for args in '-k "not conv"' '--deselect t/test_a.py::A::test_conv'; do
        printf '[suite test_a]\nargs = %s\n' "$args" >rules.ini
        fan t --config rules.ini -- -k test
        have "test_a A::test passed"
    done
}

loop_is_kept() {
    fan
    have "test_a test_inside passed" "test_a test_twice failed" "test_a test_left_out skipped"
}

@test "a conftest.py's pytest_runtestloop keeps its meaning" {
    write conftest.py <<'PY'
import os
def pytest_runtestloop(session):
    os.environ["INSIDE"] = "yes"
    try:
        for item in session.items:
            for _ in range({"test_twice": 2, "test_left_out": 0}.get(item.name, 1)):
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
                item._initrequest()
    finally:
        del os.environ["INSIDE"]
    return True
PY
    write test_a.py <<'PY'
import os
calls = []
def test_inside(): assert os.environ["INSIDE"]
def test_twice():
    calls.append(1)
    assert len(calls) == 2
def test_left_out(): assert False
PY
    each_python loop_is_kept
    write conftest.py <<'PY'
import os
def pytest_runtestloop(session):
    assert "INSIDE" not in os.environ
    os.environ["INSIDE"] = "yes"
    del session.items[1:]
PY
    PYTHON=$TEST_PYTHON fan
    have "test_a test_inside passed"
}

@test "a TestSuite's own run sees its tests, may repeat them, and may fail them" {
    write test_a.py <<'PY'
import unittest
class Modes(unittest.TestSuite):
    def run(self, result):
        for mode in (1, 2):
            for test in self:
                test.mode = mode
                test(result)
                if test.id().endswith("leaks"):
                    result.addFailure(test, (AssertionError, AssertionError("a leak"), None))
class A(unittest.TestCase):
    def test_any(self): self.assertTrue(self.mode)
    def test_first(self): self.assertEqual(self.mode, 1)
    def test_leaks(self): pass
def load_tests(loader, *_): return Modes(loader.loadTestsFromTestCase(A))
PY
    fan
    have "test_a A::test_any passed" "test_a A::test_first failed" "test_a A::test_leaks failed"
}

@test "--cov gives the sum of all processes, and nothing of an earlier run" {
    has_module pytest_cov
    printf 'def %s():\n    return 1\n' a b c >lib.py
    for name in a b c; do
        printf 'import lib\ndef test(): lib.%s()\n' "$name" >"test_$name.py"
    done
    fan -j 2 -- --cov=lib --cov-report=xml
    same 6 "$(grep -c 'hits="1"' coverage.xml)"
    contains "$("$TEST_PYTHON" -m coverage report)" "100%"
    fan -j 2 -x test_b -- --cov=lib --cov-report=xml
    same 5 "$(grep -c 'hits="1"' coverage.xml)"
}

@test "a package's load_tests may leave out files and single tests" {
    write t/pack/__init__.py <<'END'
def load_tests(loader, tests, pattern):
    names = ["pack.test_whole", "pack.test_part.A.test"]
    return loader.loadTestsFromNames(names)
END
    echo "$CASE" | tee t/test_outside.py t/pack/test_whole.py >t/pack/test_part.py
    echo '    def test_left_out(self): self.fail()' >>t/pack/test_part.py
    echo 'raise RuntimeError' >t/pack/test_left_out.py
    fan t
    have "test_outside A::test passed" "pack/test_whole A::test passed" \
        "pack/__init__ A::test passed"
    echo 'def load_tests(*_): raise KeyError' >t/pack/__init__.py
    fan t
    contains "$(outcomes run)" $'pack/__init__\t(load)\terror'
}

loops_are_passed_over() {
    fan t
    have "sub/test_a A::test passed"
}

@test "links that lead in circles are not followed" {
    touch pytest.ini
    echo "$CASE" | write t/sub/test_a.py
    ln -s .. t/sub/up
    ln -s . t/here
    each_python loops_are_passed_over
}

@test "a configuration's commands need no PATH, no Python and no tests beside them" {
    printf '[command a]\ncommand = exit 0\n' >only.ini
    ln -s nowhere result
    mkdir bin
    ln -s /bin/sh bin
    run -0 env PATH="$PWD/bin" "$TESTFAN" run --config only.ini -o run
    have "a a passed"
    rm result
    echo "$CASE" >test_a.py
    fan --config only.ini
    have "a a passed" "test_a A::test passed"
}
