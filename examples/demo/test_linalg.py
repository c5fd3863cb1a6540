"""One test fails, and one passes only on a retry."""

import unittest


class TestLinalg(unittest.TestCase):
    warmed_up = False

    def test_dot(self):
        TestLinalg.warmed_up = True
        self.assertEqual(sum(x * x for x in (1, 2, 3)), 14)

    def test_first_call_is_cold(self):
        self.assertFalse(self.warmed_up, "an earlier test left state behind")

    def test_norm(self):
        self.assertEqual(0.1 + 0.2, 0.3)


if __name__ == "__main__":
    unittest.main()
