# MPI tests across nodes, tests that call srun, and the rule `each`, under real Slurm.
load common
load cluster
load mpi

setup_file() {
    cluster_up 3 2
}

teardown_file() {
    cluster_down
}

# on NODES ARGUMENT...: testfan in a job of its own.
on() {
    timeout 200 salloc --quiet -N "$1" --exclusive --gpus-per-node=2 testfan "$2" --launch "${@:3}" </dev/null
}

@test "an MPI job spans nodes, outlives a failure, a crash and a hang, and leaves no step" {
    printf '[suite test_world]\nranks = 3\nnodes = 2\ntimeout = 3s\n' >rules
    printf '[command last]\nafter = test_world\ncommand = sleep 2; squeue -hs -o %%j >steps\n' >>rules
    run -1 on 2 run t -o r -j 2 --config rules --no-trials
    same "passed $WORLD_OUTCOMES" "$(brief r)"
    same "n1 n1 n2 0,1" "$(cat seen.2)"
    contains "$(message r crashes)" "(rank 2)"
    same 1 "$(wc -l <steps)"
}

@test "a test's own srun stays on its node, with its CPUs and GPUs" {
    write rules <<'RULES'
[command step]
each = gpu
cpus = 1
command = srun -n 3 sh -c 'echo $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES $(nproc) >>$TESTFAN_NODE.$0' $CUDA_VISIBLE_DEVICES
unset = OMP_NUM_THREADS
RULES
    rm -r t
    run -0 on 2 run -o r -j 2 --config rules
    same "3 n1 0 1,3 n1 1 1,3 n2 0 1,3 n2 1 1" "$(cat n[12].[01] | uniq -c | xargs -L 1 | paste -sd ,)"
}

@test "a bad GPU among six cannot hide, a slow one is a warning, and an absent node is no regression" {
    write rules <<'RULES'
[command card]
each = gpu
retries = 2
command = case $TESTFAN_NODE.$CUDA_VISIBLE_DEVICES in n3.1) echo ECC; exit 1 ;; n3.0) sleep 2 ;; esac
[command disk]
each = node
command = true
RULES
    rm -r t
    run -1 on 3 run -o r --config rules
    same "n3-gpu1/card n3 1 3" \
        "$(json r '.suites[] | select(.verdict == "failed") | "\(.name) \(.node) \(.gpu) \(.tests[0].attempts)"')"
    same "9 8" "$(json r '"\(.totals.tests) \(.totals.passed)"')"
    same slow_places "$(json r '.warnings[]')"
    contains "$output" "n3-gpu0/card took 2."

    run -0 on 2 run -o next --config rules --baseline r
    same "0 3" "$(json next '"\(.baseline.missing | length) \(.baseline.unselected)"')"
    run -1 on 3 rerun r -o again
    same n3-gpu1/card "$(json again '.suites[].name')"
}

@test "the tests of a CTest fixture stay on the node of its set-up" {
    need ctest
    {
        echo 'add_test(up true)'
        echo 'set_tests_properties(up PROPERTIES FIXTURES_SETUP db)'
        for n in 1 2 3 4 5 6; do
            echo "add_test(use$n sleep 0.2)"
            echo "set_tests_properties(use$n PROPERTIES FIXTURES_REQUIRED db)"
        done
    } | write build/CTestTestfile.cmake
    run -0 on 3 run build -o r -j 1
    same 1 "$(json r '[.suites[].tests[].node] | unique | length')"
}

@test "the example of health checks runs" {
    # shellcheck disable=SC2016
    printf '#!/bin/sh\n[ $TESTFAN_NODE = n2 ] && echo 3 || echo 0\n' | write bin/nvidia-smi
    chmod +x bin/nvidia-smi
    cp -r "$ROOT/examples/health" .
    PATH=$PWD/bin:$PATH SHARED=$PWD LEAST_MB_PER_S=1 run -1 on 2 run health -o r --config health/rules.ini
    same "n2-gpu0/gpu_errors n2-gpu1/gpu_errors" "$(outcomes r | grep -v passed | cut -f 1 | xargs)"
    same 7 "$(json r .totals.tests)"
}
