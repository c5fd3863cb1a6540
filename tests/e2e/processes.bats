#!/usr/bin/env bats
# What a test's process is given, and that nothing of it is left behind.

load common
load witness

# Starts a child, a child in a new session and a daemon that ignores SIGTERM, and then runs $1.
litter() {
    mkdir tmp
    export TMPDIR=$PWD/tmp
    suite test_litter <<PYTHON
open(os.environ["TMPDIR"] + "/litter", "w").close()
pids = [os.getpid()]
pids += [subprocess.Popen(["sleep", "999"], start_new_session=s).pid for s in (False, True)]
daemon = "trap '' TERM; setsid sleep 999 >/dev/null & echo \$!"
pids.append(int(subprocess.check_output(daemon, shell=True)))
witness.note(pids=pids)
$1
PYTHON
}

is_tidy() {
    local pid
    for pid in $(seen '.pids[]'); do gone "$pid" || return; done
    [[ $(seen '.pids | length') == 4 && -z $(ls -A tmp) ]]
}

@test "nothing outlives a test that passed" {
    litter pass
    testfan run t -o run
    is_tidy
}

@test "nothing outlives a test that timed out" {
    litter 'time.sleep(999)'
    run -1 testfan run t -o run --timeout 2 --no-trials
    is_tidy
}

@test "nothing outlives a worker that gets SIGKILL, forked from a template or not" {
    litter 'time.sleep(999)'
    for option in --jobs=1 --no-preload; do
        rm -rf run "$WITNESS"
        testfan run t -o run "$option" 3>&- &
        wait_for 60 test -s "$WITNESS"
        kill -KILL $!
        wait_for 60 is_tidy
    done
}

@test "nothing is left of a run that gets SIGKILL while it looks for suites" {
    mkdir tmp
    suite test_a <<<pass
    write python <<'SH'
#!/bin/sh
case $* in *" discover "*) touch asked && exec sleep 999 ;; esac
exec python3 "$@"
SH
    chmod +x python
    TMPDIR=$PWD/tmp testfan run t -o run --python ./python 3>&- &
    wait_for 60 test -e asked
    kill -KILL $!
    wait_for 60 rmdir tmp
}

@test "a run goes on after its program was removed" {
    suite test_a <<<"subprocess.check_call(['rm', '-f', '$PWD/testfan'])"
    cp t/test_a.py t/test_b.py
    for option in --jobs=1 --no-preload; do
        cp "$TESTFAN" testfan
        ./testfan run t -o "run$option" -j 1 "$option"
        [[ ! -e testfan ]]
    done
}

@test "each slot has its own folder and port, and its share of the threads" {
    party 2
    mkdir tmp
    TMPDIR=$PWD/tmp testfan run t -o run -j 2
    same 2 "$(jq -s 'map(.env.TMPDIR) | unique | length' "$WITNESS")"
    same 2 "$(jq -s 'map(.env.MASTER_PORT | tonumber) | unique | length' "$WITNESS")"
    same 'true true' "$(seen ".env.TMPDIR | startswith(\"$(pwd -P)/tmp/\")")"
    same 'true true' "$(seen '(.env.OMP_NUM_THREADS | tonumber) <= ([(.cpus | length) / 2, 1] | max)')"
    same 'PASSIVE PASSIVE' "$(seen .env.OMP_WAIT_POLICY)"
    same 1 "$(jq -s 'map(.env.PYTHONHASHSEED | tonumber) | unique | length' "$WITNESS")"
}

@test "what the user has set wins, and a suite's rule wins over that" {
    party 1
    write rules <<<$'[suite test_0]\nenv = OMP_WAIT_POLICY=ACTIVE'
    OMP_NUM_THREADS=7 MASTER_PORT=1234 PYTHONHASHSEED=5 OMP_WAIT_POLICY=PASSIVE TMPDIR=/no/such \
        testfan run t -o run --config rules
    same '7 null 1234 5 ACTIVE' "$(seen '.env | "\(.OMP_NUM_THREADS) \(.MKL_NUM_THREADS) " +
        "\(.MASTER_PORT) \(.PYTHONHASHSEED) \(.OMP_WAIT_POLICY)"')"
}

@test "a test under mpirun has none of its variables, sockets or pinning, and can use it itself" {
    need mpirun
    suite test_nested <<'PYTHON'
fds = ["/proc/self/fd/" + fd for fd in os.listdir("/proc/self/fd")]
witness.note(sockets=sum(os.readlink(fd).startswith("socket") for fd in fds if os.path.exists(fd)))
subprocess.check_call(["mpirun", "-np", "1", "true"])
PYTHON
    OMPI_MCA_pml=ob1 mpi 2 testfan run t -o run
    same "$(env -u OMP_THREAD_LIMIT nproc)" "$(seen '.cpus | length')"
    same '0 ob1' "$(seen '"\(.sockets) \(.env.OMPI_MCA_pml)"')"
    # Open MPI 5 copies our choice of interface into a setting for PMIx.
    same '[]' "$(seen '.env | del(.PMIX_MCA_ptl_tcp_if_include) | keys |
        map(select(test("^(PMIX?_|OMPI_COMM|OMPI_MCA_(ess|orte))"))) | tojson')"
}

@test "a binding that the user asked for stays" {
    need mpirun
    party 1
    mpi 1 --bind-to hwthread testfan run t -o run
    same 1 "$(seen '.cpus | length')"
}

@test "a poisoned process runs no further test" {
    write t/test_poison.py <<'PYTHON'
import unittest
poisoned = []
class T(unittest.TestCase):
    def test_a(self):
        poisoned.append(True)
        raise RuntimeError("CUDA error: an illegal memory access was encountered")
    def test_b(self):
        self.assertFalse(poisoned)
PYTHON
    run -1 testfan run t -o run -j 1
    same $'test_poison\tT::test_a\terror\ntest_poison\tT::test_b\tpassed' "$(outcomes run)"
}

@test "no secret of the environment is recorded" {
    party 1
    PYTORCH_TEST_WITH_SLOW=plain PYTORCH_TOKEN=hush PYTORCH_URL=https://me:hush@localhost OTHER=hush \
        testfan run t -o run
    grep -q plain run/results.json
    run -1 grep -r hush run
}

@test "a run may be started with its standard streams closed, and signals blocked" {
    party 1
    timeout -s KILL 60 "$TEST_PYTHON" -c 'import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
os.closerange(0, 3)
os.execvp("testfan", "testfan run t -o run".split())'
    testfan status run
}

@test "the time for which a job is suspended does not count against a test" {
    suite test_pause <<'PYTHON'
witness.note(pid=os.getpid())
os.kill(os.getpid(), __import__("signal").SIGSTOP)
time.sleep(0.2)
PYTHON
    testfan run t -o run --timeout 3 3>&- &
    wait_for 60 test -s "$WITNESS"
    kill -STOP $!
    sleep 3.2
    kill -CONT $! "$(seen .pid)"
    wait $!
}
