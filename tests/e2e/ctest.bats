#!/usr/bin/env bats
# CTest build folders.
load common

setup() {
    need cmake ctest
    cd "$BATS_TEST_TMPDIR" || return
}

# project: a build folder "build", with the tests of standard input.
project() {
    write build/CTestTestfile.cmake
}

@test "outcomes follow CTest's rules, and rerun brings the fixtures" {
    cmake -S "$FIXTURES/ctest" -B build >/dev/null
    run -1 testfan run build -o run -j 4
    same "$(ctest --test-dir build -N 2>&1 | sed -nE 's/^ *Test +#[0-9]+: (\S+\.(\S+)).*/\1\t\1\t\2/p' |
        LC_ALL=C sort)" "$(outcomes run)"

    # The names are right about CTest too.
    run ! ctest --test-dir build -j 4
    same "$(outcomes run | awk '$3 != "passed" && $3 != "skipped" { print $1 }')" \
        "$(sed -nE '/tests FAILED/,$ s/^\s+[0-9]+ - (\S+).*/\1/p' <<<"$output" | LC_ALL=C sort)"

    run -1 testfan rerun run -o again -i use.failed
    same "clean.passed set_up.passed use.failed" "$(outcomes again | cut -f1 | xargs)"
    same 2 "$(json again .totals.passed)"
}

@test "a clean-up that fails is recorded as a shared teardown" {
    project <<'EOF'
add_test(use false)
add_test(clean false)
set_tests_properties(use PROPERTIES FIXTURES_REQUIRED server)
set_tests_properties(clean PROPERTIES FIXTURES_CLEANUP server)
EOF
    run -1 testfan run build -o run
    same $'clean 1 shared\nuse 1' "$("$TOOLS/failed-attempts" run)"
}

@test "a clean-up that failed is cleared only by a rerun with the tests that it cleans up after" {
    project <<'EOF'
add_test(use sh -c "test -e ../mended || touch litter")
add_test(clean sh -c "! rm litter")
set_tests_properties(use PROPERTIES FIXTURES_REQUIRED server)
set_tests_properties(clean PROPERTIES FIXTURES_CLEANUP server)
EOF
    run -1 testfan run build -o run
    run -0 testfan rerun run -o alone -i clean
    run -1 testfan status alone --merged
    run -1 testfan rerun run -o both --tests
    touch mended
    run -0 testfan rerun run -o mended-run
    run -0 testfan status mended-run --merged
}

@test "adding to a variable that was unset starts from nothing" {
    project <<'EOF'
add_test(add sh -c "test $A = z")
set_tests_properties(add PROPERTIES ENVIRONMENT_MODIFICATION "A=unset:;A=path_list_append:z")
EOF
    A=old testfan run build -o run
}

@test "locked and serial tests meet nobody" {
    project <<'EOF'
foreach(n 1 2 3)
  add_test(lock${n} sh -c "mkdir lock && sleep 0.1 && rmdir lock")
  set_tests_properties(lock${n} PROPERTIES RESOURCE_LOCK port)
  add_test(free${n} sh -c "mkdir free${n} && sleep 0.1 && rmdir free${n}")
endforeach()
add_test(serial sh -c "sleep 0.05 && ! ls | grep -E 'lock|free'")
set_tests_properties(serial PROPERTIES RUN_SERIAL ON COST 9)
EOF
    run -0 testfan run build -o run -j 4
    same 7 "$(json run .totals.passed)"
}

@test "a fixture's server and temporary files last for its tests, and not beyond the run" {
    project <<'EOF'
add_test(start sh -c "setsid sleep 600 & echo $! >pid; touch $TMPDIR/file; echo up")
set_tests_properties(start PROPERTIES FIXTURES_SETUP server PASS_REGULAR_EXPRESSION "^up\n$")
foreach(n 1 2 3)
  add_test(use${n} sh -c "kill -0 $(cat pid) && test -f $TMPDIR/file")
  set_tests_properties(use${n} PROPERTIES FIXTURES_REQUIRED server)
endforeach()
add_test(hangs sh -c "echo $$ >hung; exec sleep 600")
add_test(crashes sh -c "kill -SEGV $$")
set_tests_properties(hangs crashes PROPERTIES FIXTURES_SETUP other TIMEOUT 0.5 WILL_FAIL ON)
EOF
    run -1 testfan run build -o run -j 3
    same "crashed timed_out passed passed passed passed" "$(outcomes run | cut -f3 | xargs)"
    gone "$(cat build/pid)"
    gone "$(cat build/hung)"
}

@test "what cannot be honoured is reported" {
    project <<'EOF'
add_test(a true)
set_tests_properties(a PROPERTIES TIMEOUT_AFTER_MATCH "1;x" LABELS x FAIL_REGULAR_EXPRESSION "(")
EOF
    echo 'set(CTEST_CUSTOM_POST_TEST "true")' >build/CTestCustom.cmake
    run -0 testfan run build -o run -- --timeout 5
    contains "$output" "CTEST_CUSTOM_POST_TEST runs before the tests"
    contains "$output" "--timeout is ignored"
    contains "$output" "TIMEOUT_AFTER_MATCH is not honoured; it is set on a"
    contains "$output" '"(" is malformed'
    [[ $output != *LABELS* ]]
}

@test "options of ctest select tests, and rules, retries and GPUs apply" {
    project <<'EOF'
add_test(flaky sh -c "test -f tried || ! touch tried")
add_test(pair sh -c "test $CUDA_VISIBLE_DEVICES = 5,7")
add_test(other false)
set_tests_properties(flaky pair PROPERTIES LABELS quick)
EOF
    printf '[suite pair]\ngpus = 2\n' >rules.ini
    run -0 testfan run build -o run --retries 1 --gpus 5,7 --config rules.ini -- -L quick
    same "2 2 1" "$(json run '.totals | "\(.tests) \(.passed) \(.flaky)"')"
}

@test "a broken build folder is an error with CTest's words" {
    project <<<'add_test('
    run -2 testfan run build -o run
    contains "$output" "Parse error"
}

@test "a test may call mpirun while testfan runs under it" {
    need mpirun
    project <<'EOF'
add_test(nested mpirun -np 2 echo rank)
set_tests_properties(nested PROPERTIES PROCESSORS 2 PASS_REGULAR_EXPRESSION "rank\nrank")
EOF
    run -0 mpi 2 testfan run build -o run
    same $'nested\tnested\tpassed' "$(outcomes run)"
}
