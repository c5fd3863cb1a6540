# testfan forecast, on real and imported runs.
load common

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    write tests/test_some.py <<'EOF'
import unittest
class Some(unittest.TestCase):
    def test_a(self): pass
    def test_b(self): pass
    def test_c(self): self.fail()
EOF
    testfan run tests -j 2 --gpus none -o run || true
    export RUN=$PWD/run TESTS=$PWD/tests
}

# forecast FILTER ARGUMENT...
forecast() {
    testfan forecast --format json "${@:2}" | jq -c "$1"
}

# import_times SECONDS...: the run "imported", of a suite for each, with one test.
import_times() {
    local seconds n=0
    for seconds; do
        echo "<testsuite name='s$((++n))'><testcase classname='s$n' name='t' time='$seconds'/></testsuite>"
    done | sed '1i<testsuites>
$a</testsuites>' >times.xml
    testfan import times.xml -o imported
}

@test "the nodes are like the run's, unless they are described" {
    same '[[1,2],[3,6]]' "$(forecast '[.forecasts[] | [.nodes, .slots]]' "$RUN" --nodes 1,3)"
    slots() { forecast '.forecasts[0].slots' "$RUN" --nodes 2 "$@"; }
    same 10 "$(slots -j5)"
    same 128 "$(slots --cpus-per-node 64)"
    same 8 "$(slots --cpus-per-node 64 --memory-per-node 4G)"
    same 128 "$(slots --cpus-per-node 64 --gpus-per-node 4)"
    same 64 "$(slots --cpus-per-node 64 --gpus-per-node 4 --gpu-memory 16G)"
    contains "$(testfan forecast "$RUN" --gpus-per-node 1)" "measured without GPUs"
}

@test "a forecast has a time, a floor and a bound, and advises on --nodes and --time" {
    import_times 3600 3600 3600 3600
    same '[[14400,14400,"tests"],[7200,7200,"tests"],[3600,3600,"long_test"],[3600,3600,"long_test"]]' \
        "$(forecast '[.forecasts[] | [(.seconds, .floor_seconds | round), .bound]]' imported)"
    run -0 testfan forecast imported
    contains "$output" "The run was imported."
    same "Ask for --nodes=4 --time=1:18:00" "${lines[-1]}"
}

@test "a run without durations is refused" {
    import_times 0 0
    run -2 testfan forecast imported
    contains "$output" "imported has no durations of tests"
}

@test "so is one with absurd durations" {
    import_times 1e7 1e7
    run -2 testfan forecast imported
    contains "$output" "on 1 node, the work would take more than 100 days"
}

@test "a sample and a rerun are forecast as what they ran, and say so" {
    testfan run "$TESTS" --sample 1 -o sample || true
    contains "$(testfan forecast sample)" "without the 2 tests that it left out"
    run -1 testfan rerun "$RUN" --tests -o rerun
    run -0 testfan forecast rerun
    contains "${lines[0]}" "1 test of"
    contains "$output" "only the work that it repeated"
}

@test "a bad value is named" {
    for option in --nodes={0,1025,-1,1-4,'1,,2',''} --gpus-per-node={65,x} --cpus-per-node=0 \
        --jobs=99999999999999999999 --{memory-per-node,gpu-memory}=lots "--nodes=$(seq -s, 65)"; do
        run -2 testfan forecast "$RUN" "$option"
        contains "$output" "testfan: ${option%%=*}"
    done
    run -2 testfan forecast "$RUN" --format html
    run -2 testfan forecast nowhere
}
