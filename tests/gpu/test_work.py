"""Tests of a tenth of a second, which keep the GPU busy for a stated share of it if they are alone.

Each class is one share of $KIT_BUSY. With $KIT_TOGETHER, all copies begin a class at once.
"""

import os
import time

import kit
from torch.testing._internal.common_utils import TestCase, run_tests

TESTS, STEPS, STEP_S = 10, 10, 0.01


def make_class(percent):
    products = max(1, round(float(os.environ["KIT_RATE"]) * STEP_S * percent / 100))

    def set_up(cls):
        kit.multiply(1)
        if os.environ["KIT_TOGETHER"]:
            kit.meet(percent)

    def test(self):
        began = time.monotonic()
        for _ in range(STEPS):
            end = time.thread_time() + STEP_S * (1 - percent / 100)
            while time.thread_time() < end:
                pass
            self.assertTrue(kit.multiply(products) == kit.SIDE)
        kit.note(percent=percent, seconds=time.monotonic() - began)

    members = {f"test_{number}": test for number in range(TESTS)}
    return type(f"Busy{percent}", (TestCase,), {"setUpClass": classmethod(set_up), **members})


for share in os.environ["KIT_BUSY"].split():
    globals()[f"Busy{share}"] = make_class(int(share))

if __name__ == "__main__":
    run_tests()
