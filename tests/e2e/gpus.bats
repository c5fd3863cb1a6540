#!/usr/bin/env bats
# Binding tests to GPUs. All GPUs here are fake: variables, a fake NVML, or those of a real Slurm
# that has nothing behind them.

load common
load cluster
load witness

# Two nodes with two GPUs each, which the tests of this file share. Those that need no Slurm run
# without it too, so the first that does starts it.
slurm() {
    if [[ ! -f $BATS_FILE_TMPDIR/cluster ]]; then
        cluster_up 2 2
        export -p | grep -E '^declare -x (CLUSTER|SRUN_MPI|SLURM_CONF|OMPI_MCA_\w*)=' |
            sed 's/^declare -x/export/' >"$BATS_FILE_TMPDIR/cluster"
    fi
    # shellcheck source=/dev/null
    source "$BATS_FILE_TMPDIR/cluster"
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
}

teardown_file() {
    # shellcheck source=/dev/null
    [[ ! -f $BATS_FILE_TMPDIR/cluster ]] || source "$BATS_FILE_TMPDIR/cluster"
    cluster_down
}

fake_nvml() {
    need cc
    cc -shared -fPIC -o libnvidia-ml.so.1 "$FIXTURES/nvml/fake_nvml.c"
    export LD_LIBRARY_PATH=$PWD${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

@test "a slot sees only its own GPU" {
    party 4
    CUDA_VISIBLE_DEVICES=GPU-a,MIG-b testfan run t -o run --jobs-per-gpu 2
    same 'GPU-a GPU-a MIG-b MIG-b' "$(seen .gpus)"
}

@test "HIP's numbers are within ROCR's selection" {
    party 2
    ROCR_VISIBLE_DEVICES=4,5,6 HIP_VISIBLE_DEVICES=0,2 testfan run t -o run --gpus all
    same '4/0 6/0' "$(seen '.env | "\(.ROCR_VISIBLE_DEVICES)/\(.HIP_VISIBLE_DEVICES)"')"
}

@test "--gpus none hides them all" {
    party 1
    CUDA_VISIBLE_DEVICES=0 testfan run t -o run --gpus none
    same '""' "$(seen '.gpus | tojson')"
}

@test "without variables the driver is asked" {
    fake_nvml
    party 2
    FAKE_CARDS=ab testfan run t -o run
    same '0 1' "$(seen .gpus)"
    contains "$(<run/results.json)" 'Fake 100'
}

@test "Slurm: each way to ask for GPUs puts one test on each" {
    slurm
    party 4
    for style in --gpus-per-task=1 --gpus-per-node=2 --gres=gpu:2 --gpus=4; do
        rm -rf run "$WITNESS"
        slurm_run -N 2 --ntasks-per-node=2 "$style" testfan run t -o run
        same 'n1:0 n1:1 n2:0 n2:1' "$(seen '"\(.node):\(.gpus)"')"
    done
    same '[] [] [] []' "$(seen '.env | keys |
        map(select(test("^(PMIX?_|SLURM_(JOBID|NODELIST|PROCID|STEP))"))) | tojson')"
}

@test "Slurm: tasks that both see 0 under device cgroups both use it" {
    slurm
    fake_nvml
    party 2
    # shellcheck disable=SC2016
    slurm_run -N 1 -n 2 --gpus-per-task=1 sh -c \
        'FAKE_CARDS=$CUDA_VISIBLE_DEVICES CUDA_VISIBLE_DEVICES=0 exec testfan run t -o run'
    same '0:0 1:0' "$(seen '"\(.env.FAKE_CARDS):\(.gpus)"')"
}

@test "Slurm: ranks of mpirun that both see the same 0 do not both use it" {
    slurm
    need mpirun
    party 2
    local expected='0:0 1:1' # MPICH's mpirun does not hide the second GPU.
    [[ $(testfan --version) != *"Open MPI"* ]] || export PARTY=1 expected='0:0 0:0'
    sbatch -o log -N 1 -n 2 --gpus-per-task=1 --wrap 'mpirun testfan run t -o run; echo $? >status'
    wait_for 120 test -s status
    same 0 "$(<status)"
    same "$expected" "$(seen '"\(.env.TESTFAN_LOCAL_RANK):\(.gpus)"')"
    ((PARTY == 2)) || contains "$(<run/summary.txt)" 'testfan sees only 1'
}

@test "Slurm: a suite gets two GPUs among others that get one, and none is booked twice" {
    slurm
    for name in a b c d e f two; do
        suite "test_$name" <<<"witness.note(name='$name', step=1); time.sleep(0.2); witness.note(step=-1)"
    done
    write rules <<<$'[suite test_two]\ngpus = 2'
    slurm_run -N 2 --gpus-per-node=2 testfan run t -o run --config rules
    same '0,1' "$(seen 'select(.name == "two") | .gpus')"
    same '1 1 1 1 1 1 3' "$(seen 'select(.name) | .gpus | length')"
    # shellcheck disable=SC2016
    same 1 "$(jq -s 'map(.gpu = (.gpus | split(",")[])) | group_by([.node, .gpu]) |
        [.[] | foreach sort_by(.time)[] as $note (0; . + $note.step)] | max' "$WITNESS")"
}

@test "Slurm: a test that skipped for too few GPUs runs again with two" {
    slurm
    suite test_multi <<'PYTHON'
witness.note()
if "," not in os.environ["CUDA_VISIBLE_DEVICES"]:
    self.skipTest("Need at least 2 CUDA devices")
PYTHON
    sed -i '1a sys.modules["torch"] = type(sys)("torch")' t/test_multi.py # Only its skips count.
    slurm_run -N 2 --gpus-per-node=2 testfan run t -o run
    same $'test_multi\tT::test\tpassed' "$(outcomes run)"
    same '0,1' "$(tail -n 1 "$WITNESS" | jq -r .gpus)"
}

@test "Slurm: a node that fails tests which pass elsewhere is named and drained" {
    slurm
    for i in {10..29}; do
        suite "test_$i" <<'PYTHON'
witness.note()
self.assertEqual(os.environ["TESTFAN_NODE"], "n1")
witness.wait_until(lambda: sum(note["node"] == "n2" for note in witness.notes()) >= 6)
time.sleep(0.05)
PYTHON
    done
    slurm_run -N 2 --gpus-per-node=1 testfan run t -o run --retries 2
    same 20 "$(json run .totals.passed)"
    grep 'n2.*no more work' run/summary.txt
}

@test "Slurm: a node that cannot run Python is named and gets no work" {
    slurm
    suite test_0 <<'PYTHON'
witness.note()
witness.wait_until(lambda: b"no libpython" in open("log", "rb").read())
PYTHON
    # shellcheck disable=SC2016
    printf '#!/bin/sh\n[ "$SLURMD_NODENAME" = n1 ] || { echo no libpython; exit 127; }\nexec %s "$@"\n' \
        "$TEST_PYTHON" | write python
    chmod +x python
    slurm_run -N 2 --gpus-per-node=1 testfan run t -o run --python ./python 2>log
    same n1 "$(seen .node)"
    grep 'n2.*no libpython' run/summary.txt
}
