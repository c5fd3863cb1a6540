"""Makes a CPU build of PyTorch claim GPUs and NCCL, so that run_test.py plans for them."""

import importlib
import os

torch = importlib.import_module("torch")
torch.cuda.device_count = lambda: len(os.environ["CUDA_VISIBLE_DEVICES"].split(","))
torch.distributed.is_nccl_available = lambda: True
