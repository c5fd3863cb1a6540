# Suites are forked from a template only where that changes nothing. A stand-in plays torch.
load common
load python

# torch_tree [CODE]: two suites in a PyTorch tree. Importing its torch also runs CODE.
torch_tree() {
    export PYTHONPATH=$PWD/site TRACE=$PWD/trace
    write site/torch/__init__.py <<PY
import atexit, os, random, sys, tempfile
in_template = "template" in sys.argv
mode = os.environ.get("TORCH_MODE")
folder = tempfile.TemporaryDirectory()
atexit.register(folder.cleanup)
os.environ["TORCH_CACHE"] = tempfile.gettempdir() + "/cache"
${1:-}
PY
    write site/torch/testing/_internal/__init__.py </dev/null
    echo 'CUSTOM_HANDLERS = {}' | write test/run_test.py
    write test/nn/test_a.py <<'PY'
import os, random, sys, tempfile, unittest
import torch.testing._internal
class T(unittest.TestCase):
    def test(self):
        self.assertEqual(tempfile.gettempdir(), os.environ["TMPDIR"])
        self.assertEqual(os.environ["TORCH_CACHE"], os.environ["TMPDIR"] + "/cache")
        self.assertEqual(torch.mode, os.environ.get("TORCH_MODE"))
        self.assertEqual((sys.argv, sys.path[0]), ([__file__], os.path.dirname(__file__)))
        self.assertTrue(os.path.isdir(torch.folder.name))
        with open(os.environ["TRACE"], "a") as trace:
            print(torch.in_template, random.random(), file=trace)
if __name__ == "__main__":
    unittest.main()
PY
    cp test/nn/test_a.py test/nn/test_b.py
}

# passes_with PRELOADED: both suites passed, and this says which had torch from a template.
passes_with() {
    have "test_a T::test passed" "test_b T::test passed"
    same "$1" "$(cut -d' ' -f1 trace | sort | xargs)"
}

@test "a forked suite finds what a fresh process would, and draws its own random numbers" {
    torch_tree
    fan test/nn -j 1
    passes_with "True True"
    same 2 "$(sort -u trace | wc -l)"
}

@test "--no-preload starts each suite afresh" {
    torch_tree
    fan test/nn --no-preload
    passes_with "False False"
}

@test "a template that has started a thread is not forked" {
    torch_tree 'import threading, time; threading.Thread(target=time.sleep, args=[600], daemon=True).start()'
    fan test/nn
    passes_with "False False"
}

@test "a template that has started CUDA is not forked" {
    torch_tree 'class cuda: is_initialized = lambda: True'
    fan test/nn
    passes_with "False False"
}

@test "a template that dies costs no result" {
    torch_tree 'if in_template: os.abort()'
    fan test/nn
    passes_with "False False"
}

@test "a suite that sets a variable before it imports torch imports it itself" {
    torch_tree
    sed -i '1a os.environ["TORCH_MODE"] = "strict"' test/nn/test_b.py
    fan test/nn
    passes_with "False True"
}

@test "a suite with variables of its own gets a template that was started with them" {
    torch_tree
    printf '[suite test_b]\nenv = TORCH_MODE=strict\n' >rules.conf
    fan test/nn --config rules.conf
    passes_with "True True"
}

@test "a suite's own module is not hidden by one that the template has loaded" {
    echo 'OWN = True' >socket.py
    printf 'import socket, unittest\nclass T(unittest.TestCase):\n    def test(self): socket.OWN\n' \
        >test_a.py
    fan
    have "test_a T::test passed"
}

@test "nor is one that an earlier suite has written" {
    printf 'import unittest\nclass T(unittest.TestCase):\n    def test(self): %s\n' \
        'open("socket.py", "w").write("OWN = True")  # The larger file runs first.' >test_a.py
    printf 'import socket, unittest\nclass T(unittest.TestCase):\n    def test(self): socket.OWN\n' \
        >test_b.py
    fan -j 1 --retries 0 --no-trials
    have "test_a T::test passed" "test_b T::test passed"
}

@test "a library of the template that crashes as the interpreter frees it fails each fork" {
    torch_tree 'class Group:
    def __del__(self, abort=os.abort): abort()
world = [Group()]'
    fan test/nn -j 1 --retries 0 --no-trials
    same "True True" "$(cut -d' ' -f1 trace | xargs)"
    have "test_a "{"T::test passed","(exit) crashed"} "test_b "{"T::test passed","(exit) crashed"}
}

@test "a test that runs the exit handlers keeps the standard library" {
    write t/test_handlers.py <<'PY'
import atexit, sys, unittest
class T(unittest.TestCase):
    def test(self):
        atexit._run_exitfuncs()
        self.assertIs(sys.modules["unittest"], unittest)
PY
    fan t --retries 0 --no-trials
    same '["template"] passed' "$(json run '.suites[].tests[] | "\(.shortcuts) \(.outcome)"')"
}
