#!/usr/bin/env bats
# What the journal records of a failed attempt: how many failures it had, and whether one came from
# the teardown of a fixture that tests share.
load common
load python

# recorded LINE...: under each interpreter, a run here records exactly these failures.
recorded() {
    for PYTHON in "$TEST_PYTHON" ${OTHER_PYTHONS:-}; do
        fan -j 1
        same "$(printf '%s\n' "$@")" "$("$TOOLS/failed-attempts" run)"
    done
}

@test "unittest: each failed subtest, the body and the teardown count" {
    write test_it.py <<'PYTHON'
import unittest

class A(unittest.TestCase):
    def test_once(self):
        self.fail()

    def test_passes(self):
        pass

    def test_subtests(self):
        for number in range(4):
            with self.subTest():
                self.assertTrue(number == 0)

class B(unittest.TestCase):
    def tearDown(self):
        raise OSError

    def test_all(self):
        with self.subTest(number=1):
            self.fail()
        self.fail()
PYTHON
    recorded "A::test_once 1" "A::test_subtests 3" "B::test_all 3"
}

@test "unittest: the teardown of a class or module is shared, even if it crashes" {
    write test_it.py <<'PYTHON'
import os, unittest

def tearDownModule():
    raise OSError

class A(unittest.TestCase):
    @classmethod
    def tearDownClass(cls):
        raise OSError

    def test_1(self):
        self.fail()

    def test_2(self):
        self.fail()

class B(unittest.TestCase):
    def test_crashes(self):
        os.abort()

class C(unittest.TestCase):
    tearDownClass = os.abort

    def test_passes(self):
        pass

class D(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        raise OSError

    def test_not_set_up(self):
        pass

class E(unittest.TestCase):
    def test_last(self):
        pass
PYTHON
    recorded "A::test_1 1" "A::test_2 2 shared" "B::test_crashes 1" "C::test_passes 1 shared" \
        "D::test_not_set_up 1" "E::test_last 1 shared"
}

@test "pytest: only a teardown of wider scope than the test is shared, wherever pytest charges it" {
    write test_it.py <<'PYTHON'
import os, unittest, pytest

def failing(scope, **options):
    @pytest.fixture(scope=scope, **options)
    def fixture(request):
        yield
        assert getattr(request, "param", 1) != 1
    return fixture

own, of_class, of_session = failing("function"), failing("class"), failing("session")
each = failing("module", params=[1, 2])

@pytest.fixture(scope="class")
def fatal():
    yield
    os.abort()

class TestCrash:
    def test_uses(self, fatal): pass
    def test_last(self): pass

class TestFixture:
    def test_uses(self, of_class, of_session): pass
    def test_last(self): assert False

class TestFinalizer:
    def test_adds(self, request): request.node.parent.addfinalizer(lambda: 1 / 0)
    def test_last(self): pass

class TestOwn:
    def test_last(self, own): assert False

class TestUnittest(unittest.TestCase):
    tearDownClass = classmethod(lambda cls: 1 / 0)
    def test_last(self): pass

def test_each(each): pass
def test_last(): pass
PYTHON
    recorded "TestCrash::test_last 1 shared" "TestFinalizer::test_last 1 shared" \
        "TestFixture::test_last 2 shared" "TestOwn::test_last 2" \
        "TestUnittest::test_last 1 shared" "test_each[2] 1 shared" "test_last 1 shared"
}

@test "pytest: a test that fails only through its subtests has no failure of its own" {
    for PYTHON in "$TEST_PYTHON" ${OTHER_PYTHONS:-} ""; do
        [ -n "$PYTHON" ] || skip "no interpreter has pytest 9"
        ! "$PYTHON" -c 'import _pytest.subtests' 2>/dev/null || break
    done
    write test_it.py <<'PYTHON'
def test_subtests(subtests):
    for number in range(3):
        with subtests.test(number=number):
            assert number == 0

def test_and_body(subtests):
    test_subtests(subtests)
    assert False
PYTHON
    TEST_PYTHON=$PYTHON OTHER_PYTHONS='' recorded "test_and_body 3" "test_subtests 2"
}

@test "pytest: a plugin's rerun does not make up for a shared teardown" {
    has_module pytest_rerunfailures
    write test_it.py <<'PYTHON'
import pytest

tries = []

@pytest.fixture(scope="module")
def server():
    yield
    raise OSError("it will not stop")

@pytest.mark.flaky(reruns=1)
def test_flaky():
    tries.append(1)
    assert len(tries) == 2

def test_uses(server): pass

@pytest.mark.flaky(reruns=1)
def test_last(): pass
PYTHON
    OTHER_PYTHONS='' recorded "test_last 1 shared"
    contains "$(detail '*test_last')" "it will not stop"
}
