"""What the suites of bench/gpu share. As a script, it describes the devices, in JSON."""

import json
import os
import pathlib
import time

import torch

DEVICE = os.environ["KIT_DEVICE"]
ON_GPU = DEVICE == "cuda"
# A product takes an H100 long enough that launching it does not set the pace.
SIDE = 1024 if ON_GPU else 128
PATIENCE_S = 60


def shared(name):
    return pathlib.Path(os.environ["KIT_FOLDER"], name)


def note(**facts):
    with shared("notes").open("a") as notes:
        notes.write(json.dumps(facts) + "\n")


def meet(name):
    """Waits until as many processes as the step has slots have come here."""
    place = shared(f"meeting-{name}")
    place.mkdir(exist_ok=True)
    (place / str(os.getpid())).touch()
    deadline = time.monotonic() + PATIENCE_S
    while len(os.listdir(place)) < int(os.environ["KIT_SLOTS"]):
        assert time.monotonic() < deadline, "the other suites did not run beside this one"
        time.sleep(0.01)


def cards():
    """The GPUs that this process can use. Without a GPU, those that it was told of."""
    if not ON_GPU:
        return [gpu for gpu in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if gpu]
    return [str(torch.cuda.get_device_properties(i).uuid) for i in range(torch.cuda.device_count())]


def multiply(count, device=DEVICE):
    ones = torch.ones(SIDE, SIDE, device=device)
    for _ in range(count):
        product = ones @ ones
    return product[0, 0].item()


def products_per_second():
    multiply(100)
    began = time.monotonic()
    multiply(5000)
    return 5000 / (time.monotonic() - began)


if __name__ == "__main__":
    assert not ON_GPU or torch.cuda.is_available(), f"PyTorch {torch.__version__} finds no GPU"
    name = torch.cuda.get_device_name() if ON_GPU else "no GPU"
    facts = {"cards": cards(), "name": name, "torch": torch.__version__}
    print(json.dumps({**facts, "rate": products_per_second()}))
