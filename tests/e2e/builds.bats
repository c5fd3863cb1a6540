# Meson and Automake build folders, and the trees of other runners.
load common

@test "Meson's tests have the outcomes that meson test gives them" {
    need meson ninja
    meson setup build "$FIXTURES/meson" >/dev/null
    run -1 testfan run build -o r -j 4
    run ! meson test -C build --num-processes 4
    # shellcheck disable=SC2016
    same "$(jq -r '{OK: "passed", FAIL: "failed", SKIP: "skipped", ERROR: "error", TIMEOUT: "timed_out",
        EXPECTEDFAIL: "xfailed", UNEXPECTEDPASS: "xpassed"}[.result] as $outcome |
        "\(.name | sub(".*[ :]"; ""))\t\($outcome)"' build/meson-logs/testlog*.json | LC_ALL=C sort)" \
        "$(outcomes r | cut -f 2,3)"
    same 9 "$(json r .failing)"
    same "not ok 2 - sum" "$(json r '.suites[].tests[] | select(.name == "tap_fails") | .message')"
    same has_set_up "$(testfan list build -- --suite quick)"
    run -2 testfan run build -- --setup none
    contains "$output" "setup 'none'"
}

automake_tree() {
    write src/configure.ac <<'END'
AC_INIT([x], [1])
AM_INIT_AUTOMAKE([foreign])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AC_CONFIG_FILES([Makefile old/Makefile])
AC_OUTPUT
END
    write src/Makefile.am <<'END'
SUBDIRS = old
AM_TESTS_ENVIRONMENT = export MESH=fine;
TEST_EXTENSIONS = .sh .tap
SH_LOG_COMPILER = sh
TAP_LOG_COMPILER = sh
TAP_LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/tap-driver.sh
TESTS = second.sh first.sh fails.sh skips.sh hard.sh xfails.sh xpasses.sh crashes.sh hangs.sh sums.tap built
XFAIL_TESTS = xfails.sh xpasses.sh
check_SCRIPTS = built
built:
	echo true >$@ && chmod +x $@
second.log: first.log
check-local:
	@echo local hook; touch hooked; false
END
    printf 'AUTOMAKE_OPTIONS = serial-tests\nTESTS = one two\n' | write src/old/Makefile.am
    local name script
    while read -r name script; do
        echo "$script" >"src/$name"
    done <<'END'
first.sh sleep 0.3; echo "$MESH" >>first
second.sh test "$(cat first)" = fine
fails.sh echo residual too large; exit 1
skips.sh exit 77
hard.sh exit 99
xfails.sh exit 1
xpasses.sh true
crashes.sh kill -SEGV $$
hangs.sh echo got this far; sleep 60
sums.tap printf '1..4\nok 1 - a\nnot ok 2 - b\nok 3 # SKIP\n'
old/one sleep 0.2; touch one.done
old/two test -e one.done && exit 3
test_stray.py def test_nothing(): pass
END
    chmod +x src/old/{one,two}
    (cd src && autoreconf -i && mkdir ../build && cd ../build && ../src/configure) >/dev/null 2>&1
}

@test "Automake's tests run through their own rules, with TAP, order and the serial harness" {
    need autoreconf
    automake_tree
    testfan list build >/dev/null
    [[ ! -e build/hooked && ! -e build/first ]]
    run -1 testfan run build -o r -j 4 --timeout 2s
    same "built passed
check-local failed
crashes.sh crashed
fails.sh failed
first.sh passed
hangs.sh timed_out
hard.sh error
old/one passed
old/two failed
second.sh passed
skips.sh skipped
1 - a passed
2 - b failed
3 skipped
too few tests run (expected 4, got 3) error
xfails.sh xfailed
xpasses.sh xpassed" "$(outcomes r | cut -f 2,3 | tr '\t' ' ')"
    contains "$output" "exited with status 1: residual too large"
    contains "$(testfan report r --test hangs.sh)" "got this far"

    echo true >src/fails.sh
    run -0 testfan rerun r -o again -i fails.sh
    printf 'built:\n\tno-such-compiler\n' >>build/Makefile
    rm build/built
    run -2 testfan run build
    contains "$output" "no-such-compiler"

    run -2 testfan run src
    contains "$output" "is a source folder for Automake"
}

@test "another runner's tree does not pass for its few Python files" {
    write tree/test_stray.py <<<'def test_nothing(): pass'
    touch tree/lit.cfg.py
    run -2 testfan run tree
    contains "$output" "are for lit"
    # The rule that it shows is one that works.
    sed -n 's/^  //p' <<<"$output" | sed 's/= lit .*/= false/' >rules
    cd tree
    run -1 testfan run -o ../r --config ../rules
    same tests "$(json ../r '.suites[].name')"
    run -0 testfan run -o ../python --framework pytest

    rm lit.cfg.py
    printf 'check:\n\t./solver\n' >Makefile
    run -2 testfan run
    contains "$output" "command = make check"
    touch pyproject.toml
    run -0 testfan run -o ../project
}

@test "CTest's RESOURCE_GROUPS get GPUs, and what a test's child prints late counts" {
    need ctest
    write build/CTestTestfile.cmake <<'END'
add_test(two sh -c "env | grep -E '^(CTEST_RES|CUDA_VIS)' | LC_ALL=C sort >env")
set_tests_properties(two PROPERTIES RESOURCE_GROUPS "gpus:1;gpus:4")
add_test(three true)
set_tests_properties(three PROPERTIES RESOURCE_GROUPS "3,gpus:1")
add_test(late sh -c "(sleep 0.3; echo NaN) & sleep 60 >/dev/null 2>&1 &")
set_tests_properties(late PROPERTIES FAIL_REGULAR_EXPRESSION NaN)
END
    run -1 timeout 50 testfan run build -o r --gpus 4,5
    same "failed error passed" "$(outcomes r | cut -f 3 | xargs)"
    same "_0=gpus _0_GPUS=id:0,slots:1 _1=gpus _1_GPUS=id:1,slots:4 _COUNT=2 CUDA_VISIBLE_DEVICES=4,5" \
        "$(sed s/CTEST_RESOURCE_GROUP// build/env | xargs)"
}
