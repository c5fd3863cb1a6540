# The suites of a pytest project are forked from one that has started, where that changes nothing.
load common
load python

# project [CODE]: two suites, whose conftest.py also runs CODE. Each notes who imported that file.
project() {
    export TRACE=$PWD/trace PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
    rm -f trace
    write tests/conftest.py <<PY
import os, random, sys, pytest
PID = os.getpid()
${1:-}
@pytest.fixture(autouse=True)
def trace():
    with open(os.environ["TRACE"], "a") as file:
        print("own" if PID == os.getpid() else "forked", random.random(), file=file)
PY
    echo 'def test(): pass' | write tests/test_a.py
    echo 'def test(): pass' | write tests/deep/test_b.py
}

# starts_are WORDS: both suites pass at once, and this says which had pytest from a template.
starts_are() {
    fan tests -j 2 --retries 0 --no-trials "${@:2}"
    have "test_a test passed" "deep/test_b test passed"
    same "$1" "$(cut -d' ' -f1 trace | sort | xargs)"
}

@test "a fork has its own folders, cache, output and random numbers" {
    for PYTHON in "$TEST_PYTHON" ${OTHER_PYTHONS:-}; do
        "$PYTHON" -c 'from sys import addaudithook' 2>/dev/null || continue
        project 'OUT = os.dup(1); os.environ["ADDED"] = "1"; del os.environ["REMOVED"]'
        cat >tests/test_a.py <<'PY'
import os, sys, tempfile, conftest
def test(tmp_path, cache):
    assert str(tmp_path).startswith(os.environ["TMPDIR"] + "/")
    assert tempfile.gettempdir() == os.environ["TMPDIR"]
    assert "template" not in os.environ["TMPDIR"] + str(cache.mkdir("a"))
    assert os.path.sameopenfile(conftest.OUT, 1)
    assert "ADDED" in os.environ and "REMOVED" not in os.environ
    assert sys.argv[-1] == __file__
PY
        REMOVED=1 starts_are "forked forked"
        same 2 "$(sort -u trace | wc -l)"
    done
}

@test "a seed that conftest.py has chosen holds in each fork" {
    project 'random.seed(1)'
    starts_are "forked forked"
    same 1 "$(sort -u trace | wc -l)"
}

@test "neither the installed plugins nor a folder for Hypothesis keep a project from being forked" {
    project 'import tempfile; HOME = os.path.join(tempfile.gettempdir(), ".hypothesis")'
    unset PYTEST_DISABLE_PLUGIN_AUTOLOAD
    starts_are "forked forked"
}

@test "--no-preload starts pytest for each suite" {
    project
    starts_are "own own" --no-preload
}

@test "a start that forks could not share is made for each suite" {
    for code in \
        'import tempfile; DATABASE = tempfile.gettempdir() + "/db"' \
        'GPUS = os.environ.get("CUDA_VISIBLE_DEVICES")' \
        'import socket; socket.socket().bind(("127.0.0.1", 0))' \
        'import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()' \
        'import mmap; SHARED = mmap.mmap(-1, 8)' \
        'DATA = open(__file__)'; do
        project "$code"
        starts_are "own own"
    done
}

@test "a template ends before it does what a hook would have to undo" {
    project '
def pytest_configure():
    os.mkdir(f"server{PID}")
def pytest_unconfigure():
    os.rmdir(f"server{PID}")'
    starts_are "own own"
    silent find . -name 'server*'
}

@test "a suite below a conftest.py with a hook for the start has its own" {
    project
    write tests/deep/conftest.py <<<$'import os\ndef pytest_sessionstart(): os.putenv("A", "1")'
    echo 'def test(): assert __import__("os").system("printenv A") == 0' >tests/deep/test_b.py
    starts_are "forked own"
}

@test "a nested conftest.py is loaded only for the suites below it" {
    for PYTHON in "$TEST_PYTHON" ${OTHER_PYTHONS:-}; do
        project
        echo 'import builtins; builtins.DEEP = 1' >tests/deep/conftest.py
        echo 'def test(): assert "DEEP" not in __builtins__' >tests/test_a.py
        echo 'def test(): assert DEEP' >tests/deep/test_b.py
        fan tests --retries 0 --no-trials
        have "test_a test passed" "deep/test_b test passed"
    done
}

@test "what most files import is preloaded, but not for one that prepares its imports" {
    project
    write lib.py <<<$'import os\nPID, MODE = os.getpid(), os.environ.get("MODE")'
    printf 'import os\nimport lib\ndef test(): assert lib.PID != os.getpid()\n' >tests/test_a.py
    cp tests/test_a.py tests/test_c.py
    printf 'import os\nos.environ["MODE"] = "b"\nimport lib\ndef test(): assert lib.MODE\n' \
        >tests/deep/test_b.py
    fan tests --retries 0 --no-trials
    have "test_a test passed" "test_c test passed" "deep/test_b test passed"
}

@test "a test that fails only in a fork passes in its trial" {
    project
    echo 'def test(): import os, conftest; assert conftest.PID == os.getpid()' >tests/test_a.py
    fan tests --retries 0
    have "test_a test passed" "deep/test_b test passed"
    contains "$output" "test_a::test failed only when forked from a template"
}

@test "the suites of an installed package are forked too" {
    project
    touch tests/__init__.py tests/deep/__init__.py
    fan -m tests --retries 0 --no-trials
    have "tests.test_a test passed" "tests.deep.test_b test passed"
    same "forked forked" "$(cut -d' ' -f1 trace | xargs)"
}
