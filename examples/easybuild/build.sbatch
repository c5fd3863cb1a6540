#!/bin/bash
# Builds PyTorch with EasyBuild, and tests it on all GPUs of the job. From this folder:
#
#   sbatch build.sbatch WORK EASYCONFIG [EB-OPTION...]
#
# WORK is a new folder that all nodes see. It keeps the run, as WORK/run, and the test tree.
# `eb` and `testfan` must be on the PATH. docs/easybuild.md has the rest.
#
#SBATCH --job-name=pytorch-build
#SBATCH --nodes=2
#SBATCH --gpus-per-node=4
#SBATCH --exclusive
#SBATCH --time=12:00:00
#SBATCH --no-kill
set -eo pipefail

easyconfig=$(realpath -e "${2:?usage: sbatch build.sbatch WORK EASYCONFIG [EB-OPTION...]}")
addition=$(<testfan.eb.in)
mkdir "$1"
TESTFAN_WORK=$(realpath "$1")
export TESTFAN_WORK
shift 2

copy=$TESTFAN_WORK/$(basename "$easyconfig")
printf '%s\n%s\n' "$(<"$easyconfig")" "$addition" >"$copy"

# EasyBuild sets SANDCASTLE=1, under which PyTorch generates its device-generic tests for the CPU
# alone. This makes it the GPU. Remove it for a build without GPU support.
export PYTORCH_TEST_REMOTE_GPU=1

# The tests run against an installation in EasyBuild's temporary folder, so all nodes need that
# folder too. The robot path finds the patches that lie beside the easyconfig.
built=0
eb "$copy" --buildpath="$TESTFAN_WORK/build" --tmpdir="$TESTFAN_WORK/tmp" \
    --disable-cleanup-builddir --robot-paths="$(dirname "$easyconfig"):" "$@" || built=$?

testfan status "$TESTFAN_WORK/run"
exit "$built"
