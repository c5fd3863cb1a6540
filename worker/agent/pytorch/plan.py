"""Plans a PyTorch test tree, by asking its run_test.py."""

import contextlib
import copy
import fnmatch
import gc
import glob
import importlib.util
import io
import json
import os
import re
import sys
import traceback
from typing import Any, Callable, Dict, List, Optional, Set, Tuple

from . import source as pytorch_source
from .launch import Start, start_of
from .tree import WITH_ROCM, Changes, Launch, Tree

Suite = Dict[str, Any]  # As in plan.proto.

# The most that any of PyTorch's tests asks for by number. Others take as many as they find.
_MOST_GPUS = 8


class PlanError(Exception):
    """Its message is a sentence for the user."""


def discover(path: str, settings: Dict[str, Any]) -> Dict[str, Any]:
    """Returns a Plan. It changes the process: call it in one that does nothing else."""
    gc.disable()  # Collecting is a third of the time that importing PyTorch takes.
    if settings.get("gpus"):
        # run_test.py chooses backends by the GPUs that it sees.
        os.environ["CUDA_VISIBLE_DEVICES"] = "" if settings["gpus"] == "none" else settings["gpus"]
    with contextlib.redirect_stdout(io.StringIO()):
        tree = _import(os.path.join(os.path.abspath(path), "run_test.py"))
        planner = _Planner(tree, list(settings.get("run_test_flags", ())))
        selected, excluded = planner.select(settings.get("include", ()))
        available = planner.available()
        planned = planner.plan(selected)
        elsewhere, env = planner.rehearse(selected, settings)
        selected = [name for name in selected if name not in elsewhere]
        suites = [suite for name in selected for suite in planned[name]]

    for suite in suites:
        suite["env"][:0] = env
        if tree.on_rocm:
            suite["env"].append(f"{WITH_ROCM}={os.environ[WITH_ROCM]}")
            _set(suite, on_rocm="yes")
    excluded.update(dict.fromkeys(elsewhere, "run_test.py puts it in another shard"))

    accounted = {suite["path"] for suite in suites}
    for file in glob.glob(os.path.join(glob.escape(tree.folder), "**/test_*.py"), recursive=True):
        name = os.path.relpath(file, tree.folder)[: -len(".py")]
        if name not in selected and name not in planner.imported and file not in accounted:
            excluded.setdefault(name, "not among run_test.py's suites")
    return {
        "conventions": {
            "project": "PyTorch",
            "excludes_prefixes": True,
            "takes_flags": True,
            "full_names": True,
            "device_generic": True,
            "scratch_folders": ["build", "install"],
        },
        # run_test.py gives a failing test two more tries.
        "suites": [dict(suite, default_retries=2) for suite in suites],
        "excluded": [
            {
                "suite": name,
                "reason": excluded[name],
                "unavailable": name not in available and name not in elsewhere,
                "refused": name not in available and name not in planner.deselected,
                "in_other_shard": name in elsewhere,
            }
            for name in sorted(excluded)
        ],
        "warnings": planner.warnings,
    }


def _import(script: str) -> Tree:
    try:
        return Tree(script)
    except (Exception, SystemExit) as error:
        cause = traceback.format_exception_only(type(error), error)[-1].strip()
        missing = (getattr(error, "name", None) or "").partition(".")[0]
        advice = {
            "torch": "; load the PyTorch under test, or name its interpreter with --python",
            "tools": "; PyTorch's tools folder must stand beside its test folder",
        }.get(missing, "")
        raise PlanError(f"{sys.executable} cannot import {script}: {cause}{advice}") from None


def _set(target: Suite, **properties: str) -> None:
    target["properties"] += [{"key": key, "value": value} for key, value in properties.items()]


def _variant(suite: Suite, variant: str) -> Suite:
    return {**copy.deepcopy(suite), "name": f"{variant}/{suite['name']}", "variant": variant}


def _variables(env: Changes) -> List[str]:
    return [key if value is None else f"{key}={value}" for key, value in env.items()]


def _follow(suite: Suite, start: Start, env: Changes) -> Suite:
    """Has the suite start as run_test.py would start it."""
    suite["env"] += _variables(env)
    suite["process_per_test"] = start.isolates
    _set(suite, python_flags=" ".join(start.python_flags))
    if start.args:
        _set(suite, script_args=json.dumps(start.args))
    if start.uses_pytest:
        _set(suite, uses_pytest="yes")
    return suite


def _backend_variant(suite: Suite, backend: str, start: Start, launch: Launch) -> Suite:
    env = {key: value for key, value in launch.env.items() if value is not None}
    tag = env.get("TEST_REPORT_SOURCE_OVERRIDE", "")
    by_file = tag.endswith("-file") or env.get("INIT_METHOD", "").startswith("file:")
    variant = _variant(suite, f"dist-{backend}-init-{'file' if by_file else 'env'}")
    # Each process gets a fresh folder in place of /tmp, which serves to reproduce a test by hand.
    folder = env["TEMP_DIR"]
    in_folder = {key: env[key].replace(folder, "/tmp") for key in env if folder in env[key]}
    _follow(variant, start, {**launch.env, **in_folder})
    _set(variant, handler="distributed", in_temp_dir=" ".join(in_folder))
    return variant


class _Planner:
    def __init__(self, tree: Tree, flags: List[str]) -> None:
        self.tree = tree
        self.all_flags = flags
        # A suite that is left to run_test.py must not be dealt out to a shard again.
        at = flags.index("--shard") if "--shard" in flags else len(flags)
        self.flags = flags[:at] + flags[at + 3 :]
        self.warnings: List[str] = []
        self.imported: Set[str] = set()  # Files whose tests run within a planned suite.
        self.deselected: Set[str] = set()  # Suites that run_test.py drops without giving a reason.
        self._dry_run: Callable[..., List[Launch]]
        library = sys.modules.get("torch.testing._internal.common_utils")
        cuda = getattr(sys.modules.get("torch"), "cuda", None)
        self.all_gpus = max(getattr(cuda, "device_count", int)(), _MOST_GPUS)
        self.saves_xml = hasattr(library, "TEST_SAVE_XML")
        folder = os.path.dirname(getattr(library, "__file__", ""))
        self.helper_ports = pytorch_source.helper_ports(folder) if folder else {}
        try:
            options = tree.parse(flags)
        except ValueError as error:
            raise PlanError(f"{tree.script} does not take {' '.join(flags)}: {error}") from None
        # Since 2.3, it passes what it does not know on to the tests.
        unknown = getattr(options, "additional_args", None)
        if unknown:
            raise PlanError(f"{tree.script} does not take {' '.join(unknown)}")

    def select(self, include: List[str]) -> Tuple[List[str], Dict[str, str]]:
        """The suites that run_test.py would run, and why it leaves out each of the others."""
        known = list(self.tree.get("TESTS"))
        said = io.StringIO()
        with contextlib.redirect_stderr(said):
            selected = self.tree.select(self.flags)
            others = sorted(set(known) - set(selected))
            asked = [n for n in others if any(fnmatch.fnmatchcase(n, word) for word in include)]
            if asked:
                selected += self.tree.select(self.flags + ["-i"] + asked)

        reasons = dict(re.findall(r"^Excluding (\S+) (.+?)\.?$", said.getvalue(), re.M))
        self.deselected = set(known) - set(reasons)
        excluded = {
            name: f"run_test.py excludes it: {reasons[name]}"
            if name in reasons
            else " ".join(["not selected by run_test.py"] + self.flags)
            for name in set(known) - set(selected)
        }
        return sorted(set(selected)), excluded

    def rehearse(self, selected: List[str], settings: Dict[str, Any]) -> Tuple[Set[str], List[str]]:
        """What the flags do besides selecting: the suites that they leave to other shards, and the
        variables that they set."""
        tree = self.tree
        plain, given = vars(tree.parse([])), vars(tree.parse(self.all_flags))
        changed = {key for key in given if given[key] != plain.get(key)}
        changed -= tree.options_read("get_selected_tests") - tree.options_read("main")
        include, exclude = settings.get("include") or ["*"], settings.get("exclude", [])
        asked = [
            name
            for name in selected
            if any(fnmatch.fnmatchcase(name, word) or word.endswith(f"/{name}") for word in include)
            and not any(fnmatch.fnmatchcase(name, f"{word}*") for word in exclude)
        ]
        if not changed or not asked:
            return set(), []
        try:
            rehearsal = tree.rehearse(self.all_flags + ["-i", *asked])
        except ValueError as error:
            flags = " ".join(self.all_flags)
            raise PlanError(f"{tree.script} cannot be followed with {flags}: {error}") from None
        return set(asked) - rehearsal.suites, _variables(rehearsal.env)

    def available(self) -> Set[str]:
        """The suites that run_test.py would run on this build if it were asked for them."""
        words = ["-i", *self.tree.get("TESTS")]
        with contextlib.redirect_stderr(io.StringIO()):
            return set(self.tree.select(words if self._takes(*words) else []))

    def plan(self, names: List[str]) -> Dict[str, List[Suite]]:
        """For each name a suite, or its variants."""
        with self.tree.dry_runs(self.flags) as self._dry_run:
            return {name: self._plan(name) for name in names}

    def _plan(self, name: str) -> List[Suite]:
        """A handler's code shows whether it can be run dry. If it can, the dry run decides."""
        suite = self._plain(name)
        has_file = os.path.isfile(suite["path"])
        handler = self.tree.handler(name)
        words = self.tree.words(handler) - {handler.__doc__} if handler else set()
        # A handler of 1.13 spreads the suite over processes, as testfan does with any.
        if has_file and (not handler or {"run_test", "--num-shards="} <= words):
            return [self._as_run_test(suite, name)]
        if {"xdoctest", "doctest_module"} <= words:
            suite.update(path=self.tree.script, no_split=True)
            _set(suite, handler="doctests", suite=name, flags=json.dumps(self.flags))
            _set(suite, words=json.dumps(self.flags + ["-i", name]), preload="no")
            return [suite]
        if {"cpp_extensions", "shell"} <= words:
            return [self._build(suite, name, words)]
        if has_file and "run_test" in words:
            return self._as_handler(suite, name, "DISTRIBUTED_TESTS_CONFIG" in words)
        return [self._delegate(suite, name)]

    def _launches(self, name: str) -> Optional[List[Launch]]:
        """What run_test() would start for the suite, if it can be asked."""
        try:
            run_test = self.tree.get("run_test")
            return self._dry_run(run_test, name) if run_test else None
        except ValueError as error:
            warning = f"a dry run of run_test() {error}, so suites start as `python FILE`"
            if not any(each.startswith("a dry run of run_test()") for each in self.warnings):
                self.warnings.append(warning)
            return None

    def _as_run_test(self, suite: Suite, name: str) -> Suite:
        launches = self._launches(name)
        if launches is None:
            return suite
        start = start_of(launches[0], f"{name}.py") if len(launches) == 1 else None
        if start:
            return _follow(suite, start, launches[0].env)
        if launches and launches[0].command[0] != sys.executable:
            program = launches[0].command[0]
            raise PlanError(f"{self.tree.script} would start tests with {program}; testfan cannot")
        return self._delegate(suite, name)

    def _as_handler(self, suite: Suite, name: str, has_backends: bool) -> List[Suite]:
        try:
            launches = self._dry_run(self.tree.handler(name), name, may_start=has_backends)
        except ValueError as error:
            if has_backends:
                self.warnings.append(f"{name} is left to run_test.py: its handler {error}")
            launches = []
        starts = [start_of(launch, f"{name}.py") for launch in launches]
        if not has_backends and len(starts) == 1 and starts[0]:
            return [_follow(suite, starts[0], launches[0].env)]

        variants = {}
        for launch, start in zip(launches, starts) if has_backends else ():
            backend = launch.env.get("BACKEND") or os.environ.get("BACKEND", "")
            if start and launch.env.get("TEMP_DIR"):
                variant = _backend_variant(suite, backend, start, launch)
                variant["needs"]["gpus_up_to"] = self.all_gpus
            else:
                variant = self._delegate(_variant(suite, f"dist-{backend}"), name)
                _set(variant, backend=backend)
            variants[variant["name"]] = variant
        return [variants[key] for key in sorted(variants)] or [self._delegate(suite, name)]

    def _plain(self, name: str) -> Suite:
        path = os.path.join(self.tree.folder, name + ".py")
        source = pytorch_source.read(path)
        self.imported |= pytorch_source.imported_files(source)
        alone = name in self.tree.get("RUN_PARALLEL_BLOCKLIST")
        must_serial = self.tree.get("must_serial", lambda name: alone)
        ports = pytorch_source.fixed_ports(source, self.helper_ports)
        needs: Dict[str, Any] = {
            "alone_on_gpus": bool(must_serial(name)),
            "node_locks": [f"port-{port}" for port in ports],
            "run_locks": [],
        }
        suite: Suite = {
            "name": name,
            "adapter": "python",
            "path": path,
            "cwd": self.tree.folder,
            "env": [],
            "properties": [],
            "needs": needs,
            "no_split": alone,
            "size_hint": len(source),
        }
        if name.startswith("distributed/") or pytorch_source.starts_ranks(source):
            needs["gpus_up_to"] = self.all_gpus
            # FSDP's files are on the blocklist because their shards would meet on the same GPUs.
            suite["no_split"] &= not name.startswith("distributed/")
        elif pytorch_source.does_less_on_one_gpu(source):
            needs["gpus_up_to"] = 2
        if pytorch_source.spawns_from_main(source):
            _set(suite, spawns_ranks="yes")
        if pytorch_source.builds_in_tree(source):
            needs["run_locks"].append("pytorch-tree")
        if pytorch_source.wipes_extension_cache(source):
            needs["run_locks"].append("pytorch-extension-cache")
        elif pytorch_source.compiles_extensions(source) and not self.tree.handler(name):
            _set(suite, handler="own-extension-cache")
        suite["no_split"] |= bool(needs["run_locks"])
        return suite

    def _build(self, suite: Suite, name: str, words: Set[str]) -> Suite:
        """A handler that builds extensions, and then runs a file: one that it names, or its own."""
        named = [w.lstrip("/") for w in sorted(words) if re.fullmatch(r"/?test_\w+\.py", w)]
        files = [os.path.join(self.tree.folder, file) for file in named]
        if "run_test" in words:
            files.append(suite["path"])
        files = [file for file in files if os.path.isfile(file)]
        if len(set(files)) != 1 or "--subprocess" in words:
            return self._delegate(suite, name)
        launches = self._launches(name) if "run_test" in words else None
        start = start_of(launches[0], f"{name}.py") if launches else None
        if start:
            _follow(suite, start, {})  # Only the build shows the variables.
        self._hold_tree(suite)
        suite["path"] = files[0]
        _set(suite, handler="build", suite=name, run_test=self.tree.script, preload="no")
        _set(suite, words=json.dumps(self.flags + ["-i", name]))
        return suite

    def _delegate(self, suite: Suite, name: str) -> Suite:
        """Leaves a suite to run_test.py, which does its own retries."""
        words = self.flags + ["-i", name]
        if self._takes("--continue-through-error"):
            words.append("--continue-through-error")
        self._hold_tree(suite)
        suite.update(path=self.tree.script, retries=0, runs_on_load=True)
        suite["needs"]["gpus_up_to"] = self.all_gpus
        _set(suite, handler="run_test", suite=name, words=json.dumps(words), preload="no")
        _set(suite, xml=self._xml_writer(name))
        # run_test.py looks for C++ programs below the current folder, and the suite has another.
        if name in self.tree.get("CPP_TESTS") and self.tree.get("CPP_TESTS_DIR"):
            suite["env"].append(f"CPP_TESTS_DIR={self.tree.get('CPP_TESTS_DIR')}")
        return suite

    def _xml_writer(self, name: str) -> str:
        """Whether run_test.py can be made to leave XML: "yes", "no", or "pytest" if only pytest's
        own option does it, as for a C++ program."""
        if not self._takes("--", "--save-xml=folder"):
            return "no"
        launches = None if self.tree.handler(name) else self._launches(name)
        if launches and launches[0].command[0] == "pytest":
            return "pytest"
        has_writer = self.tree.get("can_run_in_pytest") or importlib.util.find_spec("xmlrunner")
        return "yes" if self.saves_xml and has_writer else "no"

    def _takes(self, *words: str) -> bool:
        try:
            self.tree.parse(list(words))
        except ValueError:
            return False
        return True

    @staticmethod
    def _hold_tree(suite: Suite) -> None:
        needs = suite["needs"]
        needs["run_locks"] = sorted({"pytorch-tree", *needs["run_locks"]})
        suite["no_split"] = True
