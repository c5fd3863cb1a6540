# Bad input gives status 2 and one message that names the cause, and changes nothing.
load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    write t/test_a.py <<<$'import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass'
}

# refused CAUSE COMMAND...
refused() {
    local before
    before=$(find . -type f -exec md5sum {} + -o -print | sort)
    run -2 "${@:2}"
    contains "$(grep '^testfan: ' <<<"$output")" "$1"
    same 1 "$(grep -c '^testfan: ' <<<"$output")"
    same "$before" "$(find . -type f -exec md5sum {} + -o -print | sort)"
}

@test "mistyped commands, options and values" {
    refused "did you mean resume" testfan resmue r
    refused "--timeuot is not an option; did you mean --timeout?" testfan run t --timeuot 5m
    refused --nonsense testfan run t --nonsense
    refused "-o needs a value" testfan run t -o --resume
    refused "--baseline was given an empty value" testfan run t --baseline ''
    refused '"5 minuets" is not a duration' testfan run t --timeout '5 minuets'
    refused --time-limit testfan run t --time-limit soon
    refused '--jobs: "0"' testfan run t -j0
    refused '--retries: "-1"' testfan run t --retries=-1
    refused '--gpus: "0-3"' testfan run t --gpus 0-3
    refused '--gpus: "0 1"' testfan run t --gpus '0 1'
    refused nose testfan run t --framework nose
    refused "-x needs" testfan run t -x
    refused "--resume needs -o" testfan run t --resume
    refused "--core is for a PyTorch tree" testfan run t --core
}

@test "things that are not there" {
    mkdir empty
    refused nowhere testfan run nowhere -o r
    refused "did you mean test_a" testfan run t -o deep/down/r -i test_aa
    refused nopython testfan run t -o r --python nopython
    refused empty testfan run empty
    refused no.conf testfan run t -o r --config no.conf
    refused "--baseline" testfan run t -o r --baseline nowhere
    refused "--timings" testfan run t -o r --timings t
    refused nowhere testfan resume nowhere
    refused "not a run folder" testfan resume empty
}

@test "suites without a test are no pass" {
    write none/test_a.py <<<'x = 1'
    run -2 testfan run none -o r
    contains "$output" "no tests were found"
    run -2 testfan status r
}

@test "run folders that are taken, or cannot be written" {
    testfan run t -o r
    refused "already holds a run" testfan run t -o r
    refused "cannot write to the run folder" testfan run t -o t/test_a.py/r
    write mine/results.json <<<'{}'
    refused "would overwrite" testfan run t -o mine
}

@test "under mpirun, one rank speaks and all end" {
    need mpirun
    refused --timeuot mpi 3 testfan run t --timeuot 5m
    refused test_aa mpi 3 testfan run t -o r -i test_aa
    refused rnu mpi 3 testfan rnu
}

@test "ranks that would each be rank 0 are told which flag to use" {
    SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=0 refused "--mpi=" testfan run t
    SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=1 silent testfan run t
}

@test "a device or a FIFO that nobody writes to is refused, and a pipe is read" {
    refused "/dev/zero: it is a device" testfan run t -o r --known-failures /dev/zero
    refused "/dev/zero: it is a device" testfan run t -o r --config /dev/zero
    refused "/dev/zero: it is a device" testfan import /dev/zero -o r
    mkfifo fifo
    refused "nobody writes to" testfan rerun fifo -o r
    run -0 testfan run t -o r --config <(echo '[suite test_a]') --known-failures /dev/null
    mkfifo t/test_fifo.py
    ln -s /dev/zero t/test_zero.py
    run -1 timeout 60 testfan run t -o other
    same "test_fifo test_zero" "$(outcomes other | grep error | cut -f 1 | xargs)"
}
