#!/usr/bin/env bats
# Sharing GPUs and memory. The GPUs are those of a fake NVML, and the tests only pretend to use them.

load common
load witness

# cards LETTERS GIB: see fake_nvml.c.
cards() {
    need cc
    cc -shared -fPIC -o libnvidia-ml.so.1 "$FIXTURES/nvml/fake_nvml.c"
    export LD_LIBRARY_PATH=$PWD${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} FAKE_CARDS=$1 FAKE_GIB=$2
    unset NUM_PARALLEL_PROCS MAX_JOBS TORCHINDUCTOR_COMPILE_THREADS
}

@test "a GPU is shared by default, unless it is small or in exclusive mode" {
    (($(nproc) >= 2)) || skip 'needs two CPUs'
    cards a 4
    party 2
    testfan run t -o run
    same '0/2 0/2' "$(seen '"\(.gpus)/\(.env.NUM_PARALLEL_PROCS)"')"
    same '["shared_gpu"]' "$(json run '.suites[0].tests[0].shortcuts - ["template"] | tojson')"

    rm "$WITNESS" t/test_1.py
    PARTY=1 FAKE_GIB=3 run -0 testfan run t -o small
    contains "$output" 'with 1 slot and 1 GPU'
    PARTY=1 FAKE_EXCLUSIVE=a testfan run t -o exclusive -j 4
    same 'null null' "$(seen .env.NUM_PARALLEL_PROCS)"
}

@test "a process gets its share of compile workers and GPU memory, and keeps the user's" {
    cards a 8
    suite test_a <<<'witness.note()'
    testfan run t -o ours -j 4000
    MAX_JOBS=7 NUM_PARALLEL_PROCS=9 TORCHINDUCTOR_COMPILE_THREADS=1 testfan run t -o theirs -j 4
    same '1/2/4 7/1/9' \
        "$(seen '.env | "\(.MAX_JOBS)/\(.TORCHINDUCTOR_COMPILE_THREADS)/\(.NUM_PARALLEL_PROCS)"')"
}

@test "what lacks memory on a shared GPU runs again alone, and the next run knows" {
    cards a 80
    write t/test_big.py <<'PYTHON'
import os, unittest
SHARED = "NUM_PARALLEL_PROCS" in os.environ
class T(unittest.TestCase):
    def test_fails(self):
        if SHARED:
            raise RuntimeError("CUDA out of memory. Tried to allocate 9.00 GiB")
    def test_small(self):
        pass
    def test_skips(self):
        if SHARED:
            self.skipTest("Insufficient cuda:0 memory")
    def test_too_large(self):
        self.skipTest("Insufficient cuda:0 memory")
PYTHON
    local facts='[.suites[0].tests[] | "\(.outcome)/\(.attempts)/\(.blamed)"] | join(" ")'
    run -0 testfan run t -o first -j 2 --retries 0 --fail-on flaky
    contains "$output" 'test_big::T::test_fails failed only on a shared GPU'
    contains "$output" 'test_big::T::test_skips skipped only on a shared GPU'
    same 'passed/2/shared_gpu passed/2/shared_gpu passed/1/null skipped/2/null' "$(json first "$facts")"

    run -0 testfan run t -o second -j 2 --retries 0 --timings first
    contains "$output" 'test_big has its GPUs to itself for 2 tests'
    same 'passed/1/null passed/1/null passed/1/null skipped/2/null' "$(json second "$facts")"
}

@test "a suite that cannot load on a shared GPU stops sharing" {
    cards a 80
    suite test_a <<<'pass'
    echo 'assert "NUM_PARALLEL_PROCS" not in os.environ, "CUDA error: out of memory"' >>t/test_a.py
    testfan run t -o first -j 2 --retries 0
    run -0 testfan run t -o second -j 2 --retries 0 --timings first --fail-on load_faults
    contains "$output" 'test_a has its GPUs to itself'
}

@test "a suite in which many tests lack memory stops sharing in the next run too" {
    cards a 80
    write t/test_big.py <<'PYTHON'
import os, unittest
class T(unittest.TestCase):
    pass
def test(self):
    assert "NUM_PARALLEL_PROCS" not in os.environ, "CUBLAS_STATUS_ALLOC_FAILED"
for number in range(8):
    setattr(T, "test_%d" % number, test)
del test
PYTHON
    testfan run t -o first -j 2 --no-trials --fail-on flaky
    run -0 testfan run t -o second -j 2 --timings first
    grep -x ' *test_big has its GPUs to itself' <<<"$output"
    same '[1]' "$(json second '[.suites[0].tests[].attempts] | unique | tojson')"
}

@test "a node that is short of memory starts one task at a time" {
    unshare -rm true || skip 'needs a mount namespace'
    printf 'MemTotal: 8000000 kB\nMemAvailable: 100000 kB\n' >meminfo
    for name in a b; do
        suite "test_$name" <<<'witness.wait_until(lambda: "short of memory" in open("log").read())'
    done
    for name in c d; do
        suite "test_$name" <<<'witness.note(step=1); time.sleep(0.1); witness.note(step=-1)'
    done
    unshare -rm sh -c 'mount --bind meminfo /proc/meminfo && exec testfan run t -o run -j 2 2>log'
    same '[1,-1,1,-1]' "$(jq -sc 'map(.step)' "$WITNESS")"
}

@test "peak_memory is that of a suite's largest process tree" {
    suite test_tree <<'PYTHON'
code = "import sys; x = b'x' * (60 << 20); print(flush=True); sys.stdin.read()"
pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
children = [subprocess.Popen([sys.executable, "-c", code], **pipes) for _ in range(2)]
for child in children:
    child.stdout.readline()
def reads():  # Those of the keeper, which grow only when it looks at the processes.
    return open("/proc/%d/io" % os.getppid()).read()
for look in range(2):
    before = reads()
    witness.wait_until(lambda: reads() != before)
    time.sleep(0.1)
PYTHON
    suite test_brief <<<"x = b'x' * (60 << 20)"
    testfan run t -o run -j 2
    same '1 2' "$(json run '[.suites[].peak_memory / (60 * 1024 * 1024) | floor] | join(" ")')"
    same null "$(testfan report "$FIXTURES/journal/format-1" --format json | jq .suites[0].peak_memory)"
}
