# Under real Slurm: launching, and what survives.
# shellcheck disable=SC2154  # gate.bash sets $job.
load common
load cluster
load gate

setup_file() {
    cluster_up 4 0
}

teardown_file() {
    cluster_down
}

# Starts four ranks, and waits until each is in the middle of a test.
start_job() {
    gated_tree
    launch slurm_run -N 4 --kill-on-bad-exit=0 --no-kill "${NOTING_PID[@]}" \
        testfan run t -o r -j 1 --heartbeat-timeout 5s
    wait_for 60 are_waiting 4
}

needs_survivors() {
    [[ $(testfan --version) != *"Open MPI v5"* ]] || skip "under srun, Open MPI 5 ends with any rank"
}

# submit: a batch job that resumes when it is requeued, as $id.
submit() {
    gated_tree
    id=$(sbatch --parsable --requeue -N 4 -o log --open-mode=append \
        --wrap "srun --mpi=$SRUN_MPI testfan run t -o r -j 1 --resume; testfan status r")
    wait_for 60 are_waiting 4
}

@test "on four nodes, each test of the inventory runs once and has its outcome" {
    inventory inv --scale 0.02
    INVENTORY_TRACE=$PWD/trace run -1 slurm_run -N 4 testfan run inv/test -o r -j 1 --no-trials
    true_to inv r
    same "$(cut -f1,2 inv/truth.tsv | sort)" "$(cut -f1,2 trace | sort)"
    same "n1 n2 n3 n4" "$(json r '[.suites[].tests[].node] | unique | join(" ")')"
}

@test "without the right --mpi, the flag is named" {
    gated_tree
    SRUN_MPI=none run -2 slurm_run -N 2 testfan run t -o r
    same 1 "$(grep -c "srun --mpi=$SRUN_MPI" <<<"$output")"
    [[ ! -e r ]]
}

@test "the work of a killed rank goes to the others" {
    needs_survivors
    start_job
    kill -KILL "$(cat rank.2)"
    touch open
    ends_with any
    is_whole r
    contains "$(cat r/summary.txt)" "rank 2 on n3"
    wait_for 30 none_is_left
}

@test "the work of a frozen rank goes to the others, and the job ends by itself" {
    start_job
    kill -STOP "$(cat rank.1)"
    touch open
    ends_with any
    is_whole r
    wait_for 30 gone "$(cat rank.1)"
}

@test "the late answers of a rank that thaws do no harm" {
    start_job
    kill -STOP "$(cat rank.1)"
    wait_for 60 grep -q "is lost" log
    touch open
    kill -CONT "$(cat rank.1)"
    ends_with any
    is_whole r
}

@test "workers end when rank 0 is gone, and the run resumes" {
    start_job
    kill -KILL "$(cat rank.0)"
    ends_with any
    wait_for 30 none_is_left
    run -3 testfan status r
    touch open
    run -0 slurm_run -N 2 testfan resume r
    is_whole r
}

@test "a cancelled job blames no test, and resumes" {
    submit
    scancel "$id"
    wait_for 60 job_is_over "$id"
    run -3 testfan status r
    touch open
    run -0 testfan resume r
    is_whole r
}

@test "a requeued job finishes its run" {
    submit
    scontrol requeue "$id"
    wait_for 60 none_is_left
    touch open
    sleep 2 # Slurm refuses a credential from the second in which it revoked the last one.
    # Slurm would hold it back for two minutes.
    starts_again() { scontrol update "JobId=$id" StartTime=now 2>/dev/null; grep -q resuming log; }
    wait_for 150 starts_again
    wait_for 60 job_is_over "$id"
    is_whole r
}

# Slurm's least limit is a minute, so squeue is made to say that less is left.
@test "the job's time limit is found without being told, and holds if squeue then fails" {
    write bin/squeue <<'SHELL'
#!/bin/sh
[ ! -e asked ] && [ -z "$SQUEUE_PARTITION" ] && touch asked && echo "$SLURM_JOB_ID 0:05"
SHELL
    chmod +x bin/squeue
    gated_tree
    run -3 slurm_run -N 2 env PATH="$PWD/bin:$PATH" SQUEUE_PARTITION=other testfan run t -o r
    contains "$output" "Slurm's time limit"
}

@test "so is the time limit of a step" {
    write bin/squeue <<<"#!/bin/sh
$(command -v squeue) \"\$@\" | sed 's/^7:00 .*/7:00 6:58/'"
    chmod +x bin/squeue
    gated_tree
    run -3 timeout 120 salloc -N 1 --time=60 \
        srun --time=7 env PATH="$PWD/bin:$PATH" testfan run t -o r </dev/null
    contains "$output" "Slurm's time limit"
}

# This one comes last, because the node stays down.
@test "the work of a lost node goes to the others" {
    needs_survivors
    start_job
    read -r slurmd _ <"$CLUSTER/pids/n4"
    rank=$(cat rank.3)
    kill -KILL "$slurmd" "$(ps -o ppid= -p "$rank" | tr -d ' ')" "$rank"
    touch open
    wait_for 90 testfan status r
    is_whole r
    ends_with any
}
