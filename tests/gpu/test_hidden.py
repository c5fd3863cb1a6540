"""A rule gives this suite no GPU."""

import kit
from torch.testing._internal.common_utils import TestCase, run_tests


class Hidden(TestCase):
    def test_sees_no_gpu(self):
        self.assertEqual(kit.cards(), [])


if __name__ == "__main__":
    run_tests()
