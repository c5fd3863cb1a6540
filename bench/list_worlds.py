"""Lists the tests of PyTorch's distributed suites, with the GPUs that testfan would give each.

    $TORCH_PYTHON bench/list_worlds.py TREE >WORLDS.tsv

A test tells its world size only when it is loaded, so each suite is loaded by a CPU build that
claims 4 GPUs. That takes a minute. TREE should be a copy, and some suites open ports as they load.
One that touches a GPU is left out. The result is for `simulate-pytorch --worlds`; 0 stands for all
the suite's GPUs.
"""

import gc
import glob
import importlib
import os
import sys
import tempfile
import types
import unittest
from typing import Any, Callable, Iterator

GPUS = 4
HEAVY_MODULES = ("_inductor.compile_fx", "distributed.fsdp", "distributed.tensor", "cuda.nccl")
TEST_LIBRARY = ("common_utils", "common_cuda", "common_device_type", "common_distributed")


def always(value: Any) -> Callable[..., Any]:
    return lambda *args, **options: value


def claim_gpus() -> None:
    torch: Any = importlib.import_module("torch")
    for name in HEAVY_MODULES:
        importlib.import_module(f"torch.{name}")
    card = types.SimpleNamespace(
        name="A10", major=8, minor=6, total_memory=2**34, multi_processor_count=80, gcnArchName=""
    )
    for owner in (torch.cuda, torch.accelerator):
        owner.is_available, owner.device_count = always(True), always(GPUS)
    torch.accelerator.current_accelerator = torch._C._get_accelerator = always(torch.device("cuda"))
    torch.cuda.get_device_properties, torch.cuda.current_device = always(card), always(0)
    torch.cuda._lazy_init = torch.cuda.memory._set_allocator_settings = always(None)
    torch.cuda.is_bf16_supported, torch.cuda.nccl.version = always(True), always((2, 27, 3))
    torch.backends.cudnn.is_acceptable = torch.utils._triton.has_triton = always(False)
    torch._inductor.codecache.CppCodeCache.load = always(None)
    torch.distributed.is_nccl_available = always(True)
    torch.distributed.distributed_c10d.is_nccl_available = always(True)

    # The library makes a tensor on the GPU to learn what that supports.
    makers = torch.tensor, torch.ones
    torch.tensor = torch.ones = always(torch.zeros(1))
    for name in TEST_LIBRARY:
        importlib.import_module(f"torch.testing._internal.{name}")
    torch.tensor, torch.ones = makers


def cases(suite: Any) -> Iterator[Any]:
    for test in suite:
        yield from cases(test) if isinstance(test, unittest.TestSuite) else [test]


def list_suite(path: str, gpus_up_to: Callable[[Any], int]) -> str:
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    module = sys.modules["suite"] = types.ModuleType("suite")
    module.__file__ = os.path.abspath(path)
    with open(path, "rb") as source:
        exec(compile(source.read(), module.__file__, "exec"), vars(module))
    return "".join(
        f"{path[:-3]}\t{type(test).__name__}\t{gpus_up_to(test)}\n"
        for test in cases(unittest.defaultTestLoader.loadTestsFromModule(module))
    )


def main(scratch: str) -> None:
    gc.disable()
    sys.dont_write_bytecode = True
    sys.path.insert(0, os.path.join(os.path.dirname(os.path.abspath(__file__)), "../worker"))
    os.chdir(sys.argv.pop(1))
    os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(map(str, range(GPUS)))
    os.environ.update(BACKEND="nccl", WORLD_SIZE=str(GPUS), TEMP_DIR=scratch)
    table = os.dup(1)
    os.dup2(2, 1)  # Suites print as they load.
    claim_gpus()
    worlds: Any = importlib.import_module("agent.pytorch.worlds")

    os.write(table, b"suite\tclass\tgpus\n")
    for path in sorted(glob.glob("distributed/**/test_*.py", recursive=True)):
        if os.fork() == 0:
            try:
                os.write(table, list_suite(path, worlds.gpus_up_to).encode())
            except BaseException as error:
                print(f"{path} is left out: {error!r:.100}", flush=True)
            os._exit(0)
        os.wait()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
