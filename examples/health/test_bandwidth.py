"""The network between two nodes is as fast as it should be."""

import os
import time
import unittest

from mpi4py import MPI

MEGABYTES, ROUNDS = 16, 8


class Network(unittest.TestCase):
    def test_bandwidth(self):
        world = MPI.COMM_WORLD
        data = bytearray(MEGABYTES << 20)
        world.Bcast(data)  # This makes the connection.
        world.Barrier()
        began = time.monotonic()
        for turn in range(ROUNDS):
            world.Bcast(data, root=turn % 2)
        rate = MEGABYTES * ROUNDS / (time.monotonic() - began)
        self.assertGreater(rate, float(os.environ.get("LEAST_MB_PER_S", 1000)), "MB/s")
