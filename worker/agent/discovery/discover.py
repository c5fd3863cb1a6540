"""Finds the suites of a folder, a file or an installed package, as JSON in the shape of a Plan."""

import importlib.util
import os
import sys
from typing import Any, Dict, List

from ..inspection.files import has_pytest_name, is_readable, may_be_helper, walk
from ..inspection.modules import package_of, working_path
from ..inspection.options import Options
from ..inspection.source import Source
from ..pytorch import plan as pytorch_plan
from ..serving.request import Request
from . import packages, project

Json = Dict[str, Any]


def discover(request: Request) -> Json:
    try:
        if request.get("framework") == "pytest" and not importlib.util.find_spec("pytest"):
            raise ImportError(f"--framework pytest: {sys.executable} does not have pytest")
        if request.get("module"):
            return _module_plan(request.get("module"), request)
        return _path_plan(request.get("path"), request)
    except (OSError, ImportError, pytorch_plan.PlanError) as error:
        return {"problem": str(error)}


def _path_plan(path: str, request: Request) -> Json:
    is_folder = os.path.isdir(path)
    torch_tree = request.get("pytorch_tree")  # The one that holds the path, if any does.
    if torch_tree == path:
        return _pytorch_plan(path, request)
    root = path if is_folder else os.path.dirname(path)
    walked = _walk(root, request) if is_folder else [path]
    files = dict.fromkeys(walked, False)
    is_asked = request.get("framework") == "pytest"
    if is_folder and torch_tree:
        files = {file: False for file in files if not may_be_helper(file)}
    elif is_folder:
        is_reference = is_asked or any(map(_is_for_pytest, [os.path.join(root, ""), *files]))
        if (is_reference or _has_pytest_options(request)) and _can_ask_pytest(request):
            from . import survey

            files = survey.of_folder(root, walked, request.all("option"), is_reference)
        else:
            walked = packages.heed_load_tests(walked)
            files = dict.fromkeys(walked, False)
    suites = []
    for file, only_doctests in files.items():
        suite = _suite(_without_py(os.path.relpath(file, root)), file)
        if torch_tree:
            _describe(suite, torch_tree, runner="script")
        else:
            if is_asked or only_doctests or _is_for_pytest(file):
                setting = _pytest_setting(file, only_doctests, root, is_installed=False)
            else:
                setting = _unittest_setting(file, is_folder, request)
            setting["run_id"] = request.get("run_id")
            _describe(suite, request.get("cwd"), root=path if is_folder else "", **setting)
        suites.append(suite)
    stray = [file for file in files if file.encode(errors="replace").decode() != file]
    warnings = [f"{file} cannot be loaded, because its path is not UTF-8" for file in stray]
    if not (torch_tree or is_asked):
        warnings += _unittest_warnings([file for file in walked if file not in files], files)
    return {"suites": suites, "warnings": warnings}


def _pytorch_plan(path: str, request: Request) -> Json:
    settings: Json = {key: request.all(key) for key in ("include", "exclude", "run_test_flags")}
    plan: Json = pytorch_plan.discover(path, dict(settings, gpus=request.get("gpus")))
    for suite in plan.get("suites", []):
        suite.setdefault("adapter", "python")
        if suite["adapter"] == "python":
            _describe(suite, path, runner="script")
    return plan


def _module_plan(name: str, request: Request) -> Json:
    sys.path[:0] = working_path(request.get("cwd"))
    try:
        spec = importlib.util.find_spec(name)
    except Exception as error:
        raise ImportError(f"{sys.executable} cannot import it: {error}") from error
    if spec is None:
        raise ImportError(f"{sys.executable} has no such module")
    folders, origin = list(spec.submodule_search_locations or []), spec.origin or ""
    walked = [file for folder in folders for file in _walk(folder, request)]
    if not folders and origin.endswith(".py"):
        walked = [origin]
    files = dict.fromkeys(walked, False)

    wants_pytest = request.get("framework") == "pytest" or _has_pytest_options(request)
    is_for_unittest = not wants_pytest and project.is_cpythons(os.path.dirname(origin))
    is_for_pytest = not is_for_unittest and _can_ask_pytest(request)
    if is_for_pytest and folders:
        from . import survey

        files = survey.of_package(name, folders, walked, request.all("option"))
        if not (files or wants_pytest) and _unittest_warnings(walked, files):
            files, is_for_pytest = dict.fromkeys(walked, False), False  # All tests are unittest's.
    if not is_for_pytest:
        files = dict.fromkeys(packages.heed_load_tests(walked), False)

    suites = []
    for file, only_doctests in files.items():
        module = _module_name(name, folders, file)
        suite = dict(_suite(module, file), module=module)
        if is_for_pytest:
            root = folders[0] if folders else os.path.dirname(file)
            setting = dict(_pytest_setting(file, only_doctests, root, is_installed=True), root=name)
        else:
            setting = _unittest_setting(file, bool(folders), request)
        _describe(suite, request.get("cwd"), run_id=request.get("run_id"), **setting)
        suites.append(suite)
    is_assumed = is_for_pytest and not wants_pytest
    return {"suites": suites, "warnings": _unittest_warnings(walked, files) if is_assumed else []}


def _module_name(package: str, folders: List[str], file: str) -> str:
    for folder in folders:
        if file.startswith(os.path.join(folder, "")):
            below = _without_py(os.path.relpath(file, folder)).split(os.sep)
            return ".".join(part for part in [package, *below] if part != "__init__")
    return _without_py(file) if folders else package


def _without_py(name: str) -> str:
    return name[: -len(".py")] if name.endswith(".py") else name


def _unittest_warnings(walked: List[str], collected: Dict[str, bool]) -> List[str]:
    """A project that never chose pytest must not lose tests to it unnoticed."""
    missed = [
        file
        for file in walked
        if is_readable(file)
        and not _is_for_pytest(file)
        and (
            Source(file).mentions("def load_tests")
            if file in collected
            else not (has_pytest_name(file) or may_be_helper(file))
        )
    ]
    return [
        f"pytest misses tests that unittest finds in {file}; try --framework unittest"
        for file in missed
    ]


def _suite(name: str, file: str) -> Json:
    return {"name": name, "adapter": "python", "path": file}


def _unittest_setting(file: str, is_discovered: bool, request: Request) -> Dict[str, str]:
    """The properties of a file for which pytest is not the reference."""
    if is_discovered and may_be_helper(file):
        return {"runner": "unittest", "may_be_empty": "yes"}
    is_settled = project.is_cpythons(os.path.dirname(file)) and not _has_pytest_options(request)
    return {"runner": "unittest"} if is_settled else {}


def _pytest_setting(
    file: str, only_doctests: bool, root: str, is_installed: bool
) -> Dict[str, str]:
    folder = os.path.dirname(file)
    # Should unittest run it, even an empty conftest.py has put its folder on pytest's path.
    roots = [package_of(conftest)[0] for conftest in project.conftests_for(folder)]
    return {
        "runner": "pytest",
        "only_doctests": "yes" if only_doctests else "",
        "may_be_empty": "yes" if only_doctests else "",
        "conftest_roots": "\n".join(roots),
        "own_start": "yes" if project.needs_own_start(folder, root, is_installed) else "",
    }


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
        if properties.get("runner") == "pytest" and source.prepares_imports:
            properties["own_start"] = "yes"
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


def _is_for_pytest(file: str) -> bool:
    return project.is_for_pytest(os.path.dirname(file))


def _has_pytest_options(request: Request) -> bool:
    return not Options(request.all("option")).suit_unittest


def _can_ask_pytest(request: Request) -> bool:
    sys.path[:0] = working_path(request.get("cwd"))
    return request.get("framework") != "unittest" and bool(importlib.util.find_spec("pytest"))
