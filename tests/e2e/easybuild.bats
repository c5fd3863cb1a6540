#!/usr/bin/env bats
# testfan run --easybuild, and the recipe in examples/easybuild.

load common

# suite FILE BODY: a suite with a passing test that prints what could forge a result, and one more.
suite() {
    write "$1" <<PY
import os, signal, sys, time, unittest
class T(unittest.TestCase):
    def test_a(self): print("phantom failed!\\nRan 9 tests in 1s", file=sys.stderr)
    def test_b(self): $2
PY
}

# The suites that the output announces as failed.
announced() {
    sed -nE 's/^(.*) failed!( Received signal: \w+)?$/\1/p' <<<"$output" | sort | xargs
}

# The tests that it counts.
counted() {
    awk '/^Ran [0-9]+ tests in/ { sum += $2 } END { print sum + 0 }' <<<"$output"
}

reports() {
    find test/test-reports -type f -printf '%P\n' | sort
}

@test "failures and crashes are counted, and nothing else looks like one" {
    suite test/test_fine.py pass
    suite test/sub/test_fails.py 'self.fail("phantom failed!")'
    suite test/test_crashes.py 'os.kill(os.getpid(), signal.SIGSEGV)'
    echo 'import os; os.abort()' >test/test_unloaded.py
    write test/test-reports/stale.xml <<<'<testsuite/>'

    run -1 testfan run test --easybuild -o run --continue-through-error --verbose
    same "sub/test_fails test_crashes test_unloaded" "$(announced)"
    same 6 "$(counted)"
    contains "$output" $'s\n\nFAILED (failures=1)\nsub/test_fails failed!\n'
    contains "$output" $'s\n\nFAILED (errors=1)\ntest_crashes failed!\n'
    contains "$output" "test_unloaded failed! Received signal: SIGABRT"
    same "python-pytest/sub.test_fails/sub.test_fails-testfan.xml
python-pytest/test_crashes/test_crashes-testfan.xml
python-pytest/test_fine/test_fine-testfan.xml" "$(reports)"
}

@test "an interrupted run leaves nothing to count" {
    suite test/test_fails.py 'self.fail()'
    suite test/test_slow.py 'time.sleep(60)'
    run -3 testfan run test --easybuild -o run -j 2 --time-limit 1s
    same testfan_incomplete_run "$(announced)"
    same 0 "$(counted)"
    [[ ! -e test/test-reports ]]
}

# Stand-ins for eb, Slurm and module. This eb runs an easyconfig's test step and no other.
fake_site() {
    write bin/eb <<'PY'
#!/usr/bin/env python3
import os, shutil, subprocess, sys
config = {}
with open(sys.argv[1]) as file:
    exec(file.read(), config)
assert config["builddependencies"][-1][0] == "testfan" and "--disable-cleanup-builddir" in sys.argv
build = next(word for word in sys.argv if word.startswith("--buildpath=")).split("=", 1)[1]
shutil.copytree(os.environ["SOURCE"], build)
command = config["runtest"] % {"python": sys.executable, "excluded_tests": "-x test_left_out"}
subprocess.run(["bash", "-c", command % {}], cwd=build, env=dict(os.environ, PWD=build, LOADEDMODULES="a/1:b/2"))
PY
    # shellcheck disable=SC2016
    printf '#!/bin/bash\nwhile [[ $1 == -* ]]; do shift; done\nexec "$@"\n' >bin/srun
    printf '#!/bin/bash\necho "module $*"\n' >bin/module
    printf '#!/bin/bash\necho n1\n' >bin/scontrol
    export SLURM_JOB_ID=1 SLURM_JOB_NODELIST=n1
    chmod +x bin/*
    ln -s "$TEST_PYTHON" bin/python
    unset -f module
    PATH=$PWD/bin:$PATH
}

@test "the recipe keeps what a rerun needs" {
    fake_site
    suite source/test/test_a.py 'self.assertIn("INSTALLED", os.environ)'
    suite source/test/test_left_out.py 'self.fail()'
    printf 'builddependencies = []\nmax_failed_tests = 0\n' >PyTorch.eb
    here=$PWD
    cd "$ROOT/examples/easybuild"

    SOURCE=$here/source run -1 bash build.sbatch "$here/work" "$here/PyTorch.eb"
    same test_a "$(announced)"
    run -1 bash rerun.sbatch "$here/work" PyTorch/1
    contains "$output" "module load a/1 b/2 PyTorch/1"
    INSTALLED=1 run -0 bash rerun.sbatch "$here/work" PyTorch/1 --tests
    same "Verdict: passed (0 of 2 tests failed)" "${lines[-1]}"
    [[ -e $here/work/rerun2/summary.txt ]]
}
