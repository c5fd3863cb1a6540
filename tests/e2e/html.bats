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
    assert n % 100 != 7, f"unlucky {n}"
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
    run -0 "$TOOLS/browse" cascade/run/report.html 'print location.hash = "tests?test=1"' \
        'text dialog[open] p:has(> .badge.warn)'
    contains "$output" "It failed only after the failure of T::test_1_spoils."
}
