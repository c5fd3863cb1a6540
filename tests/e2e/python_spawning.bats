#!/usr/bin/env bats
# The children that a suite spawns are forks, where that changes nothing. A stand-in plays torch.
load common
load python

# spawning_suite: a PyTorch suite whose tests are the standard input. ask(f) is f() in a child.
spawning_suite() {
    export PYTHONPATH=$PWD/site
    write site/torch/__init__.py <<'PY'
import os, sys
in_template = "template" in sys.argv
mode = os.environ.get("TORCH_MODE")
driver_is_started = False
forks = []  # A forked child ends the list, behind its spawner and a go-between.
os.register_at_fork(after_in_child=lambda: forks.append(os.getpid()))
PY
    write site/torch/testing/_internal/__init__.py </dev/null
    echo 'CUSTOM_HANDLERS = {}' | write test/run_test.py
    {
        cat <<'PY'
import torch.testing._internal
import atexit, multiprocessing, os, random, resource, signal, sys, threading, time, unittest
spawn = multiprocessing.get_context("spawn")
def answer(question, pipe):
    pipe.send(eval(question))
def start(question):
    ours, theirs = spawn.Pipe()
    child = spawn.Process(target=answer, args=(question, theirs))
    child.start()
    theirs.close()
    return child, ours
def ask(question):
    child, pipe = start(question)
    found = pipe.recv()
    child.join()
    return found
class T(unittest.TestCase):
PY
        cat
        printf '%s\n' 'if __name__ == "__main__":' '    unittest.main()'
    } | write test/nn/test_a.py
}

@test "a forked child finds and ends as a spawned one does" {
    spawning_suite <<'PY'
    def test_is_forked_with_its_parent(self):
        self.assertEqual(ask("torch.in_template"), os.environ["FORKS"] == "yes")
    def test_has_the_present_state_of_its_parent(self):
        os.environ["RANK"] = "3"
        os.putenv("MASTER_ADDR", "here")
        os.environ.pop("MASTER_PORT")
        sys.argv.append("word")
        sys.path.append("/nowhere")
        os.chdir(os.environ["TMPDIR"])
        self.assertEqual(ask("dict(os.environ)"), dict(os.environ, MASTER_ADDR="here"))
        for question in "sys.argv", "sys.path", "os.getcwd()", "sys.flags.bytes_warning", "os.getpgrp()":
            self.assertEqual(ask(question), eval(question))
        self.assertEqual(ask("os.getppid()"), os.getpid())
        self.assertEqual(ask("multiprocessing.get_start_method(), __name__"), ("spawn", "__mp_main__"))
        self.assertEqual(ask("signal.pthread_sigmask(signal.SIG_BLOCK, [])"), set())
    def test_has_nothing_else_of_its_parent(self):
        torch.driver_is_started = True
        self.assertEqual(ask("torch.driver_is_started, threading.active_count()"), (False, 1))
        self.assertNotEqual(ask("random.random()"), ask("random.random()"))
        # Three standard ones, its own standard input, four of multiprocessing, and the listing's.
        self.assertLessEqual(ask("len(os.listdir('/proc/self/fd'))"), 9)
    def test_writes_where_its_parent_does_and_runs_its_exit_handlers(self):
        path, output = os.environ["TMPDIR"] + "/output", os.dup(1)
        with open(path, "w+") as file:
            os.dup2(file.fileno(), 1)
            ask("atexit.register(print, 'at exit') and None")
            os.dup2(output, 1)
        with open(path) as file:
            self.assertEqual(file.read(), "at exit\n")
    def test_ends_with_its_status_or_signal(self):
        children = [start(each)[0] for each in ("sys.exit(77)", "1 / 0", "os.abort()", "time.sleep(99)")]
        children[-1].terminate()
        for child in children:
            child.join()
        self.assertEqual([child.exitcode for child in children], [77, 1, -6, -15])
    def test_spawns_in_turn_and_from_threads(self):
        found = []
        threads = [threading.Thread(target=lambda n=n: found.append(ask(f"ask('{n}')"))) for n in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(sorted(found), [0, 1, 2])
PY
    FORKS=yes fan test/nn --no-trials
    same "passed 6" "$(json run '"\(.verdict) \(.totals.passed)"')"
    FORKS=no fan test/nn --no-preload
    same "passed 6" "$(json run '"\(.verdict) \(.totals.passed)"')"
}

@test "a child starts afresh if a fork could differ, or if its spawner is gone" {
    spawning_suite <<'PY'
    def test(self):
        os.environ["TORCH_MODE"] = "other"
        self.assertEqual(ask("torch.mode"), "other")
        del os.environ["TORCH_MODE"]
        umask = os.umask(0o177)
        self.assertEqual(ask("os.umask(0)"), 0o177)
        os.umask(umask)
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        self.assertEqual(ask("signal.getsignal(signal.SIGUSR1)"), signal.SIG_IGN)
        signal.signal(signal.SIGUSR1, signal.SIG_DFL)
        sys.warnoptions.append("error")
        self.assertIn("error", ask("sys.warnoptions"))
        sys.warnoptions.pop()
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = "set by importing Dynamo"
        self.assertTrue(ask("torch.in_template"))
        os.kill(ask("torch.forks[-3]"), signal.SIGKILL)
        self.assertFalse(ask("torch.in_template"))
PY
    fan test/nn --no-trials
    have "test_a T::test passed"
}

@test "a test that fails with forked children gets spawned ones, and no child outlives it" {
    spawning_suite <<'PY'
    def test(self):
        child, pipe = start("pipe.send(os.setsid()) or time.sleep(999)")
        pipe.recv()
        multiprocessing.process._children.clear()
        with open(os.environ["PIDS"], "a") as pids:
            print(child.pid, file=pids)
        self.assertFalse(ask("torch.in_template"))
PY
    PIDS=$PWD/pids fan test/nn
    have "test_a T::test passed"
    contains "$output" "failed only when forked from a template"
    [ -s pids ]
    while read -r pid; do [ ! -e "/proc/$pid" ]; done <pids
}
