# The pages of each kind of run, in headless Chromium. html.bats has what they all can do.
load common

setup_file() {
    need chromium
    cd "$BATS_FILE_TMPDIR" || return
    write t/test_a.py <<'PY'
import os, signal, time, unittest
MODE = os.environ["MODE"]
class T(unittest.TestCase):
    def test_1_passes(self): pass
    def test_2_varies(self):
        is_first = not os.path.exists(MODE + ".seen")
        open(MODE + ".seen", "w").close()
        while MODE == "incomplete": time.sleep(0.05)
        self.assertFalse(MODE == "failed" or (MODE == "flaky" and is_first), "no luck")
    def test_3_passes(self): pass
PY
    local options=(t --python "$TEST_PYTHON" -j 1 --retries 1)
    MODE=passed testfan run "${options[@]}" -o passed
    MODE=flaky testfan run "${options[@]}" -o flaky
    MODE=failed run -1 testfan run "${options[@]}" -o failed
    MODE=incomplete testfan run "${options[@]}" -o incomplete 3>&- &
    wait_for 60 has_passed incomplete 1
    kill -TERM $!
    wait $! || (($? == 3))
}

setup() {
    cd "$BATS_FILE_TMPDIR" || return
}

@test "a run that passed says so, and nothing else" {
    run -0 "$TOOLS/browse" passed/report.html 'text header.good h1' 'text header .counts a' 'text main .card'
    same $'passed\n3 tests\n3 passed\nNo test failed.' "$output"
}

@test "an incomplete run shows what is left, and how to go on" {
    run -0 "$TOOLS/browse" incomplete/report.html 'text header.warn h1' 'text #unfinished td' \
        'text #advice code' 'click header a[href*=not_run]' 'text #tests td a'
    same "incomplete
test_a
2 of 3
testfan resume incomplete
test_a::T::test_2_varies
test_a::T::test_3_passes" "$output"
}

@test "a flaky test is named on the overview, with each attempt and its place" {
    run -0 "$TOOLS/browse" flaky/report.html 'text .verdict p' 'click #flaky a.name' \
        'text dialog[open] summary .badge' 'text dialog[open] details[open] .context :nth-child(n+3)'
    contains "${lines[0]}" "warning: flaky"
    same "failed
passed
$(json flaky '.environment[0].node'), rank 0
with template" "$(tail -n +2 <<<"$output")"
}

@test "a failure shows its trials" {
    run -0 "$TOOLS/browse" failed/report.html 'click #causes a.name' \
        'text dialog[open] details:last-of-type .context :is(:first-child, :last-child)'
    same $'a trial\nwith split' "$output"
}

@test "the timeline of twelve nodes shows all their slots, one node, or one shared GPU" {
    need mpirun
    cd "$BATS_TEST_TMPDIR"
    for i in {1..300}; do
        printf '[command c%d]\ncommand = echo >>begun; flock -s gate true\n' "$i"
    done >many.ini
    # The commands wait until nearly every slot has one.
    touch begun
    flock gate timeout 100 sh -c 'touch shut; until sed -n 280= begun | grep -q .; do sleep 0.1; done' 3>&- &
    wait_for 60 test -e shut
    printf '[command %s]\ncommand = true\n%s\n' serial 'exclusive = gpus' health 'each = node' >>many.ini
    # shellcheck disable=SC2016
    mpi 12 sh -c 'SLURMD_NODENAME=n${OMPI_COMM_WORLD_RANK:-$PMI_RANK} exec "$@"' - \
        testfan run --config many.ini --gpus 0,1 --jobs-per-gpu 12 -o many >/dev/null
    run -0 "$TOOLS/browse" many/report.html 'text header .context :last-child' \
        'click nav a[href="#suites"]' 'text #suites tr:has(a[href$="n11%2Fhealth"]) .badge' \
        'click nav a[href="#timeline"]' 'text #timeline .key.good' 'text option:nth-child(n+29):nth-child(-n+33)' \
        'wait (c = document.querySelector("canvas")).width > 1000' 'print page.timeline.lanes.length > 200 && c.height < 800' \
        'wait (s = document.querySelector("select"), s.value = "#timeline?node=n10&gpu=1", s.onchange(), true)' \
        'wait !c.isConnected' 'wait (c = document.querySelector("canvas")).width > 1000' \
        'wait (c.focus(), true)' 'key ArrowRight' 'key ArrowDown' 'text .caption'
    same $'12 nodes\non n11\nalone on its GPUs\nn9\nn9, GPU 0\nn9, GPU 1\nn10\nn10, GPU 0\nTrue' "$(head -9 <<<"$output")"
    contains "${lines[9]}" "n10, rank 10, GPU 1"
}

@test "a year of nights has a mark for each, and leads to the night on which a test began to fail" {
    local nights=() kinds=(passed passed passed flaky passed passed incomplete)
    for i in {0..361}; do nights+=("${kinds[i % 7]}"); done
    "$TOOLS/make-nights" year "${nights[@]}" failed failed failed
    testfan history year --format html >year.html
    run -0 "$TOOLS/browse" year.html 'text header .counts > *' 'wait document.querySelectorAll("svg").length == 3' \
        'print document.querySelectorAll("#failures rect.column").length' \
        'print document.querySelector("#failing td.tight a").getAttribute("href")' \
        'text #flakiest td:nth-child(2)' 'print document.documentElement.scrollWidth <= innerWidth'
    began=$(find year -mindepth 1 -maxdepth 1 | sort | tail -3 | head -1)
    same "365 runs
311 passed
3 failed
51 incomplete
365
$began/report.html#overview?test=test_a%3A%3AT%3A%3Atest_2_varies
52
True" "$output"
}
