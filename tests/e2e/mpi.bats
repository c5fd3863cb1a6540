# The rule `ranks`, and tests that call mpiexec themselves, without Slurm.
load common
load mpi

@test "a test has the worst outcome of its ranks, and one rank's end costs only that test" {
    printf '[suite test_world]\nranks = 2\ntimeout = 3s\n' >rules
    run -1 testfan run t -o r -j 2 --config rules --no-trials
    same "$WORLD_OUTCOMES" "$(brief r)"
    same "AssertionError: True is not false (rank 1)" "$(message r fails)"
    contains "$(message r crashes)" "SIGSEGV (Segmentation fault) (rank 1)"
    same "timed out after 3.0s (rank 1)" "$(message r hangs)"
    contains "$(message r aborts)" "(rank 1)"
    run -0 testfan report r --test test_2_fails
    [[ $output =~ rank\ 1\ on.*said\ by\ 1.*rank\ 0\ on.*said\ by\ 0 ]]
    [[ $output =~ mpiexec\ -n\ 2\  ]]
}

@test "so it is under pytest, and a rank that waits for a failed one names it" {
    write p/test_p.py <<'PYTHON'
import pytest
from mpi4py import MPI

@pytest.fixture(scope="module")
def world():
    MPI.COMM_WORLD.barrier()
    yield MPI.COMM_WORLD
    MPI.COMM_WORLD.barrier()

def test_a_leaves_early(world):
    assert world.rank == 0
    world.barrier()

@pytest.mark.parametrize("n", range(3))
def test_b_sums(world, n):
    assert world.allreduce(n) == 3 * n
PYTHON
    printf '[suite *]\nranks = 3\ntimeout = 2s\n' >rules
    run -1 testfan run p -o r -j 3 --config rules --no-trials
    same "timed_out passed passed passed" "$(brief r)"
    contains "$(message r early)" "(rank 0), after rank 1 had failed: "
}

@test "so it is under GoogleTest" {
    need mpicxx
    mpicxx -DOMPI_SKIP_MPICXX "$FIXTURES/mpi/world_test.cc" -lgtest -o world
    printf '[suite *]\nranks = 2\ntimeout = 20s\n' >rules
    run -1 testfan run world -o r -j 2 --config rules --no-trials
    same "crashed failed passed passed passed" "$(brief r)"
    contains "$(message r Fails)" "(rank 1)"
}

@test "a command runs on each rank, and one that fails ends the others" {
    write rules <<'RULES'
[suite *]
ranks = 2
[command fine]
command = touch "rank.${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"
[command fails]
command = [ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" = 0 ] && exec sleep 600; echo wrong sum; exit 3
RULES
    rm -r t
    run -1 testfan run -o r -j 2 --config rules
    same "failed passed" "$(brief r)"
    same "exited with status 3: wrong sum (rank 1)" "$(message r fails)"
    same "rank.0 rank.1" "$(echo rank.*)"
}

@test "singletons never pass" {
    # The first starts copies that know nothing of each other. The second is like the launcher of
    # another MPI, whose variables mean nothing to the tests'.
    # shellcheck disable=SC2016
    printf '#!/bin/sh\nshift 2; "$@" & "$@"; wait\n' >copies
    # shellcheck disable=SC2016
    printf '#!/bin/sh\nshift 2; export PALS_RANKID=0; "$@" & PALS_RANKID=1 "$@"; wait\n' >foreign
    chmod +x copies foreign
    for launcher in copies foreign; do
        printf '[suite *]\nranks = 2\nmpiexec = %s\n' "$PWD/$launcher" >rules
        run -1 testfan run t -o "r-$launcher" -j 2 --config rules -- -k passes
        contains "$output" "its 2 processes do not form one MPI world"
    done
}

@test "a launcher that fails, and a request that is too large, say why" {
    write rules <<'RULES'
[suite test_world]
ranks = 2
mpiexec = sh -c 'echo no such host; exit 9'
[command wide]
command = true
ranks = 1000
[command far]
command = true
nodes = 2
RULES
    run -1 testfan run t -o r -j 2 --config rules
    same "not_run error not_run" "$(brief r)"
    contains "$(message r '(load)')" "sh exited with status 9"
    contains "$(message r '(load)')" "no such host"
    contains "$(message r wide)" "its 1000 ranks need 1000 slots"
    contains "$(message r far)" "it needs 2 nodes, and the run has 1"
    run -1 testfan doctor t -j 2 --config rules
    contains "$output" "2 suites cannot run"
}

@test "a test's own mpiexec gets the CPUs that are reserved for it, and its failure a cause" {
    (($(nproc) > 1)) || skip "there is only one CPU"
    write rules <<'RULES'
[suite on_*]
cpus = 1
[command on_a]
command = mpiexec -n 3 sh -c 'grep Cpus_allowed_list /proc/self/status >>a; until [ -e b ]; do sleep 0.05; done'
[command on_b]
command = mpiexec -n 3 sh -c 'grep Cpus_allowed_list /proc/self/status >>b; until [ -e a ]; do sleep 0.05; done'
[command wrong]
command = mpiexec -n 1 sh -c 'echo residual too large; exit 1'
[command dies]
command = echo step 1; cat said; exit 139
RULES
    # A busy Open MPI 4 may end before it has said this.
    printf '%s\n' "$(printf -- '-%.0s' {1..74})" >rule
    echo "mpiexec noticed that process rank 0 with PID 0 on node n1 exited on signal 11 (Segmentation fault)." |
        cat rule - rule >said
    rm -r t
    run -1 testfan run -o r -j "$(nproc)" --config rules
    same 2 "$(cut -f 2 a b | grep -Ex '[0-9]+' | sort -u | wc -l)"
    same "exited with status 1: residual too large" "$(message r wrong)"
    contains "$(message r dies)" "Segmentation fault"
}
