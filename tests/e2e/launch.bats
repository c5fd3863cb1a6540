# --launch under real Slurm: one command, which outlives any rank.
# shellcheck disable=SC2154  # gate.bash sets $job.
load common
load cluster
load gate
load launch

setup_file() {
    SLURM_SANDBOX_SELECT=CR_CPU_Memory cluster_up 4 2
}

teardown_file() {
    cluster_down
}

# A tree whose test `killer` runs this code, on every attempt.
killer_tree() {
    write t/test_good.py <<<'def test_one(): pass'
    write t/test_bad.py <<PYTHON
import os, time
def test_before(): pass
def test_killer():
    with open("$PWD/rank." + os.environ["TESTFAN_NODE"]) as file:
        os.kill(int(file.readlines()[-1]), 9)
    time.sleep(60)
def test_after(): pass
PYTHON
}

@test "a step gets one rank on each node, with all that the job has of it" {
    write testfan.conf <<'CONF'
[command look]
command = echo "$SLURM_CPUS_ON_NODE ${TESTFAN_STEP:-hidden}" >seen
CONF
    run -0 in_job -N 2 --ntasks-per-node=2 --cpus-per-task=3 --gpus-per-task=1 --mem-per-cpu=100 \
        testfan run --launch --config testfan.conf -o r -j 2
    contains "$output" "testfan: srun --mpi=$SRUN_MPI --nodes=2 --ntasks=2 "
    contains "$output" "on 2 ranks, with 4 slots and 4 GPUs"
    contains "$output" "Verdict: passed"
    same "6 hidden" "$(cat seen)"
}

@test "the exit status is the run's own, and so is an error" {
    write t/test_a.py <<<'def test_fails(): assert False'
    run -1 in_job -N 2 testfan run --launch t -o r
    [[ $output != *"srun: error"* ]]
    run -1 in_job -N 1 testfan rerun --launch r -o again
    run -2 in_job -N 2 testfan run --launch t -o r
    same 1 "$(grep -c "already holds a run" <<<"$output")"
    run -2 in_job -N 2 testfan run --launch-args=--no-such-option t -o other
    contains "$output" "no-such-option"
    contains "${lines[-1]}" "no node answers"
    run -2 in_job -N 2 testfan run --launch-args --mpi=none t -o other
    same 1 "$(grep -c "each would be rank 0" <<<"$output")"
}

@test "rank 0 is killed and then a worker, and the run ends by itself" {
    start_run 4
    signal_rank KILL n1
    wait_for 60 are_waiting 8
    signal_rank KILL n3
    wait_for 60 are_waiting 12
    touch open
    ends_with 0
    is_whole testfan-*
    same 3 "$(json testfan-* .run.sessions)"
    contains "$(cat testfan-*/summary.txt)" "step 1 ended early, because the rank on n1 died"
    contains "$(cat testfan-*/summary.txt)" "step 2 ended early, because the rank on n3 died"
    same 1 "$(grep -c '^Verdict' log)"
    wait_for 10 none_is_left
    no_rank_is_left
}

@test "a rank 0 that is frozen is replaced" {
    start_run 1 -o r --heartbeat-timeout 2s
    signal_rank STOP n1
    wait_for 60 are_waiting 2
    touch open
    ends_with 0
    is_whole r
    contains "$(cat r/summary.txt)" "rank 0 on n1 fell silent"
    no_rank_is_left
}

@test "a signal stops the run in good order, and resume --launch finishes it" {
    start_run 2 -o r
    kill -TERM "$(launcher)"
    ends_with 3
    contains "$(cat r/summary.txt)" "it got SIGTERM"
    same 1 "$(grep -c '^Verdict: incomplete' log)"
    wait_for 10 none_is_left
    touch open
    run -0 in_job -N 3 testfan resume r --launch
    is_whole r
}

@test "a test that kills its rank again and again is named and fails, and no node is blamed" {
    killer_tree
    run -1 in_job -N 2 testfan run t -o r --launch-args "$NOTING"
    contains "$output" "test_bad::test_killer is left out"
    same "test_after passed,test_before passed,test_killer crashed,test_one passed" \
        "$(outcomes r | cut -f 2,3 | tr '\t' ' ' | paste -sd,)"
    contains "$(grep 'testfan: srun' <<<"$output" | tail -n 1)" "--nodes=2"
}

@test "a node where the step dies again and again is left out" {
    gated_tree
    touch open
    # shellcheck disable=SC2016
    local crash='[ "$2$SLURMD_NODENAME" != runn2 ] || kill -KILL $$; exec "$@"'
    run -0 in_job -N 3 testfan run t -o r --launch-args "sh -c '$crash' sh"
    contains "$output" "--nodelist=n1,n3"
    same 1 "$(grep -c "node n2 is left out: the step died there again and again" r/summary.txt)"
    is_whole r
}

@test "without progress it gives up, and says why" {
    write t/test_a.py <<<'def test_one(): pass'
    # shellcheck disable=SC2016
    printf '#!/bin/sh\nkill -KILL $(tail -n 1 %s/rank.n1)\n' "$PWD" >python
    chmod +x python
    run -3 in_job -N 1 testfan run t -o r --python ./python --launch-args "$NOTING"
    contains "$output" "8 steps in a row finished no test, and in the last the rank on n1 died"
}

@test "outside an allocation it names the plain command, and under srun it refuses" {
    run -2 testfan run --launch 'my tests' -o r
    contains "$output" "run: testfan run 'my tests' -o r"
    run -2 slurm_run -N 2 testfan run --launch t
    same 1 "$(grep -c "leave out the srun" <<<"$output")"
}

@test "under PBS and LSF it uses mpiexec, and outlives a rank there too" {
    gated_tree
    printf 'localhost\nlocalhost\n' >nodes
    local loopback
    mapfile -t loopback < <(grep -v '^#' "$ROOT/scripts/loopback-mpi.env")
    launch env "${loopback[@]}" PBS_NODEFILE=nodes testfan run t -o r -j 1 --launch-args "$NOTING"
    wait_for 60 are_waiting 1
    signal_rank KILL ''
    wait_for 60 are_waiting 2
    kill -TERM "$job"
    ends_with 3
    contains "$(cat log)" "testfan: mpiexec -n 1 "
    touch open
    run -0 env "${loopback[@]}" LSB_MCPU_HOSTS='localhost 4 ' testfan resume --launch r
    is_whole r
}
