"""One test hangs and one crashes. Neither costs another test its result."""

import ctypes
import threading
import unittest


class TestCollectives(unittest.TestCase):
    def test_all_reduce(self):
        self.assertEqual(sum([1, 2, 3]), 6)

    def test_barrier_hangs(self):
        threading.Barrier(2).wait()

    def test_gather_segfaults(self):
        ctypes.string_at(0)

    def test_scatter(self):
        self.assertEqual(list("abc"), ["a", "b", "c"])


if __name__ == "__main__":
    unittest.main()
