"""pytorch/worlds.py and pytorch/counts.py, on a node of eight made-up GPUs."""

import os
import sys
import textwrap
import unittest
from types import SimpleNamespace
from unittest import mock

from agent.pytorch import worlds
from support import ROOT, Sandbox

LIBRARY = """
import functools, torch
DEVICE_COUNT = torch.cuda.device_count()
NUM_DEVICES = min(4, DEVICE_COUNT)
HALF = DEVICE_COUNT // 2

def skip_if_lt_x_gpu(x):
    def decorator(function):
        @functools.wraps(function)
        def wrapper(*args):
            if torch.cuda.device_count() >= x:
                function(*args)
        return wrapper
    return decorator

def at_least(x):
    return torch.cuda.device_count() >= x

def gpus_for_rank():
    return range(torch.cuda.device_count())

class Base(unittest.TestCase):
    @property
    def world_size(self):
        return DEVICE_COUNT

    def visit_all(self):
        return gpus_for_rank()
"""

SUITE = """
import os, torch
from torch.testing._internal.common_distributed import *
{top}
class T(Base):
    @property
    def world_size(self):
        return {world}

    {decorator}
    def test(self):
        {body}
"""


class Worlds(Sandbox):
    def setUp(self):
        super().setUp()
        sys.path.insert(0, f"{ROOT}/tests/fixtures/pytorch/site")
        self.patch(mock.patch.dict(sys.modules))
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.folder)
        os.environ["CUDA_VISIBLE_DEVICES"] = "0,1,2,3,4,5,6,7"
        self.module(LIBRARY, "torch.testing._internal.common_distributed")

    def load(self, world="2", top="", decorator="", body="pass"):
        worlds._test_code.cache_clear()
        top = textwrap.dedent(top)
        return self.module(SUITE.format(world=world, top=top, decorator=decorator, body=body)).T

    def gpus(self, **parts):
        return worlds.gpus_up_to(self.load(**parts)("test"))

    def test_a_world_size_counts_only_if_fewer_gpus_leave_it_as_it_is(self):
        self.assert_table(
            lambda world: self.gpus(world=world),
            {
                "1": 2,
                "3": 3,
                "8": 0,
                "min(torch.cuda.device_count(), 2)": 2,
                "min(4, max(2, DEVICE_COUNT))": 4,
                "NUM_DEVICES": 4,
                "NUM_DEVICES // 2": 4,
                "2 if DEVICE_COUNT > 5 else 3": 6,
                "super().world_size": 0,
                "super().world_size // 2": 0,
                "HALF": 0,
                "len(os.environ['CUDA_VISIBLE_DEVICES'].split(',')) // 2": 0,
                "self.set_later": 0,
            },
        )

    def test_what_a_test_makes_of_the_count_is_followed_through_helpers(self):
        self.assert_table(
            lambda body: self.gpus(body=body),
            {
                "self.rank % torch.cuda.device_count()": 2,
                "assert torch.cuda.device_count() >= self.world_size": 2,
                "assert 4 <= torch.cuda.device_count()": 4,
                "assert torch.cuda.device_count() == 4": 5,
                "assert torch.cuda.device_count() >= 16": 0,
                "NUM_DEVICES = 7; assert torch.cuda.device_count() >= NUM_DEVICES": 0,
                "count = torch.cuda.device_count()": 0,
                "return lambda: gpus_for_rank()": 0,
                "self.visit_all()": 0,
            },
        )

    def test_decorators_count_whether_they_ask_at_the_import_or_later(self):
        self.assert_table(
            lambda decorator: self.gpus(decorator=decorator),
            {
                "@skip_if_lt_x_gpu(2)": 2,
                "@skip_if_lt_x_gpu(4)": 4,
                "@unittest.skipIf(torch.cuda.device_count() < 3, '')": 3,
                "@unittest.skipUnless(at_least(4), '')": 0,
            },
        )

    def test_a_file_that_generates_tests_by_the_count_keeps_its_gpus(self):
        self.assertEqual(self.gpus(top="for gpu in range(DEVICE_COUNT): pass"), 0)
        self.assertEqual(self.gpus(top="if DEVICE_COUNT >= 6: pass"), 6)
        self.assertEqual(self.gpus(top="UNUSED = list(range(DEVICE_COUNT))"), 2)

    def test_a_test_without_a_world_or_with_all_devices_keeps_its_gpus(self):
        self.assertEqual(worlds.gpus_up_to(unittest.FunctionTestCase(print)), 0)
        kind = self.load()
        kind.test.num_required_devices = 2
        self.assertEqual(worlds.gpus_up_to(kind("test")), 0)

    def test_an_item_of_pytest_is_asked_too(self):
        kind = self.load(world="3")
        item = SimpleNamespace(nodeid="a", name="test", cls=kind, function=kind.test)
        self.assertEqual(worlds.gpus_up_to(item), 3)
