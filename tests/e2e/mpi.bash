# Tests that use MPI themselves, on this machine alone.
# shellcheck shell=bash

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    need mpiexec
    "$TEST_PYTHON" -c 'import mpi4py' || skip "mpi4py is not installed"
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_plm_rsh_agent=false
    export OMPI_MCA_btl=${OMPI_MCA_btl:-self,vader} OMPI_MCA_oob_tcp_if_include=lo
    mkdir t
    cp "$FIXTURES/mpi/test_world.py" t
}

# brief RUN: the outcomes of its tests, in the order of their names.
brief() {
    outcomes "$1" | cut -f 3 | xargs
}

# message RUN TEST
message() {
    json "$1" ".suites[].tests[] | select(.name | endswith(\"$2\")) | .message"
}

# shellcheck disable=SC2034
WORLD_OUTCOMES="passed failed crashed timed_out crashed skipped passed"
