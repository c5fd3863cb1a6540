"""A large suite, which testfan splits over idle slots. Its tests sleep, as if on a GPU."""

import time
import unittest


class TestOps(unittest.TestCase):
    def test_half_precision(self):
        self.skipTest("Only runs on cuda")

    @unittest.expectedFailure
    def test_known_overflow(self):
        self.assertLess(2**31, 2**31)


def make_test(size):
    def test(self):
        time.sleep(0.005)
        self.assertEqual(sum(range(size)), size * (size - 1) // 2)

    return test


for size in range(2000):
    setattr(TestOps, f"test_sum_{size:04}", make_test(size))

if __name__ == "__main__":
    unittest.main()
