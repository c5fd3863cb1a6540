# doctor finds what would spoil a run, and names the remedy.
load common
load cluster

setup_file() {
    SLURM_SANDBOX_SELECT=CR_CPU_Memory cluster_up 2 2
}

teardown_file() {
    cluster_down
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    write t/test_a.py <<<$'import time\ndef test_a(): time.sleep(0.1)'
}

in_job() {
    timeout 120 salloc --quiet -N 2 --gpus-per-node=2 --cpus-per-task=2 --mem=2G --time=10 "$@" </dev/null
}

@test "under --launch the step has all of its job" {
    run -0 in_job testfan doctor --launch t -o runs/first
    [[ $output =~ n1\ .*\ 2.0\ GiB\ +0,1\ .*n2\ .*\ 2.0\ GiB\ +0,1\ .*Ready\ to\ run ]]
    [[ $output =~ Time\ left\ +[89]m ]]
    same t "$(ls -A)"
}

@test "a step with less than its job is flagged" {
    (($(nproc) > 1)) || skip "there is only one CPU"
    # The sandbox has no cgroups, so only the variable says how much memory there is.
    run -1 in_job srun --mpi="$SRUN_MPI" -N 1 -n 1 --gpus-per-node=1 env SLURM_MEM_PER_NODE=500 \
        taskset -c "$(taskset -pc $$ | grep -oP ': \K\d+')" testfan doctor t
    contains "$output" "on n1 the step has 1 of the job's 2 CPUs"
    contains "$output" "on n1 the step has 500 MiB of the job's 2.0 GiB"
    contains "$output" "on n1 the step has 1 of the job's 2 GPUs"
    contains "$output" "the job has 2 nodes, and the ranks are on 1 of them"
    contains "$output" "Use --launch"
}

@test "a node that sees other tests, or another run folder, is named" {
    unshare -m true || skip "it takes root to give a node other files"
    cp -r t other
    echo "# changed" >>other/test_a.py
    mkdir runs
    # shellcheck disable=SC2016
    local mounts='[ $SLURMD_NODENAME = n1 ] || { mount --bind other t && mount -t tmpfs none runs; }; exec "$@"'
    run -1 in_job testfan doctor t -o runs/r --launch-args "unshare -m sh -c '$mounts' sh"
    contains "$output" "rank 1 on n2 does not see the tests as rank 0 read them: $PWD/t/test_a.py"
    contains "$output" "rank 1 on n2 does not see what rank 0 writes to $PWD/runs"
    contains "$output" "2 problems"
}

@test "given timings, it says whether the time limit will do" {
    # A log stands in for a run of an hour.
    write hour.xml <<<'<testsuite name="test_a"><testcase classname="test_a" name="test_a" time="3600"/></testsuite>'
    testfan import hour.xml -o hour
    run -1 in_job testfan doctor --launch t --timings hour
    contains "$output" "Problem: the run would take about 1h00m, and its time limit is in"
    contains "$output" "Allow 1h15m or more"
    run -0 testfan doctor t --timings hour --time-limit 2h
    contains "$output" "about 1h00m"
}
