# A file server, a reader or a driver that hangs, and a node that is short of something.
# shellcheck disable=SC2154,SC2030,SC2031  # gate.bash sets $job.
load common
load gate
load stall

@test "a run goes on while nobody reads its standard error" {
    gated_tree
    touch open
    mkfifo pipe
    exec 9<>pipe
    timeout 1 cat /dev/zero >&9 || true
    testfan run t -o r >log 2>pipe 3>&- &
    job=$!
    wait_for 60 has_passed r 45
    timeout 20 grep -aq 'running 6 suites' <&9
    ends_with 0
    is_whole r
}

@test "while the journal stalls the tests wait, and no rank, result or output is lost" {
    need mpirun
    prepare_stalls
    noisy_tree 700
    touch journal-stalls
    launch mpi 2 "${STALLING[@]}" testfan run t -o r -j 1 --no-trials --heartbeat-timeout 2s
    wait_for 60 grep -q "the journal is stalled" log
    sleep 3.5
    (($(wc -c <began) < 700))
    rm journal-stalls
    ends_with 1
    same "700 700" "$(json r '"\(.totals.tests) \(.totals.failed)"')"
    run ! grep -E "is lost|gives up" log
    (($(stat -c %s r/journal) > 700 * 30000))
}

@test "a GPU driver that is slow to start costs no rank, and one that hangs does not hold up a stop" {
    need mpirun
    prepare_stalls
    gated_tree
    touch open driver-stalls
    launch mpi 2 "${STALLING[@]}" testfan run t -o r -j 1 --heartbeat-timeout 2s
    run -3 "${STALLING[@]}" testfan run t -o other --time-limit 3.5s
    rm driver-stalls
    ends_with 0
    is_whole r
    contains "$(cat log)" "on 2 ranks, with 2 slots"
    run ! grep "is lost" log
}

@test "a rank that was frozen and comes back gets work again" {
    need mpirun
    gated_tree
    launch mpi 2 "${NOTING_PID[@]}" testfan run t -o r -j 1 --heartbeat-timeout 2s
    wait_for 60 are_waiting 2
    kill -STOP "$(cat rank.1)"
    wait_for 60 grep -q "is lost" log
    kill -CONT "$(cat rank.1)"
    wait_for 60 are_waiting 3 # Rank 0's one slot is still taken.
    touch open
    ends_with 0
    is_whole r
    contains "$(cat r/summary.txt)" "is back"
}

@test "time that is spent suspended counts toward no limit" {
    gated_tree
    launch testfan run t -o r -j 6 --time-limit 6s --suite-timeout 6s --timeout 6s
    wait_for 60 are_waiting 6
    kill -STOP "$job"
    sleep 6.5
    kill -CONT "$job"
    sleep 0.3
    touch open
    ends_with 0
    is_whole r
}

@test "few descriptors mean fewer slots or a refusal, and never a failing test" {
    gated_tree
    touch open
    run -0 prlimit --nofile=64 testfan run t -o r -j 20
    contains "$output" "with 3 slots"
    is_whole r
    local limit
    for limit in 8 16 40; do
        run -2 prlimit --nofile=$limit testfan run t -o "r$limit" 3>&- 4>&-
        contains "${output,,}" "open files"
    done
}

# on_small_tmp MOUNT-OPTIONS COMMAND...: with such a file system as TMPDIR.
on_small_tmp() {
    mkdir -p small
    # shellcheck disable=SC2016
    TMPDIR=$PWD/small unshare -rm sh -c 'mount -t tmpfs -o "$0" none small && exec "$@"' "$@"
}

@test "a TMPDIR that is full or noexec does no harm, and doctor names it" {
    unshare -rm true || skip "there are no user namespaces"
    gated_tree
    touch open
    run -0 on_small_tmp size=64k testfan run t -o full
    is_whole full
    run -0 on_small_tmp noexec testfan run t -o noexec
    is_whole noexec
    run -1 on_small_tmp noexec,size=20m testfan doctor t
    contains "$output" "MiB free in $PWD/small"
    contains "$output" "mounted noexec"
}
