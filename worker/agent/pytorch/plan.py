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
from typing import Any, Dict, List, Set, Tuple

from . import source as pytorch_source
from .tree import WITH_ROCM, Launch, Tree

Suite = Dict[str, Any]  # As in plan.proto.

# The most that any of PyTorch's tests asks for.
_ALL_GPUS = 8
# All that a handler says if it only asks for a process per test.
_SUBPROCESS_WORDS = {"run_test", "run_test_with_subprocess", "extra_unittest_args", "--subprocess"}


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
        elsewhere, env = planner.rehearse(selected, settings)
        selected = [name for name in selected if name not in elsewhere]
        suites = [suite for name in selected for suite in planner.plan(name)]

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


def _backend_variant(suite: Suite, backend: str, launch: Launch) -> Suite:
    env = launch.env
    tag = env.get("TEST_REPORT_SOURCE_OVERRIDE", "")
    by_file = tag.endswith("-file") or env.get("INIT_METHOD", "").startswith("file:")
    variant = _variant(suite, f"dist-{backend}-init-{'file' if by_file else 'env'}")
    # Each process gets a fresh folder in place of /tmp, which serves to reproduce a test by hand.
    folder = env["TEMP_DIR"]
    variant["env"] += [f"{key}={env[key].replace(folder, '/tmp')}" for key in sorted(env)]
    variant["process_per_test"] = launch.isolates
    variant["needs"]["gpus_up_to"] = _ALL_GPUS
    in_folder = " ".join(key for key in sorted(env) if folder in env[key])
    _set(variant, handler="distributed", in_temp_dir=in_folder)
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
        library = sys.modules.get("torch.testing._internal.common_utils")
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
        refusal = f"{tree.script} cannot be followed with {' '.join(self.all_flags)}"
        if changed & tree.options_read("run_test", *tree.words(tree.get("run_test"))):
            raise PlanError(
                f"{refusal}: testfan starts the tests itself; options for them go after --"
            )
        try:
            rehearsal = tree.rehearse(self.all_flags + ["-i", *asked])
        except ValueError as error:
            raise PlanError(f"{refusal}: {error}") from None
        return set(asked) - rehearsal.suites, [f"{k}={v}" for k, v in sorted(rehearsal.env.items())]

    def available(self) -> Set[str]:
        """The suites that run_test.py would run on this build if it were asked for them."""
        words = ["-i", *self.tree.get("TESTS")]
        with contextlib.redirect_stderr(io.StringIO()):
            return set(self.tree.select(words if self._takes(*words) else []))

    def plan(self, name: str) -> List[Suite]:
        """A suite, or its variants. Handlers are told apart by what their code says."""
        suite = self._plain(name)
        has_file = os.path.isfile(suite["path"])
        handler = self.tree.handler(name)
        if not handler:
            return [suite if has_file else self._delegate(suite, name)]

        words = self.tree.words(handler) - {handler.__doc__}
        only_isolates = getattr(handler, "__name__", "") == "run_test_with_subprocess" or (
            "--subprocess" in words and words <= _SUBPROCESS_WORDS
        )
        if only_isolates and has_file:
            suite["process_per_test"] = True
        elif {"run_test", "--num-shards="} <= words and has_file:
            pass  # It spreads the suite over processes, as testfan does with any.
        elif {"DISTRIBUTED_TESTS_CONFIG", "TEMP_DIR", "run_test"} <= words and has_file:
            return self._backends(suite, name)
        elif {"xdoctest", "doctest_module"} <= words:
            suite.update(path=self.tree.script, no_split=True)
            _set(suite, handler="doctests", suite=name, flags=json.dumps(self.flags))
            _set(suite, words=json.dumps(self.flags + ["-i", name]))
        elif {"cpp_extensions", "shell"} <= words and "--subprocess" not in words:
            self._build(suite, name, words)
        else:
            self._delegate(suite, name)
        return [suite]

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
        _set(suite, python_flags="-bb")
        if self.tree.get("can_run_in_pytest", lambda name: False)(name):
            _set(suite, uses_pytest="yes")
        if name.startswith("distributed/") or pytorch_source.starts_ranks(source):
            needs["gpus_up_to"] = _ALL_GPUS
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

    def _backends(self, suite: Suite, name: str) -> List[Suite]:
        """A variant for each start of the tests that the handler makes, in a dry run."""
        launches: List[Launch] = []
        try:
            self.tree.launches(name, launches.append)
        except Exception as error:
            self.warnings.append(f"{name} is left to run_test.py: its handler raised {error!r}")
            return [self._delegate(suite, name)]

        variants = {}
        for launch in launches:
            backend = launch.env.get("BACKEND", os.environ.get("BACKEND", ""))
            if launch.has_launcher or "TEMP_DIR" not in launch.env:
                variant = self._delegate(_variant(suite, f"dist-{backend}"), name)
                _set(variant, backend=backend)
            else:
                variant = _backend_variant(suite, backend, launch)
            variants[variant["name"]] = variant
        return [variants[key] for key in sorted(variants)] or [self._delegate(suite, name)]

    def _build(self, suite: Suite, name: str, words: Set[str]) -> None:
        """A handler that builds extensions, and then runs a file: one that it names, or its own."""
        named = [w.lstrip("/") for w in sorted(words) if re.fullmatch(r"/?test_\w+\.py", w)]
        files = [os.path.join(self.tree.folder, file) for file in named]
        if "run_test" in words:
            files.append(suite["path"])
        files = [file for file in files if os.path.isfile(file)]
        if len(set(files)) != 1:
            self._delegate(suite, name)
            return
        self._hold_tree(suite)
        suite["path"] = files[0]
        _set(suite, handler="build", suite=name, run_test=self.tree.script, preload="no")
        _set(suite, words=json.dumps(self.flags + ["-i", name]))

    def _delegate(self, suite: Suite, name: str) -> Suite:
        """Leaves a suite to run_test.py, which does its own retries."""
        words = self.flags + ["-i", name]
        if self._takes("--continue-through-error"):
            words.append("--continue-through-error")
        has_writer = self.tree.get("can_run_in_pytest") or importlib.util.find_spec("xmlrunner")
        xml = self.saves_xml and has_writer and self._takes("--", "--save-xml=folder")
        self._hold_tree(suite)
        suite.update(path=self.tree.script, retries=0, runs_on_load=True)
        suite["needs"]["gpus_up_to"] = _ALL_GPUS
        _set(suite, handler="run_test", suite=name, words=json.dumps(words))
        _set(suite, xml="yes" if xml else "no")
        return suite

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
