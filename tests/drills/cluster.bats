# What takes too long for CI: a node that dies, a stall of minutes, and a job's time limit.
#
#   TESTFAN=build/testfan bats tests/drills
# shellcheck disable=SC2154  # gate.bash sets $job.
load ../e2e/common
load ../e2e/cluster
load ../e2e/gate
load ../e2e/launch
load ../e2e/stall

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    SLURM_SANDBOX_SELECT=CR_CPU_Memory cluster_up 4 4
}

teardown() {
    touch open
    rm -f journal-stalls
    cat log slurm-*.out 2>/dev/null || true
    cluster_down
}

# kill_slurmd NODE
kill_slurmd() {
    kill -KILL "$(cut -d ' ' -f 1 "$CLUSTER/pids/$1")"
}

# has_begun STEP: whether that many steps have got to their tests.
has_begun() {
    (($(grep -cE '^testfan: (running|resuming)' log) >= $1))
}

@test "rank 0, a worker and a slurmd are killed, and each test has its outcome once" {
    inventory t --scale 0.05
    gated_tree
    mv t/test_gate?.py t/test
    launch in_job -N 4 testfan run t/test -o r -j 1 --launch-args "$NOTING"
    wait_for 60 are_waiting 4
    signal_rank KILL n1
    wait_for 60 are_waiting 8
    signal_rank KILL n3
    wait_for 60 are_waiting 12
    kill_slurmd n2
    wait_for 120 has_begun 4
    touch open
    ends_with 1
    same "$(cut -f 1-3 t/truth.tsv | LC_ALL=C sort)" "$(outcomes r | grep -v ^test_gate)"
    same 45 "$(outcomes r | grep -c '^test_gate.*passed')"
    contains "$(cat r/summary.txt)" "node n2 is left out: it does not answer"
    run -1 testfan status r
    wait_for 30 none_is_left
    wait_for 60 no_rank_is_left
}

@test "rank 0's whole node is gone at once" {
    start_run 4 -o r
    local rank
    rank=$(tail -n 1 rank.n1)
    kill_slurmd n1
    kill -KILL "$(ps -o ppid= "$rank" | xargs)" "$rank"
    wait_for 180 has_begun 2
    touch open
    ends_with 0
    is_whole r
    contains "$(cat r/summary.txt)" "node n1 is left out"
    wait_for 30 no_rank_is_left
}

@test "a journal that stalls for two minutes costs no rank and no result" {
    prepare_stalls
    noisy_tree 3000
    launch in_job -N 4 testfan run t -o r -j 1 --no-trials --launch-args "${STALLING[*]} $NOTING"
    wait_for 60 test -s began
    touch journal-stalls
    sleep 120
    grep VmHWM "/proc/$(cat rank.n1)/status" >&3
    rm journal-stalls
    ends_with 1
    same "3000 3000 1" "$(json r '"\(.totals.tests) \(.totals.failed) \(.run.sessions)"')"
    run ! grep -E "is lost|ended early" log
}

@test "a job that Slurm suspends loses nothing" {
    start_run 4 -o r --heartbeat-timeout 3s --time-limit 20s --timeout 20s
    local id
    id=$(squeue --noheader --format %A)
    scontrol suspend "$id"
    sleep 30
    scontrol resume "$id"
    sleep 1
    touch open
    ends_with 0
    is_whole r
    same 1 "$(json r .run.sessions)"
}

@test "the nightly script requeues itself at its time limit, and then finishes" {
    gated_tree
    local id
    id=$(sbatch --parsable --time=1 "$ROOT/examples/nightly.sbatch" t -j 1)
    has_state() { [[ $(squeue --noheader --states=all --jobs "$id" --format %T) == "$1" ]]; }
    wait_for 60 are_waiting 2
    wait_for 120 has_state PENDING
    contains "$(cat slurm-*.out)" "Slurm's time limit was near"
    touch open
    sleep 2 # Slurm refuses a credential from the second in which it revoked the last one.
    scontrol update JobId="$id" StartTime=now
    wait_for 120 has_state COMPLETED
    is_whole nights/latest
    same 2 "$(json nights/latest .run.sessions)"
}
