"""The first test breaks its process's CUDA context. Without a GPU it only pretends to."""

import kit
import torch
from torch.testing._internal.common_utils import TestCase, run_tests

pretended = []


class Poison(TestCase):
    def test_1_indexes_past_the_end(self):
        if not kit.ON_GPU:
            pretended.append(RuntimeError("CUDA error: device-side assert triggered"))
            raise pretended[0]
        torch.zeros(4, device="cuda")[torch.tensor([9], device="cuda")].item()

    def test_2_computes(self):
        self.assertEqual(pretended, [])
        self.assertEqual(kit.multiply(1), kit.SIDE)


if __name__ == "__main__":
    run_tests()
