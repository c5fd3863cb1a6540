# Suites whose tests write down what they see: see tests/fixtures/worker/witness.py.
# shellcheck shell=bash

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    export WITNESS=$PWD/witness PYTHONPATH=$FIXTURES/worker
    unset {CUDA,ROCR,HIP}_VISIBLE_DEVICES GPU_DEVICE_ORDINAL MASTER_PORT PYTHONHASHSEED \
        OMP_WAIT_POLICY {OMP,MKL,OPENBLAS}_NUM_THREADS
}

# suite NAME: makes t/NAME.py with one test, whose body is standard input.
suite() {
    {
        echo 'import os, subprocess, sys, time, unittest, witness'
        echo 'class T(unittest.TestCase):'
        echo '    def test(self):'
        sed 's/^/        /'
    } | write "t/$1.py"
}

# party COUNT: makes suites that pass only if all of them run at once.
party() {
    local i
    export PARTY=$1
    for ((i = 0; i < PARTY; i++)); do suite "test_$i" <<<'witness.meet()'; done
}

# seen FILTER: what the tests saw, sorted, on one line.
seen() {
    jq -r "$1" "$WITNESS" | LC_ALL=C sort | paste -sd ' '
}
