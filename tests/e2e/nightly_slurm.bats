# examples/nightly.sbatch, night after night, under real Slurm.
load common
load cluster

setup_file() {
    cluster_up 2 4
}

teardown_file() {
    cluster_down
}

# install VERSION: a package whose second version cannot add.
install() {
    rm -rf site
    echo "def add(a, b): return a + b + ($1 == 2)" | write site/adder.py
    printf 'Metadata-Version: 2.1\nName: adder\nVersion: %s.0\n' "$1" |
        write "site/adder-$1.0.dist-info/METADATA"
}

submit() {
    PYTHONPATH=$PWD/site STATE=$PWD sbatch --parsable --output=slurm-%j.out \
        "$ROOT/examples/nightly.sbatch" tests --python "$TEST_PYTHON" --retries 1 -j 1
}

has_state() {
    [[ $(squeue --noheader --states=all --jobs "$1" --format %T) =~ ^($2)$ ]]
}

# ends JOB STATE
ends() {
    wait_for 180 has_state "$1" 'COMPLETED|FAILED'
    cat "slurm-$1.out"
    has_state "$1" "$2"
}

changes() {
    json nights/latest ".baseline.$1[].name"
}

@test "a regression stays red until it is accepted, and a flaky test and a new package are told apart" {
    write tests/test_sums.py <<'PY'
import os, time, unittest
import adder

def flag(name):
    return os.path.join(os.environ["STATE"], name)

class Sums(unittest.TestCase):
    def test_add(self):
        self.assertEqual(adder.add(1, 1), 2)

    def test_always_broken(self):
        self.fail("as ever")

    def test_flaky(self):
        if os.path.exists(flag("stumble")):
            os.remove(flag("stumble"))
            self.fail("stumbled")

    def test_long(self):
        if os.path.exists(flag("linger")):
            os.remove(flag("linger"))
            time.sleep(600)
PY
    install 1
    ends "$(submit)" COMPLETED
    same 1 "$(json nights/latest .totals.failed)"
    first=$(readlink nights/latest)

    install 2
    touch stumble
    ends "$(submit)" FAILED
    same Sums::test_add "$(changes new_failures)"
    same Sums::test_flaky "$(changes flaky)"
    same Sums::test_always_broken "$(changes still_failing)"
    same 'package.adder 1.0 2.0' \
        "$(json nights/latest '.baseline.environment[] | "\(.key) \(.old) \(.new)"')"
    second=$(readlink nights/latest)

    # The third night is requeued halfway, and is still compared with the first.
    touch linger
    job=$(submit)
    wait_for 120 test ! -e linger
    scontrol requeue "$job"
    wait_for 120 has_state "$job" PENDING
    sleep 2 # Slurm refuses a credential from the second in which it revoked the last one.
    scontrol update JobId="$job" StartTime=now
    ends "$job" FAILED
    same 2 "$(json nights/latest .run.sessions)"
    same Sums::test_add "$(changes new_failures)"
    contains "$(json nights/latest .baseline.old)" "$first"

    testfan known nights/latest >known-failures.txt
    ends "$(submit)" COMPLETED
    same Sums::test_add "$(changes accepted)"

    testfan history nights --format json >history.json
    same 'passed failed failed passed' "$(jq -r '[.runs[].verdict] | join(" ")' history.json)"
    same "Sums::test_add $second" "$(jq -r '.failing[0] | "\(.name) \(.since)"' history.json)"
    same Sums::test_flaky "$(jq -r '.flakiest[].name' history.json)"
    [[ -s nights/history.html ]]
}
