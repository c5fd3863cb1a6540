"""What a template imports for PyTorch's suites, and whether it may then be forked."""

import ctypes
import glob
import importlib
import os
import re
import sys
from typing import Any, List, Optional

_LIBRARY = "torch.testing._internal.common_utils"
# Nearly every suite imports these, and importing them changes nothing in PyTorch.
_BYSTANDERS = ("pytest", "hypothesis", "scipy.special", "scipy.stats", "scipy.signal")
# These ask the GPU driver at import, so only what they import in turn is preloaded.
_STAND_INS = {"torch.utils.cpp_extension": ("setuptools", "torch.utils.hipify.hipify_python")}
_IMPORT = re.compile(r"^(?:import|from) (torch[\w.]*)(?: import (\w+))?", re.M)
# Open once CUDA or ROCm has started, and not for a mere count of devices through NVML.
_DRIVER_FILES = ("/dev/nvidia-uvm", "/dev/kfd", "/dev/dxg")
_OMP_PAUSE_HARD = 2


def import_libraries() -> None:
    """Imports into a template what common_utils would import, and not common_utils itself.

    That module reads argv and starts the GPU driver, but takes no time once the rest is there.
    """
    torch = importlib.import_module("torch")
    path = os.path.join(os.path.dirname(torch.__file__ or ""), "..", *_LIBRARY.split(".")) + ".py"
    names: List[str] = []
    if os.path.exists(path):
        with open(path, encoding="utf-8") as file:
            for module, member in _IMPORT.findall(file.read()):
                names += _STAND_INS.get(f"{module}.{member}", _STAND_INS.get(module, (module,)))
        names += _BYSTANDERS
    for name in names:
        if not name.startswith("torch.testing._internal"):
            try:
                importlib.import_module(name)
            except ImportError:
                pass  # A suite that needs it will say so.
    _end_openmp_threads()


def _end_openmp_threads() -> None:
    """NumPy multiplies two matrices at import, which can start threads that a fork would lose."""
    if len(os.listdir("/proc/self/task")) == 1:
        return
    with open("/proc/self/maps", errors="replace") as maps:
        runtimes = set(re.findall(r" (/.*/lib[gi]?omp[^/\n]*)$", maps.read(), re.M))
    for path in filter(os.path.exists, runtimes):
        # Older runtimes lack it. Their threads stay, and the agent then refuses the template.
        pause = getattr(ctypes.CDLL(path), "omp_pause_resource_all", None)
        if pause:
            pause(_OMP_PAUSE_HARD)


def template_problem() -> Optional[str]:
    """Why suites must not be forked from this process, if there is a reason."""
    if _LIBRARY in sys.modules:
        return "PyTorch's common_utils has read the command line"
    cuda: Any = sys.modules.get("torch.cuda") or getattr(sys.modules.get("torch"), "cuda", None)
    open_files = {os.path.realpath(link) for link in glob.glob("/proc/self/fd/*")}
    started = getattr(cuda, "is_initialized", bool)() or open_files.intersection(_DRIVER_FILES)
    # Merely asking whether there is a GPU spoils a fork, which only the child can tell.
    if started or _true_in_a_fork(getattr(cuda, "_is_in_bad_fork", bool)):
        return "the GPU driver has been started"
    return None


def _true_in_a_fork(question: Any) -> bool:
    child = os.fork()
    if child == 0:
        status = 1
        try:
            status = int(question())
        finally:
            os._exit(status)
    return os.waitpid(child, 0)[1] != 0
