"""Finds the suites of a folder, a file or an installed package, as JSON in the shape of a Plan."""

import importlib.util
import os
import sys
from typing import Any, Dict, List, Optional

from ..inspection.files import walk
from ..inspection.modules import package_of
from ..inspection.options import Options
from ..inspection.source import Source
from ..pytorch import plan as pytorch_plan
from ..serving.request import Request
from . import project

Json = Dict[str, Any]


def discover(request: Request) -> Json:
    try:
        if request.get("framework") == "pytest" and not importlib.util.find_spec("pytest"):
            raise ImportError(f"--framework pytest: {sys.executable} does not have pytest")
        if request.get("module"):
            return {"suites": _module_suites(request.get("module"), request)}
        return _path_plan(request.get("path"), request)
    except (OSError, ImportError, pytorch_plan.PlanError) as error:
        return {"problem": str(error)}


def _path_plan(path: str, request: Request) -> Json:
    is_folder = os.path.isdir(path)
    torch_tree = request.get("pytorch_tree")  # The one that holds the path, if any does.
    if torch_tree == path:
        return _pytorch_plan(path, request)
    root = path if is_folder else os.path.dirname(path)
    files = _find_files(root, request, ask_pytest=not torch_tree) if is_folder else {path: False}
    suites = []
    for file, only_doctests in files.items():
        name = os.path.relpath(file, root)
        suite = _suite(name[: -len(".py")] if name.endswith(".py") else name, file)
        if torch_tree:
            _describe(suite, torch_tree, runner="script")
        else:
            setting = {"runner": "pytest", "only_doctests": "yes"} if only_doctests else {}
            setting = setting or _setting(file)
            _describe(suite, request.get("cwd"), root=path if is_folder else "", **setting)
        suites.append(suite)
    stray = [file for file in files if file.encode(errors="replace").decode() != file]
    warnings = [f"{file} cannot be loaded, because its path is not UTF-8" for file in stray]
    return {"suites": suites, "warnings": warnings}


def _pytorch_plan(path: str, request: Request) -> Json:
    settings: Json = {key: request.all(key) for key in ("include", "exclude", "run_test_flags")}
    plan: Json = pytorch_plan.discover(path, dict(settings, gpus=request.get("gpus")))
    for suite in plan.get("suites", []):
        suite.setdefault("adapter", "python")
        if suite["adapter"] == "python":
            _describe(suite, path, runner="script")
    return plan


def _module_suites(name: str, request: Request) -> List[Json]:
    sys.path.insert(0, request.get("cwd"))  # As `python -m` does.
    try:
        spec = importlib.util.find_spec(name)
    except Exception as error:
        raise ImportError(f"{sys.executable} cannot import it: {error}") from error
    if spec is None:
        raise ImportError(f"{sys.executable} has no such module")
    files = {}
    for folder in spec.submodule_search_locations or []:
        for file in _walk(folder, request):
            below = os.path.relpath(file, folder)[: -len(".py")].split(os.sep)
            files[".".join(part for part in [name, *below] if part != "__init__")] = file
    if not spec.submodule_search_locations and (spec.origin or "").endswith(".py"):
        files[name] = str(spec.origin)
    suites = [dict(_suite(module, file), module=module) for module, file in files.items()]
    for suite in suites:
        _describe(suite, request.get("cwd"), runner=_setting(suite["path"]).get("runner", ""))
    return suites


def _suite(name: str, file: str) -> Json:
    return {"name": name, "adapter": "python", "path": file}


def _setting(file: str) -> Dict[str, str]:
    """The properties that say what lies around a file."""
    folder = os.path.dirname(file)
    if project.needs_pytest(folder):
        return {"runner": "pytest"}
    # Even an empty conftest.py makes pytest put its folder on the path.
    roots = [package_of(conftest)[0] for conftest in project.conftests_for(folder)]
    knows_pytest = roots or project.config_for(folder) is not None
    return {"runner": "either" if knows_pytest else "", "conftest_roots": "\n".join(roots)}


def _describe(suite: Json, cwd: str, **properties: str) -> None:
    """Adds the folder, the size and the properties that the suite does not have yet."""
    suite.setdefault("cwd", cwd)
    try:
        source = Source(suite.get("path", ""))
    except OSError:  # Loading it will say so.
        pass
    else:
        suite.setdefault("size_hint", len(source.data))
        properties["preload"] = _preload(source, properties.get("runner", ""))
    facts = suite.setdefault("properties", [])
    taken = {fact["key"] for fact in facts}
    facts += [{"key": k, "value": v} for k, v in properties.items() if v and k not in taken]


def _preload(source: Source, runner: str) -> str:
    """Which template holds only what this file would import anyway."""
    if runner == "script":
        return "torch" if source.uses_torch_testing and not source.configures_torch else ""
    return "pytest" if runner == "pytest" or source.imports_pytest else ""


def _walk(root: str, request: Request) -> List[str]:
    return list(walk(root, project.file_patterns(root), request.get("journal")))


def _find_files(root: str, request: Request, ask_pytest: bool) -> Dict[str, bool]:
    """Each file, and whether only its doctests count."""
    files = dict.fromkeys(_walk(root, request), False)
    if not ask_pytest or request.get("framework") == "unittest":
        return files
    is_pytest_project = (
        project.config_for(root) is not None
        or any(map(project.conftests_for, {root, *map(os.path.dirname, files)}))
        or not Options(request.all("option")).suit_unittest
    )
    answer = _ask_pytest(root, request) if is_pytest_project else None
    return files if answer is None else answer


def _ask_pytest(root: str, request: Request) -> Optional[Dict[str, bool]]:
    sys.path.insert(0, request.get("cwd"))
    if importlib.util.find_spec("pytest") is None:
        return None
    from . import survey

    return survey.files_of(root, request.all("option"))
