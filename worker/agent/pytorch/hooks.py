"""What the agent needs to know of PyTorch while it runs. Importing this does not import torch."""

import functools
import glob
import importlib
import os
import re
import zlib
from typing import Any, Dict, List, Optional, Tuple

Fact = Dict[str, Any]  # As in plan.proto.

VISIBILITY = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
_NUMBERS = {"one": 1, "two": 2, "three": 3, "four": 4, "eight": 8}
_COUNTED = re.compile(
    r"(?P<more>more than |> ?)?\b(?P<count>\d+|one|two|three|four|eight)\b\+? "
    r"(?:or more )?(?:(?:cuda|hip|rocm|gpu|available) )*(?:gpu|device|accelerator)"
)
_SHORTAGE = re.compile(
    r"need|requir|at ?least|fewer|less than|only|not enough|insufficient|not supported|\bno\b"
    r"|not available|unavailable|skip|count <"
)
_SEVERAL = re.compile(
    r"multi(?:ple)?[-_ ]?(?:(?:cuda|gpu) )?(?:gpu|device|accelerator)"
    r"|(?:not enough|insufficient) (?:cuda )?(?:gpu|device)s"
    r"|only (?:one|1|a single) (?:cuda )?(?:gpu|device|accelerator)"
    r"|(?:gpu|device|accelerator)[ _]count (?:is less than|<) 2"
)


def choose_devices(all_devices: bool, on_rocm: bool) -> None:
    """Sets the variables that tell PyTorch, and the processes that it starts, what to test on."""
    if all_devices:
        own = os.path.join(os.path.dirname(__file__), "all_devices.py")
        os.environ["TORCH_TEST_DEVICES"] = ":".join(
            filter(None, [own, os.getenv("TORCH_TEST_DEVICES")])
        )
    if on_rocm and "ROCR_VISIBLE_DEVICES" in os.environ:
        # 2.5 counts its GPUs by HIP's variable alone, whose numbers lie within ROCR's selection.
        os.environ.setdefault("HIP_VISIBLE_DEVICES", ",".join(map(str, range(gpus_given()))))


def gpus_given() -> int:
    """How many GPUs the worker gave this process, without asking the driver."""
    for key in VISIBILITY:
        if key in os.environ:
            return len([gpu for gpu in os.environ[key].split(",") if gpu not in ("", "-1")])
    return 0


def probe() -> Tuple[List[Fact], Optional[str]]:
    """Facts of the installed PyTorch, and what is wrong with the GPUs that it was given."""
    torch: Any = importlib.import_module("torch")
    version = getattr(torch, "version", None)
    identity = {
        "version": getattr(torch, "__version__", None),
        "git": getattr(version, "git_version", None),
        "cuda": getattr(version, "cuda", None),
        "hip": getattr(version, "hip", None),
        "xpu": getattr(version, "xpu", None),
        "build.digest": _digest(torch.__file__),
    }
    problem = None
    details = _build_settings(torch)
    if (identity["cuda"] or identity["hip"]) and gpus_given():
        problem = _gpu_problem(torch)
        details.update(_gpu_libraries(torch))
    facts = [
        {"key": f"torch.{key}", "value": str(value), "identity": key in identity}
        for key, value in {**identity, **details}.items()
        if value
    ]
    return facts, problem


def _digest(module_file: str) -> str:
    """Of the size and the two ends of each main file.

    The libraries come to gigabytes, but their build ids lie at the front and their section tables
    at the back. Times and paths stay out, since they differ between equal installations.
    """
    folder = glob.escape(os.path.dirname(module_file))
    patterns = ("*.py", "*.so", "lib/*.so*") if module_file.endswith("__init__.py") else ()
    paths = {path for pattern in patterns for path in glob.glob(os.path.join(folder, pattern))}
    span = 1 << 16
    crc = 0
    for path in filter(os.path.isfile, sorted(paths | {module_file})):
        size = os.path.getsize(path)
        with open(path, "rb") as file:
            head = file.read(span)
            file.seek(max(size - span, 0))
            crc = zlib.crc32(b"%d %b %b" % (size, head, file.read()), crc)
    return f"{crc:08x}"


def _build_settings(torch: Any) -> Dict[str, Any]:
    text = getattr(getattr(torch, "__config__", None), "show", str)()
    settings = text.partition("Build settings:")[2]
    pairs = re.findall(r"(\w+)=(.*?)(?:, (?=\w+=)|,?\s*$)", settings)
    return {f"build.{name}": value.strip() for name, value in pairs}


def _gpu_libraries(torch: Any) -> Dict[str, Any]:
    found = {}
    for name, ask in (
        ("cudnn", lambda: torch.backends.cudnn.version()),
        ("nccl", lambda: ".".join(map(str, torch.cuda.nccl.version()))),
    ):
        try:
            found[name] = ask()
        except (AttributeError, RuntimeError, TypeError):
            pass  # It was built without this one.
    return found


def _gpu_problem(torch: Any) -> Optional[str]:
    try:
        usable = torch.cuda.device_count() if torch.cuda.is_available() else 0
        if usable < gpus_given():
            return f"PyTorch can use {usable} of the {gpus_given()} GPUs that it was given"
        for index in range(usable):
            ones = torch.ones(64, 64, device=f"cuda:{index}")
            total = (ones @ ones).sum().item()
            if total != 64**3:
                return f"a product of matrices on the GPU sums to {total}, and not to {64**3}"
    except (AttributeError, TypeError):
        pass  # This PyTorch does not understand the question, which is no fault of the GPU.
    except Exception as error:
        first_line = str(error).partition("\n")[0]
        return f"a small computation on the GPU raised {type(error).__name__}: {first_line}"
    return None


def device_of(test: Any) -> str:
    """For a device-generic TestCase or pytest item, "cpu", "cuda" and so on. Else empty."""
    owner = getattr(test, "cls", None) if hasattr(test, "nodeid") else type(test)
    # Distributed tests have a device_type too, but no class for each device.
    if not hasattr(owner, "get_primary_device"):
        return ""
    device = getattr(owner, "device_type", "")
    return device if isinstance(device, str) and device != "generic_device_type" else ""


def is_serial(test: Any) -> bool:
    """Whether a TestCase or pytest item has the mark of @serialTest."""
    if hasattr(test, "nodeid"):
        return test.get_closest_marker("serial") is not None
    method = getattr(type(test), getattr(test, "_testMethodName", ""), None)
    for owner in (method, type(test)):
        marks = getattr(owner, "pytestmark", ())
        for mark in marks if isinstance(marks, (list, tuple)) else (marks,):
            if getattr(mark, "name", None) == "serial":
                return True
    return False


def class_and_method(test: Any) -> Tuple[Any, Any]:
    if hasattr(test, "nodeid"):
        return getattr(test, "cls", None), getattr(test, "function", None)
    return type(test), getattr(type(test), getattr(test, "_testMethodName", ""), None)


def spoils_class(test: Any) -> bool:
    """Whether PyTorch will skip the rest of the test's class in this process. Its continuous
    multi-process classes do so once a rank has raised anything, even a skip."""
    return getattr(class_and_method(test)[0], "poison_pill", None) is True


def hidden_skip(test: Any) -> Optional[str]:
    """Why a test that passed has not run. Under SANDCASTLE, @deviceCountAtLeast returns in silence
    since 2.13."""
    owner, method = class_and_method(test)
    wanted = getattr(method, "num_required_devices", None)
    if isinstance(wanted, int) and wanted > 1 and hasattr(owner, "get_all_devices"):
        if len(owner.get_all_devices()) < wanted:
            return f"fewer than {wanted} devices detected"
    return None


@functools.lru_cache(maxsize=256)  # Thousands of tests skip for one reason.
def gpus_wanted(skip_reason: str) -> int:
    """With how many GPUs a skipped test would have run; 0 unless it wants several."""
    reason = skip_reason.lower()
    if not _SHORTAGE.search(reason) or re.search(r"\b(?:xpu|mps|hpu|mtia)\b|at most", reason):
        return 0
    counted = _COUNTED.search(reason)
    if counted:
        word = counted.group("count")
        count = (_NUMBERS.get(word) or int(word)) + bool(counted.group("more"))
        if count > 1:
            return count
    return 2 if _SEVERAL.search(reason) else 0
