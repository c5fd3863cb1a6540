#!/bin/bash
# Runs again what failed in build.sbatch, against the installed module:
#
#   sbatch rerun.sbatch WORK MODULE [TESTFAN-OPTION...]
#
# Each rerun builds on the one before it. The job fails unless all of them together pass.
#
#SBATCH --job-name=pytorch-rerun
#SBATCH --nodes=1
#SBATCH --gpus-per-node=4
#SBATCH --exclusive
#SBATCH --time=2:00:00
#SBATCH --no-kill
set -eo pipefail

pytorch=${2:?usage: sbatch rerun.sbatch WORK MODULE [TESTFAN-OPTION...]}
work=$(realpath -e "$1")
shift 2

# PyTorch's module leaves out its build dependencies, such as pytest, which the tests import.
IFS=: read -ra modules <"$work/modules"
module load "${modules[@]}" "$pytorch"

# As in the build. Without SANDCASTLE, some tests download.
export SANDCASTLE=1 SKIP_TEST_BOTTLENECK=1 PYTORCH_TEST_REMOTE_GPU=1

latest=$work/run
count=1
while [[ -e $work/rerun$count/journal ]]; do
    latest=$work/rerun$((count++))
done
rerun=$work/rerun$count

# The verdict is that of the whole, which the rerun's own status is not.
testfan rerun --launch "$latest" "$work/source/test" -o "$rerun" --python python "$@" || true
if [[ -e $rerun/journal ]]; then
    latest=$rerun
fi
testfan status "$latest" --merged
