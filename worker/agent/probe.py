"""Describes the build under test, and says whether this slot can use it."""

import gc
import importlib.util
import os
import platform
import re
import sys
from typing import Any, Dict, Iterator, List, Tuple

from .serving.request import Request

# The names of metadata folders hold all that is needed, and opening hundreds of them on a shared
# file system takes seconds.
_METADATA = re.compile(r"(.+?)(?:-(\d[^-]*).*)?\.(dist-info|egg-info|egg)$")


def probe(request: Request, path: List[str]) -> Dict[str, Any]:
    facts = [
        {"key": "python", "value": platform.python_version(), "identity": True},
        {"key": "python.executable", "value": sys.executable},
    ]
    packages = dict(reversed(list(_packages(path))))  # The first on the path is the one imported.
    for name, version in sorted(packages.items()):
        facts.append({"key": "package." + name, "value": version, "identity": True})
    problem = None
    if request.get("torch") and importlib.util.find_spec("torch"):
        from .pytorch import hooks

        gc.disable()  # Collecting is a third of the time that importing PyTorch takes.
        torch_facts, problem = hooks.probe()
        facts += torch_facts
        if request.get("all_devices"):
            facts.append({"key": "torch.devices", "value": "all"})
    return {"environment": {"facts": facts}, "problem": problem or ""}


def _packages(path: List[str]) -> Iterator[Tuple[str, str]]:
    for folder in filter(os.path.isdir, path):
        for entry in sorted(os.listdir(folder)) if os.access(folder, os.R_OK) else []:
            found = _METADATA.match(entry)
            if found:
                version = found.group(2) or _version_in(os.path.join(folder, entry, "PKG-INFO"))
                yield re.sub(r"[-_.]+", "-", found.group(1)).lower(), version


def _version_in(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return next((line[8:].strip() for line in file if line.startswith("Version:")), "")
    except OSError:
        return ""
