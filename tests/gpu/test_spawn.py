"""Two spawned children use the GPU, after their parent has. Gloo lets them share one."""

import time

import kit
import torch
import torch.distributed as dist
from torch.testing._internal.common_distributed import MultiProcessTestCase
from torch.testing._internal.common_utils import run_tests


class Spawn(MultiProcessTestCase):
    world_size = 2

    def setUp(self):
        super().setUp()
        kit.multiply(1)
        self._spawn_processes()

    def test_all_reduce(self):
        kit.note(start_cpu_s=time.process_time())
        store = dist.FileStore(self.file_name, self.world_size)
        dist.init_process_group("gloo", store=store, rank=self.rank, world_size=self.world_size)
        value = torch.full([4], self.rank + 1, device=kit.DEVICE)
        dist.all_reduce(value)
        self.assertEqual(value.tolist(), [3] * 4)
        dist.destroy_process_group()


if __name__ == "__main__":
    run_tests()
