# run, list, replay and doctor, alone and under mpirun.
load common

small_tree() {
    write t/test_a.py <<'EOF'
import unittest

class Test(unittest.TestCase):
    dirty = False
    def test_1_soils(self): Test.dirty = True
    def test_2_needs_clean(self): self.assertFalse(self.dirty)
EOF
    write t/sub/test_b.py <<'EOF'
import unittest

class Test(unittest.TestCase):
    def test_fine(self): pass
EOF
}

@test "under mpirun, each test of the inventory runs once and has its outcome" {
    need mpirun
    inventory inv --scale 0.02
    INVENTORY_TRACE=$PWD/trace run -1 mpi 3 testfan run inv/test -o r -j 1 --no-trials
    true_to inv r
    same "$(cut -f1,2 inv/truth.tsv | sort)" "$(cut -f1,2 trace | sort)"
    same "0 1 2" "$(json r '[.suites[].tests[].rank] | unique | join(" ")')"
    contains "$(testfan report r --format easybuild4)" "34 test failures, 19 test errors (out of"
    same 1 "$(grep -c '^Verdict' <<<"$output")"
    contains "$output" "testfan rerun r"
    [[ -s r/summary.txt && -s r/report.html && $(jq -r .verdict r/results.json) == failed ]]
}

@test "hazards get their outcomes, and rerun takes exactly the failed suites" {
    inventory inv --scale 0.002 --hazards
    printf '[suite distributed/test_c10d_gloo]\ntimeout = 3s\n' >limits.conf
    run -1 testfan run inv/test -o r -j 3 --config limits.conf --max-failed 1000
    true_to inv r
    run -1 testfan rerun r -o again
    same "$(grep -vP '\t(passed|skipped|xfailed)\t' inv/truth.tsv | cut -f1 | sort -u)" \
        "$(json again '.suites[].name' | sort)"
    same 20 "$(json again '.suites | length')"
}

@test "PATH defaults to the current folder, and the run folder to a new one" {
    small_tree
    cd t
    testfan run -x test_a 3>&- &
    run -0 testfan run -x test_a
    wait $!
    same 2 "$(find . -name journal | wc -l)"
    contains "$output" test_a
}

@test "list prints suites, and with --tests their tests, and writes nothing" {
    small_tree
    same $'sub/test_b\ntest_a' "$(testfan list t | sort)"
    same test_a "$(testfan list t -x 'sub/*')"
    same $'test_a::Test::test_1_soils\ntest_a::Test::test_2_needs_clean' \
        "$(testfan list t --tests -i test_a)"
    echo 'import nowhere' >t/test_c.py
    run -1 testfan list t --tests
    contains "$output" "test_c did not load"
    same t "$(ls)"
}

@test "replay runs a test after those that came before it" {
    small_tree
    run -0 testfan run t -o r --retries 1
    same 1 "$(json r .totals.flaky)"
    TMPDIR=$PWD run -1 testfan replay r test_a Test::test_2_needs_clean
    contains "$output" "True is not false"
    TMPDIR=$PWD run -0 testfan replay r sub/test_b Test::test_fine
}

@test "a terminal gets a bar and colour, unless NO_COLOR is set; a log gets neither" {
    need script
    small_tree
    TERM=xterm run -1 script -qec "testfan run t -o a" /dev/null
    contains "$output" "slots busy"
    contains "$output" $'\e[31mFAILED'
    TERM=xterm NO_COLOR=1 run -1 script -qec "testfan run t -o b" /dev/null
    contains "$output" "FAILED test_a::Test::test_2_needs_clean"
    [[ ! $output =~ $'\e'\[[0-9\;]*m ]]
    run -1 testfan run t -o c
    [[ $output != *[$'\e\r']* ]]
    contains "$output" "FAILED test_a::Test::test_2_needs_clean - AssertionError"
}

@test "doctor shows each rank, and says what is wrong" {
    need mpirun
    small_tree
    CUDA_VISIBLE_DEVICES=4,5 run -0 mpi 2 testfan doctor t
    contains "$output" "2 suites"
    [[ $output =~ 0\ .*\ 4\ .*1\ .*\ 5\ .*Ready\ to\ run ]]
    mkdir empty
    run -1 testfan doctor empty
    contains "$output" "Problem: "
    printf '[suite test_a]\ngpus = 2\n[suite test_c]\n' >rules
    run -1 testfan doctor t --config rules --gpus 0
    contains "$output" "test_a: it needs 2 GPUs"
    contains "$output" '"test_c" matches no suite'
}

@test "a reader that leaves changes no status, and output that is lost does" {
    small_tree
    run -0 bash -o pipefail -c 'testfan run t -o a -x test_a | true'
    run -2 sh -c 'testfan run t -o b >/dev/full'
    contains "$output" "cannot write to standard output: No space"
}
