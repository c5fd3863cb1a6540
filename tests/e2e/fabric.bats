#!/usr/bin/env bats
# What fabrics and schedulers other than Slurm ask of a rank.
# shellcheck disable=SC2154  # gate.bash sets $job.

load common
load witness
load gate

# on_fussy_fabric [NAME=VALUE...] COMMAND...: on two ranks, both of which must get to open it.
on_fussy_fabric() {
    need mpirun cc
    cc -shared -fPIC -o fussy.so "$FIXTURES/fabric/fussy_fabric.c" -ldl
    mpi 2 env LD_PRELOAD="$PWD/fussy.so" ASAN_OPTIONS="${ASAN_OPTIONS:-}:verify_asan_link_order=0" "$@"
    same $'open\nopen' "$(cat fabric)"
}

@test "a rank that has opened the fabric forks nothing: no planner, check, template, test or squeue" {
    party 2
    write bin/squeue <<<$'#!/bin/sh\ntouch asked'
    chmod +x bin/squeue
    write rules <<<$'[command waits]\ncommand = sh -c "until test -e asked; do sleep 0.05; done"'
    on_fussy_fabric PATH="$PWD/bin:$PATH" SLURM_JOB_ID=7 testfan run t -o r -j 1 --config rules
    same 3 "$(json r .totals.passed)"
}

@test "ranks start under Cray's settings for GPUs, and the tests see those" {
    party 2
    write rules <<<$'[suite *]\nenv = COPY=$MPICH_GPU_SUPPORT_ENABLED'
    on_fussy_fabric MPICH_GPU_SUPPORT_ENABLED=1 MPICH_OFI_NIC_POLICY=NUMA \
        testfan run t -o r -j 1 --config rules
    same '1,NUMA,1 1,NUMA,1' "$(seen '.env | "\(.MPICH_GPU_SUPPORT_ENABLED),\(.MPICH_OFI_NIC_POLICY),\(.COPY)"')"
}

# kill_fork_server RANK-PID
kill_fork_server() {
    kill -KILL "$(pgrep --parent "$1" --exact tf-keeper)"
}

@test "a run whose fork server is killed stops, blames no test and leaves nothing" {
    gated_tree
    mkdir tmp
    TMPDIR=$PWD/tmp launch testfan run t -o r -j 2 --no-preload
    wait_for 60 are_waiting 2
    kill_fork_server "$job"
    touch open # Processes are now started before the rank has noticed.
    ends_with 3
    contains "$(cat log)" "it lost its fork server"
    rmdir tmp
    testfan resume r
    is_whole r 2 # Tests run again if their process was not seen to end.
}

@test "a rank whose fork server is killed leaves its tests to the others" {
    need mpirun
    gated_tree
    launch mpi 2 "${NOTING_PID[@]}" testfan run t -o r -j 1
    wait_for 60 are_waiting 2
    kill_fork_server "$(cat rank.1)"
    wait_for 60 grep -q "rank 1 .*lost its fork server" log
    touch open
    ends_with 0
    is_whole r
}

@test "the warnings of LSF and Flux stop a run, even if they reach the tests first, or one rank alone" {
    need mpirun
    gated_tree
    for signal in USR2 ALRM; do
        launch mpi 2 "${NOTING_PID[@]}" testfan run t -o r -j 1 --resume
        wait_for 60 are_waiting 2
        # shellcheck disable=SC2046
        kill "-$signal" $(ls waiting) "$(cat rank.1)"
        ends_with 3
        contains "$(cat log)" "it got SIG$signal"
        rm waiting/*
    done
    touch open
    testfan resume r
    is_whole r
}

@test "a test's own mpiexec is not misled by the variables of a scheduler" {
    need mpiexec
    suite test_nested <<'PYTHON'
subprocess.check_call(["mpiexec", "-n", "2", "true"], timeout=60)
witness.note()
PYTHON
    mpi 1 env PBS_JOBID=1 PBS_ENVIRONMENT=PBS_BATCH PBS_NODEFILE="$PWD/gone" PBS_O_WORKDIR=/ \
        LSB_JOBID=1 LSF_BINDIR="$PWD" LSB_MCPU_HOSTS='localhost 1' FLUX_JOB_ID=1 PALS_APID=1 \
        SGE_ROOT=/ ARC=x JOB_ID=1 PE_HOSTFILE="$PWD/gone" HYDRA_BOOTSTRAP=slurm testfan run t -o r
    same PBS_O_WORKDIR "$(seen '.env | keys[] | select(test("^(PBS|LSB|FLUX|PALS|HYDRA)_"))')"
}
