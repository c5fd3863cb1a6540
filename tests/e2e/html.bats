# The HTML pages, in headless Chromium. tests/tools/browse also fails if a page runs what it
# should not, or asks for anything outside itself.
load common

HOSTILE='</script><img src=x onerror=alert(1)><!--]]>'

setup_file() {
    need chromium
    cd "$BATS_FILE_TMPDIR" || return
    write tests/test_few.py <<'PY'
import os, pytest

@pytest.mark.parametrize("text", [os.environ["HOSTILE"]])
def test_hostile(text):
    os.write(1, b"said \xff\x1b[2J" + text.encode())
    if "BREAK" in os.environ:
        raise ValueError(text)
PY
    write tests/test_many.py <<'PY'
import pytest

@pytest.mark.parametrize("n", range(300))
def test_number(n):
    assert n % 100 != 7, f"unlucky {n}\n\nsee the almanac"
PY
    export HOSTILE
    testfan run tests --python "$TEST_PYTHON" -o runs/first --max-failed 3 >/dev/null
    BREAK=1 run -1 testfan run tests --python "$TEST_PYTHON" -o "runs/<b>second" --baseline runs/first
}

setup() {
    cd "$BATS_FILE_TMPDIR" || return
}

@test "a run's page: the overview, a failure, sorting, search, timeline and environment" {
    run -0 "$TOOLS/browse" "runs/<b>second/report.html" \
        'text h1' 'text #new_failures a' 'text #causes summary .badge' \
        'click #new_failures a' 'text dialog[open] h2' \
        "print [...document.querySelectorAll('dialog pre')].some((e) => e.textContent.includes('said \\\\xff\\\\x1b[2J</script>'))" \
        'click dialog button' 'wait !location.hash.includes("test=")' \
        'click nav a[href="#suites"]' 'click #suites th:nth-child(3) button' 'text #suites td a' \
        'click #suites th:nth-child(3) button' 'text #suites td a' \
        'click nav input' 'type NUMBER[29' 'text #tests .found' \
        'type 9]' 'wait document.querySelectorAll("#tests td a").length == 1' 'text #tests td a' \
        'click nav a[href="#timeline"]' 'wait document.querySelector("canvas")?.width > 1000' \
        'click nav a[href="#environment"]' 'wait document.querySelector("main").innerText.includes("pytest")' \
        'print document.querySelectorAll("img, header b b").length'
    same "failed
test_few::test_hostile[$HOSTILE]
3
1
test_hostile[$HOSTILE]
True
test_many
test_few
test_few
test_many
11 of 301
test_many::test_number[299]
0" "$output"
}

@test "the history's page has its charts, and fits a narrow screen" {
    testfan history runs --format html >history.html
    run -0 "$TOOLS/browse" --width 380 --scheme dark history.html \
        'wait document.querySelectorAll("svg").length == 3' \
        'print document.querySelectorAll("#failures rect.mark").length' \
        'text #failing tbody tr:first-child :is(.name, .tight)' \
        'print document.documentElement.scrollWidth <= innerWidth'
    same "3
test_few::test_hostile[$HOSTILE]
<b>second
True" "$output"
}

@test "a test's page names the shortcut that was to blame" {
    write cascade/test_cascade.py <<'PY'
import unittest
spoilt = []
class T(unittest.TestCase):
    def test_1_spoils(self): self.fail(spoilt.append(1) or "wrong sum")
    def test_2_suffers(self): self.assertFalse(spoilt)
PY
    run -1 testfan run cascade --python "$TEST_PYTHON" -o cascade/run
    run -0 "$TOOLS/browse" cascade/run/report.html 'print location.hash = "tests?test=test_cascade::T::test_2_suffers"' \
        'text dialog[open] p:has(> .badge.warn)'
    contains "$output" "It failed only after the failure of T::test_1_spoils."
}

@test "the history leads to each night and each failure, whose command can be pasted" {
    testfan history runs --format html >runs/inside.html
    testfan history runs --format html >beside.html
    for page in runs/inside.html beside.html; do
        run -0 "$TOOLS/browse" "$page" 'print document.querySelector("#runs tbody tr:last-child a").href' \
            'print document.querySelector("#failing a.name").href'
        same "file://$PWD/runs/first/report.html" "${lines[0]}"
        contains "${lines[1]}" "file://$PWD/runs/%3Cb%3Esecond/report.html#"
    done
    run -0 "$TOOLS/browse" "runs/<b>second/report.html" "print location.hash = '${lines[1]#*#}'" \
        'text dialog[open] p.faint code'
    run -0 bash -c "${lines[1]}"
    contains "$output" "ValueError: $HOSTILE"
}

@test "going back restores a view, search reads whole messages, and a filter keeps the focus" {
    run -0 "$TOOLS/browse" --height 300 runs/first/report.html \
        'click nav a[href="#tests"]' 'click #tests th:nth-child(2) button' \
        'wait (scrollTo(0, 700), scrollY == 700)' 'wait location.hash = "suites"' \
        'wait document.querySelector("#suites")' 'print scrollY' \
        'wait (history.back(), true)' 'text #tests th[aria-sort]' 'print scrollY' \
        'click nav input' 'type almanac' 'wait document.querySelectorAll("#tests td a").length == 3' \
        'wait (s = document.querySelector("select"), s.focus(), s.value = "failing", s.onchange(), true)' \
        'wait !s.isConnected' 'print document.activeElement.value' \
        'click nav a[href="#suites"]' 'text #suites tbody tr:first-child td:last-child' \
        "print duration(1e6 * $(json runs/first '.suites[] | select(.name == "test_many") | .seconds + .load_seconds'))"
    same $'0\nTest\n700\nfailing' "$(head -4 <<<"$output")"
    same "${lines[5]}" "${lines[4]}"
}

@test "the timeline shows a failed load as such, and works by keyboard" {
    write unloaded/test_a.py <<<'import time; time.sleep(0.5); import no_such_module'
    run -1 testfan run unloaded --python "$TEST_PYTHON" -o unloaded/run -j 1
    has() {
        echo "(c = document.querySelector('canvas').getContext('2d'), c.fillStyle = getComputedStyle(c.canvas).getPropertyValue('--$1'),
            (window.row ??= c.getImageData(0, 26, c.canvas.width, 1).data.reduce((hex, n, i) => hex + (i % 4 ? '' : '#') + n.toString(16).padStart(2, '0'), '')).includes(c.fillStyle))"
    }
    run -0 "$TOOLS/browse" unloaded/run/report.html 'click nav a[href="#timeline"]' \
        'wait document.querySelector("canvas")?.width > 1000' "print $(has warn)" "print $(has link)" \
        'wait (c.canvas.focus(), true)' 'key ArrowRight' 'text .caption' \
        'wait before = c.canvas.toDataURL()' 'key +' 'print before != c.canvas.toDataURL()' \
        'key Enter' 'text #tests td a'
    same $'True\nFalse' "$(head -2 <<<"$output")"
    contains "${lines[2]}" "and did not load"
    same $'True\ntest_a::(load)' "$(tail -2 <<<"$output")"
}

@test "an imported log shows its failed suites first, and what it does not know as unknown" {
    testfan import - -o imported <<'LOG'
WARNING: 2 test failures, 0 test errors (out of 90):
Failed tests (suites/files):
	test_a (2 failed, 8 passed, 0 skipped, 0 errors)
Could not count failed tests for the following test suites/files:
	test_b (Terminated with SIGABRT)
LOG
    run -0 "$TOOLS/browse" imported/report.html 'print document.querySelector("main .card").id' \
        'text #failed td.number' 'print document.querySelectorAll("main a, .counts a[href^=\"#tests\"]").length' \
        'click nav a[href="#suites"]' 'text #suites tbody td:last-child'
    same $'failed\n?\n2 of 10\n0\n?\n?' "$output"
}
