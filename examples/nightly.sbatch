#!/bin/bash
#SBATCH --job-name=nightly-tests
#SBATCH --nodes=2
#SBATCH --gpus-per-node=4
#SBATCH --exclusive
#SBATCH --time=4:00:00
#SBATCH --no-kill
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --mail-type=FAIL
#
# One night's tests. The job fails, and Slurm sends mail, if there is a regression since the last
# night that passed, or if the tests could not be finished. The arguments go to `testfan run`:
#
#   sbatch nightly.sbatch pytorch/test -x test_hub
set -u
shopt -s nullglob

# Load your modules here.

nights=${NIGHTS:-nights}
known=${KNOWN_FAILURES:-known-failures.txt}
max_requeues=3

# Prints 0 for a run that passed, 1 if it failed, and 3 if it is incomplete.
status_of() {
    testfan status "$1" >/dev/null 2>&1
    echo $?
}

# A requeued job goes on with its run. Under scrontab every night has the same job id, so a run
# that has lain for 12 hours is left as it is.
choose_run() {
    local run
    for run in "$nights"/*-"$SLURM_JOB_ID"; do
        [[ $(status_of "$run") == 3 && $(find "$run/journal" -mmin -720) ]] && echo "$run" && return
    done
    echo "$nights/$(date -u +%Y-%m-%dT%H%M%S)-$SLURM_JOB_ID"
}

# The last night that passed, so that a regression stays red until it is mended or accepted.
# While none has passed, the first that is complete.
choose_baseline() {
    local runs=("$nights"/????-??-??T??????-*[0-9]) i first=
    for ((i = ${#runs[@]} - 1; i >= 0; i--)); do
        case $(status_of "${runs[i]}") in
        0) echo "${runs[i]}" && return ;;
        1) first=${runs[i]} ;;
        esac
    done
    echo "$first"
}

mkdir -p "$nights" || exit 2
run=$(choose_run)
baseline=$(choose_baseline)
options=(--output "$run" --resume)
[[ -f $known || ${KNOWN_FAILURES:-} ]] && options+=(--known-failures "$known")
if [[ $baseline ]]; then
    options+=(--baseline "$baseline")
else
    echo "This is the first night: the tests that fail in it are no regression."
    options+=(--max-failed 20000000)
fi

testfan run --launch "${options[@]}" "$@"

if [[ $(status_of "$run") == 3 ]] && ((${SLURM_RESTART_COUNT:-0} < max_requeues)); then
    # Slurm ends the job while it sleeps.
    scontrol requeue "$SLURM_JOB_ID" && sleep 300
fi
if [[ -d $run ]]; then
    ln -sfn "${run##*/}" "$nights/latest"
    testfan history "$nights" --format html >"$nights/history.html"
fi
testfan status "$run"
