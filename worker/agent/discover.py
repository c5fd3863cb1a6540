"""Finds the suites of a folder, a file or an installed package, as JSON in the shape of a Plan."""

import fnmatch
import importlib.util
import os
import sys
from typing import Any, Dict, Iterator, List, Optional

from . import project, pytorch_plan
from .modules import package_of
from .options import Options
from .request import Request
from .source import Source

Json = Dict[str, Any]

# pytest's default for norecursedirs.
_SKIPPED_FOLDERS = "*.egg .* _darcs build CVS dist node_modules venv {arch} __pycache__".split()
_ENVIRONMENT_SIGNS = ("pyvenv.cfg", "conda-meta", os.path.join("bin", "activate"))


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
    if is_folder and pytorch_plan.claims(path):
        return _pytorch_plan(path, request)
    root = path if is_folder else os.path.dirname(path)
    torch_tree = next(filter(pytorch_plan.claims, project.ancestors(root)), None)
    files = _find_files(root, request, ask_pytest=not torch_tree) if is_folder else [path]
    suites = []
    for file in files:
        name = os.path.relpath(file, root)
        suite = _suite(name[: -len(".py")] if name.endswith(".py") else name, file)
        if torch_tree:
            _describe(suite, torch_tree, runner="script")
        else:
            _describe(suite, request.get("cwd"), root=path if is_folder else "", **_setting(file))
        suites.append(suite)
    return {"suites": suites}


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
        for file in _walk(folder, request.get("journal")):
            below = os.path.relpath(file, folder)[: -len(".py")]
            files[".".join([name, *below.split(os.sep)])] = file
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
    return {"conftest_roots": "\n".join(roots)}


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


def _find_files(root: str, request: Request, ask_pytest: bool) -> List[str]:
    files = list(_walk(root, request.get("journal")))
    if not ask_pytest or request.get("framework") == "unittest":
        return files
    is_pytest_project = (
        project.config_for(root) is not None
        or any(map(project.conftests_for, {root, *map(os.path.dirname, files)}))
        or not Options(request.all("option")).suit_unittest
    )
    answer = _ask_pytest(root, request) if is_pytest_project else None
    return files if answer is None else answer


def _ask_pytest(root: str, request: Request) -> Optional[List[str]]:
    sys.path.insert(0, request.get("cwd"))
    if importlib.util.find_spec("pytest") is None:
        return None
    from . import survey

    return survey.files_of(root, request.all("option"))


def _is_run(folder: str, journal: str) -> bool:
    return os.path.isfile(os.path.join(folder, journal)) and not any(
        name.endswith(".py") for name in os.listdir(folder)
    )


def _is_skipped(folder: str, journal: str) -> bool:
    return (
        any(fnmatch.fnmatch(os.path.basename(folder), pattern) for pattern in _SKIPPED_FOLDERS)
        or any(os.path.exists(os.path.join(folder, sign)) for sign in _ENVIRONMENT_SIGNS)
        or _is_run(folder, journal)
    )


def _walk(root: str, journal: str) -> Iterator[str]:
    """The files that pytest or unittest would take, as far as can be told without either."""
    patterns = project.file_patterns(root)
    seen = set()
    for folder, folders, names in os.walk(root, followlinks=True):
        seen.add(os.path.realpath(folder))
        folders[:] = [
            name
            for name in sorted(folders)
            if os.path.realpath(os.path.join(folder, name)) not in seen
            and not _is_skipped(os.path.join(folder, name), journal)
        ]
        for name in sorted(names):
            if name.endswith(".py") and _is_test_file(os.path.join(folder, name), patterns):
                yield os.path.join(folder, name)


def _is_test_file(path: str, patterns: List[str]) -> bool:
    name = os.path.basename(path)
    if name.startswith(".") or not os.path.isfile(path):
        return False
    if patterns:
        return any(fnmatch.fnmatch(name, pattern) for pattern in patterns)
    if name.startswith("test_") or name.endswith("_test.py"):
        return True
    # unittest also takes tests.py and testfoo.py; testing.py and testutils.py are often helpers.
    return name.startswith("test") and Source(path).defines_test_case
