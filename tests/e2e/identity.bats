# A verdict belongs to one tree, one build and one run. A finished run is the quickest to resume, and
# resume.bats shows that an unfinished one has the same checks.
# shellcheck disable=SC2154  # gate.bash sets $job.
# shellcheck disable=SC2030,SC2031  # Each test exports variables for itself.
load common
load gate

suite() {
    write "$1" <<<$'import unittest\nclass T(unittest.TestCase):\n    def test(self): pass'
}

# notices FILE...: a change to any of them keeps the run "r" from being resumed.
notices() {
    local file
    for file; do
        cp -p "$file" saved
        echo >>"$file"
        run -2 testfan resume r
        contains "$output" "$file is not as it was"
        cp -p saved "$file"
    done
    testfan resume r
}

@test "a finished run repeats its verdict only for the same tree and build, and writes its reports" {
    suite t/test_a.py
    write lib/thing-1.dist-info/METADATA </dev/null
    export PYTHONPATH=$PWD/lib
    testfan run t -o base
    testfan run t -o r --resume --baseline base
    cp r/journal before
    rm -r base r/results.json

    refused() {
        run -2 testfan run t -o r --resume
        contains "$output" "$1"
        run -2 testfan resume r
        contains "$output" "$1"
        [[ ! -e r/results.json ]]
    }
    mv lib/thing-{1,2}.dist-info
    refused "thing is 2, not 1"
    mv lib/thing-{2,1}.dist-info
    suite t/test_b.py
    refused "test_b is new"
    mv t/test_a.py t/test_b.py
    refused "test_a.py is gone"
    mv t/test_b.py t/test_a.py

    run -0 testfan run t -o r --resume
    same passed "$(jq -r .verdict r/results.json)"
    cmp before r/journal
}

@test "under mpirun, a finished run is checked and all ranks end" {
    need mpirun
    suite t/test_a.py
    testfan run t -o r
    run -0 mpi 2 testfan resume r
    echo >>t/test_a.py
    run -2 mpi 2 testfan resume r
    contains "$output" "test_a.py is not as it was"
}

@test "a finished run whose tree is gone gives its recorded verdict, and says so" {
    suite t/test_a.py
    echo 'import nowhere' >t/test_b.py
    run -1 testfan run t -o r --easybuild
    rm -r t r/results.json
    run -1 testfan resume r
    contains "$output" "the tests of r are gone"
    same failed "$(jq -r .verdict r/results.json)"
    [[ ! -e t ]]
    run -2 testfan run t -o r --resume
}

@test "sources count behind links, in hidden folders, and in build and install" {
    suite t/test_a.py
    mkdir -p t/{build,install,.hidden,real} outside/deep other
    touch t/{build,install,.hidden,real}/helper.py t/.own.ini outside/deep/helper.py single.py
    ln -s ../outside t/linked
    ln -s ../single.py t/single.py
    ln -s real t/twin
    ln -s . t/loop
    ln -s ../../t outside/deep/back
    ln -s nowhere t/dangling.py
    testfan run t -o r
    notices t/{build,install,.hidden,linked/deep}/helper.py t/.own.ini t/single.py

    echo 'OTHER = 1' >other/helper.py
    ln -sfn ../other t/twin
    run -2 testfan resume r
    contains "$output" "t/twin/helper.py is not as it was"
}

@test "what tests and tools write does not keep a run from being resumed" {
    suite t/test_a.py
    local files=(t/{.git,env,cache,CMakeFiles}/part.py t/data.txt)
    for file in "${files[@]}" t/env/pyvenv.cfg t/cache/CACHEDIR.TAG; do write "$file" </dev/null; done
    testfan run t -o r
    for file in "${files[@]}" t/build/{made.py,setup.cfg}; do write "$file" <<<'# new'; done
    testfan resume r
}

@test "the folders into which PyTorch's tests build are no sources" {
    cp -r "$FIXTURES/pytorch/." .
    export PYTHONPATH=$PWD/site CUDA_VISIBLE_DEVICES=
    for folder in build install kept; do write "test/cpp_extensions/$folder/part.py" </dev/null; done
    testfan run -o r -i test_alone
    rm -r test/cpp_extensions/{build,install}
    notices test/cpp_extensions/kept/part.py
}

@test "a link to a great many files is searched only so far, with a warning" {
    suite t/test_a.py
    # Fifteen levels of two links each make 65,534 entries.
    for level in {0..15}; do mkdir -p "deep/$level"; done
    for level in {0..14}; do
        ln -s "../$((level + 1))" "deep/$level/a"
        ln -s "../$((level + 1))" "deep/$level/b"
    done
    ln -s ../deep/0 t/.data
    run -0 testfan run t -o r
    contains "$output" "t/.data leads to more than 20000 files"
}

@test "a suite given as a file or a module depends on what lies beside it" {
    suite lib/pack/test_a.py
    mkdir lib/pack/{sub,unrelated}
    touch lib/pack/{__init__,helper,sub/__init__,unrelated/part}.py
    testfan run lib/pack/test_a.py -o r
    echo >>lib/pack/unrelated/part.py
    notices lib/pack/helper.py lib/pack/sub/__init__.py
    rm -r r
    export PYTHONPATH=$PWD/lib
    testfan run -m pack -o r
    notices lib/pack/helper.py
}

@test "a command depends on its scripts and its program, and not on what it builds" {
    mkdir -p t site
    write site/check <<<$'#!/bin/sh\nexit 0'
    touch site/steps.sh
    cp /bin/true site/program
    cp /bin/true site/built
    chmod +x site/check
    write site/tests.ini <<'INI'
[command scripts]
command = sh steps.sh && ./check --fast
[command program]
command = ./program --fast
[command builds]
command = echo >>built && ./built
INI
    suite t/test_a.py
    testfan run t --config site/tests.ini -o r
    notices site/steps.sh site/./check site/./program
}

@test "a CTest project depends on its programs, its libraries and the files that it includes" {
    need ctest
    mkdir b
    cp /bin/true b/unit
    touch b/libpart.so
    echo "add_test(unit env $PWD/b/unit)" >b/unit_tests.cmake
    echo 'include(unit_tests.cmake)' >b/CTestTestfile.cmake
    testfan run b -o r
    notices b/unit b/libpart.so b/unit_tests.cmake
}

@test "a run whose folder was replaced does not take the other run's pass" {
    gated_tree
    suite other/test_a.py
    launch testfan run t -o r
    wait_for 60 are_waiting 1
    rm -r r
    testfan run other -o r
    before=$(md5sum r/*)
    touch open
    ends_with 2
    contains "$(cat log)" "replaced by another"
    same "$before" "$(md5sum r/*)"
}
