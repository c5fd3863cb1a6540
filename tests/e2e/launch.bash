# Starts runs with --launch in the private cluster, and finds their processes.
# shellcheck shell=bash disable=SC2154  # gate.bash sets $job.

# As the last of --launch-args: each rank adds its process id to the file of its node.
# shellcheck disable=SC2016
NOTING='sh -c '\''[ "$2" = --version ] || echo $$ >>rank.$SLURMD_NODENAME; exec "$@"'\'' sh'

# in_job SALLOC-OPTION... COMMAND...
in_job() {
    timeout 300 salloc --quiet --no-kill "$@" </dev/null
}

# start_run NODES [OPTION...]: starts a run, and waits until each node is in the middle of a test.
start_run() {
    gated_tree
    launch in_job -N "$1" testfan run t -j 1 --launch-args "$NOTING" "${@:2}"
    wait_for 60 are_waiting "$1"
}

# signal_rank SIGNAL NODE
signal_rank() {
    kill "-$1" "$(tail -n 1 "rank.$2")"
}

launcher() {
    pgrep -P "$(pgrep -P "$(pgrep -P "$job")")"
}

no_rank_is_left() {
    local pid
    while read -r pid; do
        gone "$pid" || return
    done < <(cat rank.*)
}
