"""Each copy wants most of the GPU's memory at once. Without a GPU, a lock stands for that."""

import fcntl
import time

import kit
import torch
from torch.testing._internal.common_utils import TestCase, run_tests


def take_most_memory():
    if kit.ON_GPU:
        total = torch.cuda.get_device_properties(0).total_memory
        return torch.empty(int(0.6 * total), dtype=torch.uint8, device="cuda")
    with kit.shared("memory").open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise torch.cuda.OutOfMemoryError("CUDA out of memory.") from None
        return open(fcntl.fcntl(file, fcntl.F_DUPFD))


class Memory(TestCase):
    def test_takes_most_memory(self):
        kit.meet("memory")
        held = take_most_memory()
        time.sleep(2)  # Meanwhile the other copy tries.
        self.assertIsNotNone(held)


if __name__ == "__main__":
    run_tests()
