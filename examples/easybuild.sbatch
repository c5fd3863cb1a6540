#!/bin/bash
# Builds PyTorch with EasyBuild, and tests it on all GPUs of the job:
#
#   sbatch easybuild.sbatch WORK EASYCONFIG [EB-OPTION...]
#
# WORK is a folder that all nodes see. `eb` and `testfan` must be on the PATH.
#
#SBATCH --job-name=pytorch-build
#SBATCH --nodes=2
#SBATCH --gpus-per-node=4
#SBATCH --exclusive
#SBATCH --time=12:00:00
#SBATCH --no-kill
set -eo pipefail

work=$(realpath -m "${1:?usage: sbatch easybuild.sbatch WORK EASYCONFIG [EB-OPTION...]}")
shift
prefix=$(dirname "$(realpath "$(command -v testfan)")")/..
export TESTFAN_RUNS=$work/runs

# The tests run against an installation in EasyBuild's temporary folder, so all nodes need that too.
exec eb --hooks="$prefix/share/testfan/easybuild/hooks.py" \
    --buildpath="$work/build" --tmpdir="$work/tmp" "$@"
