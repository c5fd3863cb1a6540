# A private Slurm cluster for the tests of one file.
# shellcheck shell=bash

# cluster_up NODES GPUS-PER-NODE: for setup_file.
cluster_up() {
    PATH=$PATH:/usr/sbin need slurmctld slurmd munged srun ss
    # A short path, because it holds Unix sockets.
    CLUSTER=$(mktemp -d /tmp/slurm.XXXXXX)
    export CLUSTER SRUN_MPI=pmi2
    [[ $(testfan --version) != *"Open MPI"* ]] || SRUN_MPI=pmix
    local exports
    exports=$("$TOOLS/slurm-sandbox" up "$CLUSTER" "$@" 3>&- 4>&-)
    eval "$exports"
}

# For teardown_file.
cluster_down() {
    [[ -z ${CLUSTER:-} ]] || { "$TOOLS/slurm-sandbox" down "$CLUSTER" && rm -rf "$CLUSTER"; }
}

# slurm_run SRUN-ARGUMENT...
slurm_run() {
    timeout 120 srun --mpi="$SRUN_MPI" "$@" </dev/null
}

# job_is_over ID
job_is_over() {
    [[ -z $(squeue --noheader --jobs "$1" 2>/dev/null) ]]
}
