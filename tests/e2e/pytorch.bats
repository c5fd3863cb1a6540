#!/usr/bin/env bats
# PyTorch test trees: a made-up one with made-up GPUs, and a real one if there is one.
load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    cp -r "$FIXTURES/pytorch/." .
    export PYTHONPATH=$PWD/site SEEN=$PWD/seen CUDA_VISIBLE_DEVICES=
    unset SANDCASTLE
}

need_pytorch() {
    [[ ${TORCH_PYTHON-} && ${TORCH_TESTS-} ]] || skip "TORCH_PYTHON and TORCH_TESTS are not set"
    unset PYTHONPATH
    export SANDCASTLE=1 OMP_NUM_THREADS=1
}

one_gpu() {
    export CUDA_VISIBLE_DEVICES=0
}

results() {
    outcomes run | cut -f 2,3 | tr '\t' ' '
}

@test "the suites are run_test.py's, with a variant for each backend and init method" {
    run -0 --separate-stderr testfan list
    same "dist-gloo-init-env/distributed/test_ranks
dist-gloo-init-file/distributed/test_ranks
test_alone
test_built
test_devices
test_isolated
test_odd
test_two_gpus" "$(LC_ALL=C sort <<<"$output")"
    diff -r "$FIXTURES/pytorch/test" test
}

@test "exclusions match by prefix, and run_test.py's flags and reasons are its own" {
    run -0 testfan run -o run --exclude-distributed-tests -x test_b test_d test_i test_o test_t
    same test_alone "$(json run '.suites[].name')"
    run -0 testfan report run --format json
    contains "$output" "run_test.py excludes it: on this platform"
    contains "$output" "jit/test_part"
}

@test "flags that only run_test.py knows set its variables, or are refused" {
    printf '%s\n' 'import os, unittest' 'class T(unittest.TestCase):' \
        '    def test(self): os.environ["WITH_COMPILER"]' >test/test_alone.py
    run -0 testfan run -o run --new-compiler -i test_alone
    [ ! -e test/test-reports ]
    run -2 testfan list --dry-run
    contains "$output" "it would start no test"
    run -2 testfan list --coverage
    contains "$output" "would start tests with coverage"
    run -2 testfan list --no-such-flag
    contains "$output" "does not take --no-such-flag"
}

# Adds the standard input to run_test.py, after its definitions.
patch_run_test() {
    cat >patch.py
    sed -i '/^if __name__/i exec(open(HERE + "/../patch.py").read())' test/run_test.py
}

@test "a suite gets the arguments, interpreter flags and variables of run_test()'s command" {
    write test/test_alone.py <<'PYTHON'
import os, sys
from torch.testing._internal.common_utils import TestCase, run_tests

class T(TestCase):
    def test_command(self):
        variables = map(os.getenv, ["SLOW_TESTS_FILE", "NAME", "UNWANTED"])
        print("got", sys.flags.optimize, sys.flags.bytes_warning, *variables)
        self.fail()

if __name__ == "__main__":
    run_tests()
PYTHON
    patch_run_test <<'PYTHON'
def run_test(name, folder, options, **rest):
    env = dict(os.environ, NAME=name)
    env.pop("UNWANTED")
    return shell([sys.executable, "-O", name + ".py", "--sc=1", "--import-slow-tests"], folder, env)
PYTHON
    UNWANTED=1 run -1 testfan run -o run -i test_alone --retries 0
    run -0 testfan report run --test test_command
    contains "$output" "got 1 0 slow_tests.json test_alone None"
    contains "$output" "test_alone.py --import-slow-tests=slow_tests.json T.test_command"
}

@test "a word of run_test()'s that only pytest knows has the suite run under pytest" {
    patch_run_test <<<'def can_run_in_pytest(test): return True'
    local -x PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 # An old pytest-rerunfailures fails with -p no:xdist.
    run -0 testfan run -o whole -i test_two_gpus
    run -0 testfan run -o run -i test_two_gpus --baseline whole --pytest-k-expr=ONE
    same "Gpus::test_one passed" "$(results)"
}

@test "a handler that does more than start its suite does nothing while it is planned" {
    patch_run_test <<'PYTHON'
def writes(name, folder, options):
    try:
        open(folder + "/written", "w").close()
    except OSError:
        pass
    return run_test(name, folder, options)

def starts(name, folder, options):
    return subprocess.call(["touch", folder + "/started"]) or run_test(name, folder, options)

def wants_failure(name, folder, options):
    return int(run_test(name, folder, options) != 1)

def run_test(name, folder, options, **rest):
    return shell([sys.executable, name + ".py"], folder)

CUSTOM_HANDLERS.update(test_devices=writes, test_two_gpus=starts, test_alone=wants_failure)
PYTHON
    cp -r test before
    run -0 testfan list
    diff -r before test
    run -0 testfan run -o run -i test_devices test_two_gpus test_alone
    same 3 "$(results | grep -c '^run_test.py passed$')"
    [[ -e test/written && -e test/started ]]
}

@test "a C++ program is found from the user's folder, and pytest's XML gives its tests" {
    write build/bin/program.py <<<'def test_in_program(): pass'
    write bin/pytest <<<$'#!/bin/sh\nexec "$PYTHON" -m pytest "$@"'
    chmod +x bin/pytest
    patch_run_test <<'PYTHON'
CPP_TESTS_DIR = os.path.abspath(os.getenv("CPP_TESTS_DIR", "build/bin"))
CPP_TESTS = ["cpp/program"]
TESTS += CPP_TESTS
argparse.ArgumentParser.parse_args = lambda parser: parser.parse_known_args()[0]

def run_test(name, folder, options, **rest):
    if name not in CPP_TESTS:
        return 0
    os.environ["PYTHON"] = sys.executable
    words = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    return shell(["pytest", CPP_TESTS_DIR + "/program.py", *words], folder)
PYTHON
    PATH=$PWD/bin:$PATH run -0 testfan run -o run -i cpp/program
    same "test_in_program passed" "$(results)"
}

@test "a run_test() that cannot be run dry is named in a warning" {
    patch_run_test <<<'def run_test(*args, **options): raise KeyError("new")'
    run -0 testfan run -o run -i test_alone
    contains "$output" "a dry run of run_test() raised KeyError('new'"
}

@test "--shard deals out the selected suites once, and not again for a handler or a rerun" {
    local words=(-i test_alone test_devices test_odd test_two_gpus -x test_d)
    same $'test_alone\ntest_two_gpus' "$(testfan list --shard 1 2 "${words[@]}")"
    ODD_COMMAND=false run -1 testfan run -o run --shard 2 2 "${words[@]}"
    same test_odd "$(json run '.suites[].name')"
    ODD_COMMAND='touch ../ran' run -0 testfan rerun run -o again
    [[ -e ran ]]
}

@test "a run_test.py that cannot be imported is explained" {
    PYTHONPATH='' run -2 testfan list
    contains "$output" "No module named 'torch'"
    contains "$output" "--python"
}

@test "each distributed test has a fresh TEMP_DIR, and a world that fits its GPUs" {
    CUDA_VISIBLE_DEVICES=0,1 run -0 testfan run -o run -i distributed/test_ranks
    same "$(printf '%s world=2 gpus=2\n' {gloo,nccl}' '{env,env,fil,fil})" "$(sort seen)"
}

@test "a backend with its own launcher is left to run_test.py, alone" {
    FAKE_MPI=1 run -0 testfan run -o run -i dist-mpi/distributed/test_ranks
    same $'launched mpi\nlaunched mpi' "$(cat seen)"
}

@test "a handler that passes --subprocess gives a process for each test" {
    run -0 testfan run -o run -j 1 --retries 0 -i test_isolated
    same 2 "$(json run .totals.passed)"
}

@test "a handler's build comes before its tests, and before torch is imported" {
    run -0 testfan run -o run -i test_built
    same "Extension::test_answer passed
Extension::test_torch_is_imported_after_the_build passed" "$(results)"
}

@test "a failed build fails the run, with the compiler's words" {
    FAKE_BUILD_FAILS=1 run -1 testfan run -o run --retries 0 --max-failed 9 -i test_built
    run -0 testfan report run --test '*'
    contains "$output" "expected a semicolon"
}

@test "an unknown handler is left to run_test.py, whose status counts" {
    ODD_COMMAND='touch ../ran' run -0 testfan run -o passing -i test_odd
    [[ -e ran ]]
    ODD_COMMAND='false' run -1 testfan run -o run -i test_odd
    same "run_test.py failed" "$(results)"
    contains "$(testfan report run --test '*')" "/test/run_test.py -i test_odd"
}

@test "an unknown handler's XML gives its tests, and that of an earlier run does not" {
    write test/test-reports/python-pytest/test_odd/old.xml <<<'<testcase name="test_old"/>'
    write test_odd-1.xml <<'XML'
<testsuite>
  <testcase classname="test_odd.Odd" name="test_good"/>
  <testcase classname="test_odd.Odd" name="test_bad"><failure message="1 != 2"/></testcase>
  <testcase classname="test_odd" name="test_plain"><skipped message="later"/></testcase>
  <testcase classname="test_odd" name="test_known"><skipped type="pytest.xfail"/></testcase>
  <testcase classname="test_odd" name="test_broken"><error>the traceback</error></testcase>
  <testcase time="0.000"/>
</testsuite>
XML
    echo '<testsuite><testcase' >cut.xml
    export ODD_COMMAND='cp ../test_odd-1.xml ../cut.xml test-reports/python-pytest/test_odd; false'
    run -1 testfan run -o run -i test_odd
    same "Odd::test_bad failed
Odd::test_good passed
cut.xml error
test_broken error
test_known xfailed
test_plain skipped" "$(results)"
    contains "$(testfan report run --test test_broken)" "the traceback"
}

@test "a test that skips for too few GPUs runs again with more, if there are that many" {
    CUDA_VISIBLE_DEVICES=0,1 run -0 testfan run -o run -i test_two_gpus
    same "Gpus::test_four skipped
Gpus::test_one passed
Gpus::test_two passed" "$(results)"
    contains "$output" "untested"
}

@test "suites that the build has lost are missing, unless the user left them out" {
    local words=(run -x test_a test_b test_i test_o test_t)
    run -0 testfan "${words[@]}" -o whole
    local -x FAKE_NO_DISTRIBUTED=1
    run -1 testfan "${words[@]}" -o lost --baseline whole
    contains "$output" "4 regressions"
    run -0 testfan "${words[@]}" distributed -o by-name --baseline whole
    run -0 testfan "${words[@]}" -o by-flag --baseline whole --exclude-distributed-tests
    run -1 testfan "${words[@]}" -o other-flag --baseline whole --new-compiler

    unset FAKE_NO_DISTRIBUTED
    sed -i '/^    "test_devices",$/d' test/run_test.py
    run -1 testfan "${words[@]}" -o unlisted --baseline whole --new-compiler
    rm test/test_devices.py
    run -1 testfan "${words[@]}" -o deleted --baseline whole --new-compiler
}

@test "tests that run only in spawned ranks are listed, judged on every rank, and retried" {
    write test/test_alone.py <<'PYTHON'
import os, time, unittest
import torch.multiprocessing
from torch.testing._internal.common_utils import TestCase, run_tests

class Ranks(TestCase):
    @classmethod
    def run_rank(cls, rank, word):
        cls.rank, cls.word = rank, word
        run_tests()

    @classmethod
    def tearDownClass(cls):
        assert cls.rank == 0 or "DIRTY" not in os.environ, "dirty"

    def test_a_dies(self):
        if self.rank == 0: os._exit(7)
    def test_b_fails_while_the_other_waits(self):
        time.sleep(600) if self.rank == 0 else self.fail("wrong sum")
    def test_c_passes(self):
        self.assertEqual(self.word, "given")
    @unittest.skip("not today")
    def test_d_skips(self): pass

if __name__ == "__main__":
    torch.multiprocessing.spawn(Ranks.run_rank, nprocs=2, args=("given",))
PYTHON
    run -1 testfan run -o run -i test_alone --retries 1 -j 1
    same "Ranks::test_a_dies error 2
Ranks::test_b_fails_while_the_other_waits failed 2
Ranks::test_c_passes passed 1
Ranks::test_d_skips skipped 1" "$(json run '.suites[].tests[] | "\(.name) \(.outcome) \(.attempts)"')"
    contains "$(testfan report run --test test_b)" "On rank 1:"

    DIRTY=1 run -1 testfan run -o dirty -i test_alone --retries 0 -- -k passes
    contains "$output" "AssertionError: dirty"
}

@test "tests that PyTorch would skip after a failure, or pass without running, get their due" {
    write test/test_alone.py <<'PYTHON'
from torch.testing._internal.common_utils import TestCase, run_tests

class Continuous(TestCase):
    poison_pill = False

    def setUp(self):
        if self.poison_pill:
            self.skipTest("Previous test failed")

    def test_a(self):
        type(self).poison_pill = True
        self.fail()

    test_b = test_a

class Devices(TestCase):
    get_all_devices = classmethod(lambda cls: ["cuda:0", "cuda:1"])

    def test_three(self): pass
    def test_two(self): pass
    test_three.num_required_devices, test_two.num_required_devices = 3, 2

if __name__ == "__main__":
    run_tests()
PYTHON
    run -1 testfan run -o run -i test_alone --retries 0 -j 1
    same "Continuous::test_a failed
Continuous::test_b failed
Devices::test_three skipped
Devices::test_two passed" "$(results)"
}

@test "serial suites and serial tests are alone on their GPU" {
    write test/sharing.py <<'PYTHON'
import os, time
from torch.testing._internal.common_utils import *

def visit(self, alone=False):
    mark = f"../visitors/{os.getpid()}"
    open(mark, "w").close()
    time.sleep(0.2)
    others = len(os.listdir("../visitors")) - 1
    os.remove(mark)
    assert not (alone and others)
PYTHON
    suite() {
        printf '%s\n' 'from sharing import *' 'class T(TestCase):' "    $2" \
            'if __name__ == "__main__":' '    run_tests()' >"test/$1.py"
    }
    suite test_alone 'def test_a(self): visit(self, alone=True)'
    suite test_devices 'test_a = test_b = test_c = visit'
    suite test_two_gpus 'test_a = serialTest(lambda self: visit(self, alone=True))'
    mkdir visitors
    CUDA_VISIBLE_DEVICES=0 run -0 testfan run -o run --jobs-per-gpu 3 --retries 0 \
        -i test_alone test_devices test_two_gpus
    same 5 "$(json run .totals.passed)"
}

@test "tests of two ranks run side by side, and the others keep the world of all GPUs" {
    patch_run_test <<'END'
TESTS[:] = ["distributed/fsdp/test_worlds"]
RUN_PARALLEL_BLOCKLIST = TESTS
def must_serial(name):
    return True
END
    mkdir test/distributed/fsdp "$SEEN"
    cat >test/distributed/fsdp/test_worlds.py <<'END'
import os, time, torch
from torch.testing._internal.common_utils import TestCase, run_tests
class All(TestCase):
    world_size = property(lambda self: torch.cuda.device_count())
    def test(self):
        self.assertEqual(self.world_size, 4)
class Pair(TestCase):
    world_size = property(lambda self: 2)
    def meet(self):
        open(f"{os.environ['SEEN']}/{os.environ['CUDA_VISIBLE_DEVICES']}", "w").close()
        while len(os.listdir(os.environ["SEEN"])) < 2:
            time.sleep(0.01)
    test_b = test_c = test_d = test_e = meet
    def test_a_want_that_does_not_show(self):
        self.assertIn("3", os.environ["CUDA_VISIBLE_DEVICES"].split(",")[3:])
if __name__ == "__main__":
    run_tests()
END
    CUDA_VISIBLE_DEVICES=0,1,2,3 run -0 testfan run -o run -j 4 --retries 0 --timeout 30s
    same "0,1 2,3" "$(cd "$SEEN" && echo *)"
    contains "$output" "test_a_want_that_does_not_show failed only with some of its node's GPUs hidden"
}

@test "a GPU that computes nonsense is named, and gets no work" {
    CUDA_VISIBLE_DEVICES=0,1 FAKE_BAD_GPU=0 run -0 testfan run -o run -i test_alone test_devices
    contains "$output" "a product of matrices on the GPU sums to 0"
    same 1 "$(json run '[.suites[].tests[].gpus[]] | unique[]')"
}

@test "the summary says when SANDCASTLE has kept every test off the GPU" {
    CUDA_VISIBLE_DEVICES=0 run -0 testfan run -o on-gpu -i test_devices
    [[ $output != *SANDCASTLE* ]]
    CUDA_VISIBLE_DEVICES=0 SANDCASTLE=1 run -0 testfan run -o run -i test_devices
    contains "$output" SANDCASTLE
    contains "$output" --all-devices
    CUDA_VISIBLE_DEVICES=0 SANDCASTLE=1 run -0 testfan run -o both -i test_devices --all-devices
    [[ $output != *SANDCASTLE* ]]
    same $'cpu\ncuda' "$(json both '.devices[].name' | sort)"
}

@test "a ROCm build's tests are told so, and HIP's variable counts their GPUs" {
    write test/test_alone.py <<'PYTHON'
import os, unittest

class Rocm(unittest.TestCase):
    def test_variables(self):
        self.assertEqual(os.environ["PYTORCH_TEST_WITH_ROCM"], "1")
        self.assertEqual(os.environ["HIP_VISIBLE_DEVICES"], "0")
PYTHON
    unset CUDA_VISIBLE_DEVICES
    FAKE_HIP=6.4 FAKE_CUDA='' ROCR_VISIBLE_DEVICES=5 run -0 testfan run -o run -i test_alone
}

@test "a CPU-only build is named by doctor and before the first test, if there are GPUs" {
    local named="but this PyTorch was built without CUDA or ROCm"
    one_gpu
    run -0 testfan doctor -i test_devices
    [[ $output != *"$named"* ]]

    local -x FAKE_CUDA=
    run -0 testfan doctor -i test_devices
    contains "$output" "$named"
    printf '[command early]\ncommand = grep -q "%s" "%s/log"\n' "$named" "$PWD" >rules.ini
    testfan run -o run --config rules.ini -i early test_devices 2>log >/dev/null
    contains "$(results)" "early passed"

    run -0 testfan run -o without --gpus none -i test_devices
    [[ $output != *"$named"* ]]
}

@test "a run without Python suites neither imports PyTorch nor records it" {
    one_gpu
    mkdir empty site/torch-2.8.0.dist-info
    echo "open('$PWD/imported', 'w'); raise ImportError('no libcudnn')" >site/torch/__init__.py
    printf '[command fine]\ncommand = true\n' >rules.ini
    run -0 testfan doctor empty --config rules.ini
    run -0 testfan run empty -o run --config rules.ini
    same 0 "$(json run '[.environment[].facts | keys[] | select(test("^(torch|package|python)"))] | length')"
    [ ! -e imported ]

    echo 'def test_it(): pass' >empty/test_it.py
    run -0 testfan run empty -o narrowed --config rules.ini -i fine
    run -2 testfan run empty -o whole --config rules.ini
    contains "$output" "no libcudnn"
}

@test "suites are not forked from a template that has started the GPU driver" {
    FAKE_EAGER_DRIVER=1 run -1 testfan run -o run --retries 0 -i test_alone
    same "Alone::test_is_forked_from_a_template failed" "$(results)"
}

@test "a build's identity follows its files' contents, and not their place" {
    identity() {
        PYTHONPATH=$1:$ROOT/worker python3 -c 'from agent.pytorch.hooks import probe
print([fact for fact in probe()[0] if fact["identity"]])'
    }
    write site/torch/lib/libtorch_cpu.so <<<one
    cp -r site elsewhere
    same "$(identity site)" "$(identity elsewhere)"
    write elsewhere/torch/lib/libtorch_cpu.so <<<two
    [[ $(identity site) != "$(identity elsewhere)" ]]
}

@test "on real PyTorch, the suites are those that run_test.py selects" {
    need_pytorch
    run -0 --separate-stderr testfan list "$TORCH_TESTS" --python "$TORCH_PYTHON"
    PYTHONPATH=$TORCH_TESTS "$TORCH_PYTHON" -c '__file__ = "run_test.py"
from run_test import get_selected_tests, parse_args
with open("selected", "w") as file:
    print(*get_selected_tests(parse_args()), sep="\n", file=file)'
    same "$(sort -u selected)" "$(sed -E 's|^dist-[^/]*/||' <<<"$output" | sort -u)"
}

@test "on real PyTorch, tests have the outcomes that they have as scripts" {
    need_pytorch
    local suites=(test_shape_ops nn/test_dropout test_numpy_interop)
    "$ROOT/bench/parity" reference reference --scripts "${suites[@]}"
    cp -r "$TORCH_TESTS/.." real
    local expected=0 # Whether one of them fails depends on the release of NumPy.
    if grep -rqE '<(error|failure)\b' reference; then expected=1; fi
    run "-$expected" mpi 2 testfan run real/test --python "$TORCH_PYTHON" -o run --retries 0 -i "${suites[@]}"
    "$ROOT/bench/parity" compare reference run
    (($(json run .totals.tests) > 100))
}

@test "the kit for GPUs runs on made-up ones, with a real PyTorch" {
    need_pytorch
    TESTFAN=$TESTFAN run -0 "$TORCH_PYTHON" "$ROOT/bench/gpu" --cpu -o kit forking
    contains "$output" "ok     forking"
}
