# Processes of one suite that collect its tests in different orders.
load common
load python

# boxes: writes a suite whose BOXES are in another order in each load, as a set's members may be.
# Its tests call see(). The test of box $BAD fails, and that of box $DEADLY ends its first process.
boxes() {
    write t/test_boxes.py <<END
import os, time, unittest, uuid
with open("$PWD/loads", "a") as loads:
    loads.write("x")
LOAD = os.path.getsize("$PWD/loads")
class Box:
    def __init__(self, n): self.n, self.made, self.token = n, time.time(), str(uuid.uuid4())
def turned(values): return values[LOAD % len(values):] + values[:LOAD % len(values)]
BOXES = turned([Box(n) for n in range(5)])
def see(n):
    with open("$PWD/seen", "a") as seen:
        print(n, file=seen)
    if str(n) == os.environ.get("DEADLY") and LOAD == 1:
        os._exit(1)
    assert str(n) != os.environ.get("BAD")
$(cat)
END
    rm -f loads seen
}

each_value_runs_and_its_retry_is_its_own() {
    boxes
    DEADLY=3 BAD=2 fan t -j 1 --retries 1
    same "5 1" "$(json run '"\(.totals.tests) \(.failing)"')"
    same "0 1 2 3 4" "$(sort -u seen | xargs)"
    same "0 1 4" "$(sort seen | uniq -u | xargs)"
    silent json run '.notices[].text'
}

@test "pytest: numbered ids keep their parameters after a crash and in a retry" {
    each_value_runs_and_its_retry_is_its_own <<'END'
import pytest
@pytest.mark.parametrize("box", BOXES)
def test_box(box): see(box.n)
END
}

@test "pytest: so do a fixture's parameters whose ids are addresses" {
    each_value_runs_and_its_retry_is_its_own <<'END'
import pytest
@pytest.fixture(params=BOXES, ids=repr)
def box(request): return request.param
def test_box(box): see(box.n)
END
}

@test "pytest: so do explicit ids that say nothing of their values" {
    each_value_runs_and_its_retry_is_its_own <<'END'
def pytest_generate_tests(metafunc):
    metafunc.parametrize("n", [box.n for box in BOXES], ids=list("abcde"))
def test_box(n): see(n)
END
}

@test "unittest: so do numbered methods" {
    each_value_runs_and_its_retry_is_its_own <<'END'
class T(unittest.TestCase): pass
for number, box in enumerate(BOXES):
    setattr(T, "test_%d" % number, lambda self, box=box: see(box.n))
END
}

@test "unittest: so do numbered classes" {
    each_value_runs_and_its_retry_is_its_own <<'END'
class Mixin:
    def test(self): see(self.box.n)
for number, box in enumerate(BOXES):
    globals()["T%d" % number] = type("T%d" % number, (Mixin, unittest.TestCase), {"box": box})
END
}

@test "unittest: so do instances of one name" {
    each_value_runs_and_its_retry_is_its_own <<'END'
class T(unittest.TestCase):
    def test(self): see(self.box.n)
def load_tests(*_):
    cases = [T("test") for _ in BOXES]
    for case, box in zip(cases, BOXES): case.box = box
    return unittest.TestSuite(cases)
END
}

@test "a rerun of single tests has the parameters that failed" {
    boxes <<<$'import pytest\n@pytest.mark.parametrize("box", BOXES)\ndef test_box(box): see(box.n)'
    BAD=2 fan t -j 1
    rm seen
    echo -n xxxxxxx >loads
    BAD=2 run -1 testfan rerun run -o again --tests
    same 2 "$(sort -u seen)"
}

@test "a resumed run has the parameters that are left" {
    boxes <<'END'
import pytest
@pytest.mark.parametrize("box", BOXES)
def test_box(box):
    while LOAD == 1 and box.n == 3:
        open("waiting", "w").close()
        time.sleep(0.05)
    see(box.n)
END
    testfan run t -o run -j 1 >log 2>&1 3>&- &
    wait_for 60 test -e waiting
    wait_for 60 has_passed run 2
    kill -TERM $!
    wait $! || true
    run -0 testfan resume run -j 1
    same "0 1 2 3 4" "$(sort -u seen | xargs)"
}

@test "among parameters that cannot be told apart, none clears another's failure" {
    boxes <<'END'
import pytest
NUMBERS = {object(): n for n in range(5)}
@pytest.mark.parametrize("key", turned(list(NUMBERS)))
def test_key(key): see(NUMBERS[key])
END
    BAD=2 fan t -j 1 --retries 1
    same 1 "$(json run .totals.failed)"
    same "0 1 2 3 4" "$(sort seen | xargs)"
    contains "$(json run '.notices[].text')" "5 cannot be told apart by their parameters"
}
