#!/usr/bin/env bats
# The installed hooks file for EasyBuild, and the program under another toolchain's libraries.
# shellcheck disable=SC2016,SC2030,SC2031

load common

setup_file() {
    make -s -C "$(dirname "$TESTFAN")" install DESTDIR="$BATS_FILE_TMPDIR" prefix=/site >/dev/null
    export PREFIX=$BATS_FILE_TMPDIR/site
}

setup() {
    export TESTFAN_RUNS=$BATS_TEST_TMPDIR/runs
    mkdir "$BATS_TEST_TMPDIR/build" && cd "$BATS_TEST_TMPDIR/build" || return
}

step() {
    "$TOOLS/eb-step" "$PREFIX/share/testfan/easybuild/hooks.py" "$1"
}

# becomes COMMAND RESULT, where TF stands for the program and RUN for a run folder.
becomes() {
    same "+ $2" "$(DRY=1 step "$1" | sed "/^== /d; s|$PREFIX/bin/testfan|TF|g; s|$TESTFAN_RUNS/[^ ;]*|RUN|g")"
}

stays() {
    same "+ $1" "$(DRY=1 step "$1")"
}

# warns COMMAND REASON
warns() {
    same "WARNING: testfan: this command runs without testfan, because $2: $1"$'\n'"+ $1" "$(DRY=1 step "$1")"
}

# suite FILE BODY
suite() {
    write "$1" <<PY
import os, unittest
class T(unittest.TestCase):
    def test_a(self): pass
    def test_b(self): $2
PY
}

@test "the call of run_test.py is replaced, and the text around it is kept" {
    becomes 'export P=/t:$P &&  cd test && A=1 B="x; y" /a/python run_test.py --verbose  -x a b/c ' \
        'export P=/t:$P &&  cd test && A=1 B="x; y" TF run . --easybuild --python /a/python -o RUN --verbose -x a b/c '
    becomes 'timeout 5h "/a b/python3.11" -u "my tree/run_test.py" --shard 1 2 >log 2>&1; echo $?' \
        'timeout 5h env PYTHONUNBUFFERED=1 TF run "my tree" --easybuild --python "/a b/python3.11" -o RUN --shard 1 2 >log 2>&1; echo $?'
    TESTFAN_OPTIONS='--fail-on all --config "my rules"' becomes 'sed -i s/a/b/ test/run_test.py && (python test/run_test.py -x $X)' \
        "sed -i s/a/b/ test/run_test.py && (TF run test --easybuild --python python -o RUN --fail-on all --config 'my rules' -x \$X)"
}

@test "other commands stay as they are" {
    stays 'patch -p1 test/run_test.py <fix.patch'
    stays 'echo "python run_test.py" # && python run_test.py'
    stays 'python -m py_compile setup.py && chmod +x test/run_test.py'
    stays 'python test/run_test.py --help'
    stays 'pytest tests && ctest'
    echo 'import other' >run_test.py
    stays 'python run_test.py'
    [[ ! -e $TESTFAN_RUNS ]]
}

@test "a call that is not understood runs unchanged, with a warning" {
    warns 'python run_test.py --coverage' "its option --coverage is not known"
    warns 'python run_test.py --verbose $MORE' 'its argument $MORE belongs to no option'
    warns "bash -c 'python run_test.py'" "the runner is not called plainly"
    warns 'srun $PYTHON run_test.py' "the runner is not called plainly"
    warns 'for t in a b; do cd .; python run_test.py -i $t; done' "it has a loop"
    warns 'python run_test.py -i a; python run_test.py -i b' "it calls run_test.py twice, and the easyblock reads one report"
    warns 'python run_test.py "-x a' "it has an open quote or a here-document"
    TESTFAN_STEPS=pytest warns 'python -m pytest a.py::test_b' "its argument a.py::test_b may be no file or folder"
    TESTFAN_STEPS=pytest warns 'python -m pytest --cov src' "its option --cov is not known"
    TESTFAN_RUNS=/dev/null/runs warns 'python run_test.py' "[Errno 20] Not a directory: '/dev/null/runs'"
    TESTFAN_STEPS=ctest warns 'ctest --repeat until-pass:3' "its option --repeat is not known"
}

@test "pytest and CTest are replaced where the site asks" {
    export TESTFAN_STEPS='CTest, pytest'
    becomes 'python -m pytest -vv -n 4 -k "not a" --ignore=b tests c.py' \
        'TF run --framework pytest --python python tests c.py -j 4 -o RUN -- -vv -k "not a" --ignore b'
    becomes 'python -m pytest -m core --pyargs pkg' 'TF run --framework pytest --python python -m pkg -o RUN -- -m core'
    becomes 'make && ctest -j8 --output-on-failure -LE slow -E "a|b" --test-dir obj' \
        'make && TF run obj --format ctest -j 8 -o RUN -- -LE slow -E "a|b"'
    stays 'pip install pytest && which ctest'
    TESTFAN_STEPS=lit run -1 step true
    contains "$output" 'TESTFAN_STEPS may name pytest and ctest, but not "lit"'
}

@test "the run outlives the build folder, and the log's command reruns its failures" {
    suite test/test_a.py 'self.assertEqual(os.environ["A"] + os.environ.get("MENDED", ""), "12")'
    suite test/test_left_out.py 'self.fail()'
    run -1 step "cd test && A=1 $TEST_PYTHON run_test.py --continue-through-error -x test_left_out"
    contains "$output" $'FAILED (failures=1)\ntest_a failed!'
    folder=$(sed -n 's/^== testfan: the run and its reports are kept in //p' <<<"$output")
    rerun=$(sed -n 's/^== testfan: to rerun what fails: //p' <<<"$output")
    cd /
    MENDED=2 run -0 bash -c "$rerun"
    rm -r "$BATS_TEST_TMPDIR/build"
    same 2 "$(json "$folder" .totals.tests)"
}

@test "a step fails if testfan is broken" {
    suite test/test_a.py pass
    cp -r "$PREFIX" "$BATS_TEST_TMPDIR/moved"
    PREFIX=$BATS_TEST_TMPDIR/moved
    run -0 step "$TEST_PYTHON test/run_test.py"
    rm "$PREFIX/bin/testfan"
    run -127 step "$TEST_PYTHON test/run_test.py"
}

@test "the pytest script does not import the sources in place of the installed package" {
    write bin/pytest <<<"#!$TEST_PYTHON"
    chmod +x bin/pytest
    write installed/package.py <<<'built = True'
    write package.py <<<'built = False'
    write tests/test_a.py <<<$'import package\ndef test_built(): assert package.built'
    cp tests/test_a.py tests/test_b.py
    write tests/conftest.py <<<'import package'
    export TESTFAN_STEPS=pytest PYTHONPATH=$PWD/installed PATH=$PWD/bin:$PATH
    run -0 step 'pytest -v tests'
    contains "$output" "Verdict: passed (0 of 2 tests"
    run -1 step "$TEST_PYTHON -m pytest -v tests"
}

# fake_job COMMAND: a job of two nodes, whose srun runs the COMMAND and then one rank.
fake_job() {
    write ../bin/srun <<<$'#!/bin/bash\nwhile [[ $1 == -* ]]; do shift; done\n'"$1"$'\nexec "$@"'
    write ../bin/scontrol <<<$'#!/bin/bash\necho n1'
    chmod +x ../bin/*
    export SLURM_JOB_ID=1 SLURM_JOB_NODELIST=n1 SLURM_JOB_NUM_NODES=2 PATH=$PWD/../bin:$PATH
}

@test "it launches if the nodes see the build, and otherwise says which do not" {
    suite test/test_a.py pass
    fake_job :
    run -0 step "$TEST_PYTHON test/run_test.py"
    contains "$(grep '^+' <<<"$output")" " --launch"
    TESTFAN_STEPS=ctest becomes 'ctest --parallel 1' 'TF run . --format ctest -j 1 -o RUN'

    fake_job "find '$PWD' -name x -delete"
    run -0 step "$TEST_PYTHON test/run_test.py"
    contains "$output" "cannot see $PWD; set --buildpath to a shared folder"
    [[ $(grep '^+' <<<"$output") != *--launch* ]]
}

@test "the program keeps its own libraries, and the tests get the toolchain's" {
    mkdir toolchain
    need mpirun
    for library in libpmix.so.2 $(ldd "$TESTFAN" | awk '/libz\.|libglib|libmpi|libopen-|libhwloc/ { print $1 }'); do
        echo "not a library" >"toolchain/$library"
    done
    [[ $(ls toolchain) == *libmpi*libz* ]]
    write rules.ini <<'INI'
[command sees]
command = test "$LD_LIBRARY_PATH $OPAL_PREFIX" = "$PWD/toolchain /other"
INI
    run -0 mpi 2 env LD_LIBRARY_PATH="$PWD/toolchain" OPAL_PREFIX=/other \
        "$PREFIX/bin/testfan" run --config rules.ini -o run
    contains "$output" "on 2 ranks"
}

@test "the examples are installed where the manual says" {
    cd "$PREFIX/share/testfan"
    ls examples/nightly.sbatch examples/health/rules.ini examples/easybuild.sbatch
}
