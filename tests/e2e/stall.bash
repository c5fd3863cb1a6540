# Makes the journal or the GPU driver hang; see stall.c.
# shellcheck shell=bash

# Sets STALLING to the words that put a command under it. The files "journal-stalls" and
# "driver-stalls" then have that effect.
prepare_stalls() {
    need cc
    cc -shared -fPIC -o stall.so "$FIXTURES/stall/stall.c" -ldl
    # shellcheck disable=SC2034
    STALLING=(env LD_PRELOAD="$PWD/stall.so" ASAN_OPTIONS="${ASAN_OPTIONS:-}:verify_asan_link_order=0"
        STALL_JOURNAL="$PWD/journal-stalls" STALL_DRIVER="$PWD/driver-stalls")
}

# noisy_tree COUNT: so many tests that each fail with 60 KB of output, and note that they began.
noisy_tree() {
    write t/test_noisy.py <<PYTHON
import os, time, unittest
class Test(unittest.TestCase): pass
def fail(self):
    with open("$PWD/began", "a") as file:
        file.write("x")
    print(os.urandom(30000).hex())
    time.sleep(0.002)
    self.fail()
for i in range($1):
    setattr(Test, "test_%d" % i, fail)
PYTHON
}
