"""pytorch/hooks.py and pytorch/source.py, on a stand-in for torch."""

import json
import os
import shutil
import sys
import unittest
from types import SimpleNamespace

from agent.pytorch import hooks, junit, preload, source
from support import ROOT, Sandbox

SERIAL = SimpleNamespace(name="serial")


class Tests(Sandbox):
    def test_skip_messages_are_read_for_the_gpus_that_they_want(self):
        self.assert_table(
            hooks.gpus_wanted,
            {
                "multi-GPU not supported": 2,
                "detected only one GPU": 2,
                "Need atleast two GPUs": 2,
                "Not enough CUDA devices": 2,
                "accelerator count is less than 2": 2,
                "fewer than 3 devices detected": 3,
                "needs more than 2 GPUs": 3,
                "Test requires 8+ GPUs": 8,
                "Need at least 1 CUDA device": 0,
                "Testing on one GPU is sufficient": 0,
                "LBFGS doesn't support multidevice": 0,
                "FP8 is only supported on H100+ and sm_89 and MI300+ devices": 0,
                "requires multiple xpu devices": 0,
                "needs at most 4 GPUs": 0,
            },
        )

    def test_only_a_device_generic_class_has_a_device(self):
        generic = type("T", (), {"get_primary_device": None, "device_type": "generic_device_type"})
        cuda = type("TCUDA", (generic,), {"device_type": "cuda"})
        distributed = type("D", (), {"device_type": "cuda"})
        items = [SimpleNamespace(nodeid="a", cls=kind) for kind in (cuda, None)]
        self.assertEqual(
            [hooks.device_of(test) for test in (cuda(), generic(), distributed(), *items)],
            ["cuda", "", "", "cuda", ""],
        )

    def test_the_serial_mark_counts_on_a_method_a_class_and_an_item(self):
        class Some(unittest.TestCase):
            def marked(self): ...
            def other(self): ...

            marked.pytestmark = [SimpleNamespace(name="slow"), SERIAL]
            other.pytestmark = [SimpleNamespace(name="slow")]

        class All(Some):
            pytestmark = SERIAL

        items = [
            SimpleNamespace(nodeid="a", get_closest_marker=marks.get)
            for marks in ({"serial": SERIAL}, {})
        ]
        self.assertEqual(
            [hooks.is_serial(t) for t in (Some("marked"), Some("other"), All("other"), *items)],
            [True, False, True, True, False],
        )


class Installation(Sandbox):
    def setUp(self):
        super().setUp()
        shutil.copytree(f"{ROOT}/tests/fixtures/pytorch/site", self.path("site"))
        sys.path.insert(0, self.path("site"))

    def identity(self, site="site"):
        self.forget_imports()
        sys.path.insert(0, self.path(site))
        return {fact["key"]: fact["value"] for fact in hooks.probe()[0] if fact["identity"]}

    def test_a_build_s_identity_has_its_versions(self):
        identity = self.identity()
        self.assertRegex(identity.pop("torch.build.digest"), "^[0-9a-f]{8}$")
        self.assertEqual(
            identity, {"torch.version": "0.1.0", "torch.git": "abc123", "torch.cuda": "12.0"}
        )

    def test_a_build_s_identity_follows_its_files_contents_and_not_their_place(self):
        self.write("site/torch/lib/libtorch_cpu.so", "x" * 200000 + "one")
        shutil.copytree(self.path("site"), self.path("elsewhere"))
        self.assertEqual(self.identity(), self.identity("elsewhere"))
        self.write("elsewhere/torch/lib/libtorch_cpu.so", "x" * 200000 + "two")
        self.assertNotEqual(self.identity(), self.identity("elsewhere"))

    def test_build_settings_are_facts_but_no_identity(self):
        shown = "PyTorch built with:\n  - Build settings: BLAS=mkl, FLAGS=-a, -b=1, USE_X=ON, \n"
        __import__("torch").__config__ = SimpleNamespace(show=lambda: shown)
        self.assertEqual(
            {fact["key"]: fact["value"] for fact in hooks.probe()[0] if not fact["identity"]},
            {"torch.build.BLAS": "mkl", "torch.build.FLAGS": "-a, -b=1", "torch.build.USE_X": "ON"},
        )

    def test_the_gpus_given_are_counted_from_the_variables(self):
        self.assertEqual(hooks.gpus_given(), 0)
        os.environ["ROCR_VISIBLE_DEVICES"] = "4,5,6"
        self.assertEqual(hooks.gpus_given(), 3)
        for value, count in (("GPU-a,GPU-b", 2), ("", 0), ("-1", 0)):
            os.environ["CUDA_VISIBLE_DEVICES"] = value
            self.assertEqual(hooks.gpus_given(), count)

    def test_each_gpu_must_compute_rightly(self):
        os.environ["CUDA_VISIBLE_DEVICES"] = "4,5"
        self.assertIsNone(hooks.probe()[1])
        os.environ["FAKE_BAD_GPU"] = "5"
        self.assertEqual(
            hooks.probe()[1], "a product of matrices on the GPU sums to 0, and not to 262144"
        )

    def test_a_gpu_that_raises_or_is_missing_is_a_problem(self):
        def ones(*_, device):
            raise RuntimeError("ECC error\nand advice")

        os.environ["CUDA_VISIBLE_DEVICES"] = "4,5"
        torch = __import__("torch")
        torch.ones = ones
        self.assertEqual(
            hooks.probe()[1], "a small computation on the GPU raised RuntimeError: ECC error"
        )
        torch.cuda.device_count = lambda: 1
        self.assertEqual(hooks.probe()[1], "PyTorch can use 1 of the 2 GPUs that it was given")

    def test_a_template_imports_what_the_test_library_would_but_not_the_library(self):
        self.write("site/torch/wanted.py")
        self.write("site/torch/utils/cpp_extension.py", "raise SystemExit('asks the driver')")
        for name in ("pytest", "hypothesis", "scipy", "setuptools"):  # The real ones are slow.
            self.write(f"site/{name}.py")
        self.write(
            "site/torch/testing/_internal/common_utils.py",
            """
            import torch.absent
            import torch.wanted
            from torch.utils import cpp_extension
            import torch.testing._internal.common_utils
            """,
        )
        preload.import_libraries()
        self.assertIn("torch.wanted", sys.modules)
        self.assertIsNone(preload.template_problem())
        self.write("site/torch/testing/_internal/common_utils.py")
        __import__("torch.testing._internal.common_utils")
        self.assertEqual(
            preload.template_problem(), "PyTorch's common_utils has read the command line"
        )

    def test_a_template_that_has_touched_the_driver_is_refused(self):
        torch, parent = __import__("torch"), os.getpid()
        os.environ["FAKE_EAGER_DRIVER"] = "1"
        self.assertEqual(preload.template_problem(), "the GPU driver has been started")
        del os.environ["FAKE_EAGER_DRIVER"]
        self.assertIsNone(preload.template_problem())
        torch.cuda._is_in_bad_fork = lambda: os.getpid() != parent
        self.assertEqual(preload.template_problem(), "the GPU driver has been started")


class Needs(Sandbox):
    def test_fixed_ports_are_found_outside_comments(self):
        self.assert_table(
            lambda text: source.fixed_ports(text, {b"Spawner": b"6789"}),
            {
                b'os.environ["MASTER_PORT"] = "29500"': ["29500"],
                b"port = 12355\nenv['MASTER_PORT'] = str(port)": ["12355"],
                b"class T(Spawner): pass": ["6789"],
                b'  # os.environ["MASTER_PORT"] = "29500"': [],
                b'os.environ["MASTER_PORT"] = str(free_port())': [],
                b"port = 8080": [],
            },
        )

    def test_a_helper_s_port_belongs_to_the_definition_around_it(self):
        text = "def free(): pass\nclass Spawner:\n    def go(): env['MASTER_PORT'] = '6789'\n"
        self.write("[lib]/common_distributed.py", text)
        self.write("[lib]/other.py", text.replace("Spawner", "Other"))
        self.assertEqual(source.helper_ports(self.path("[lib]")), {b"Spawner": b"6789"})

    def test_imported_test_files_are_named_like_suites(self):
        text = b"from jit.test_list import T\nfrom test_nn import *\nfrom helpers import test_x"
        self.assertEqual(source.imported_files(text), {"jit/test_list", "test_nn"})

    def test_ranks_are_started_by_the_distributed_helpers(self):
        line = b"from torch.testing._internal.common_%s import T"
        self.assert_table(
            source.starts_ranks,
            {
                line % b"distributed": True,
                line % b"fsdp": True,
                line % b"utils": False,
                b"# " + line % b"distributed": False,
            },
        )

    def test_only_a_branch_without_a_skip_does_less_on_one_gpu(self):
        self.assert_table(
            source.does_less_on_one_gpu,
            {
                b"    if torch.cuda.device_count() > 1:\n        check()": True,
                b"    elif TEST_MULTIGPU:\n        check()": True,
                b"    if torch.cuda.device_count() < 2:\n        self.skipTest('one')": False,
                b"@unittest.skipIf(not TEST_MULTIGPU, 'one')": False,
                b"    if torch.cuda.device_count() > 0:\n        check()": False,
            },
        )

    def test_what_a_suite_does_with_extensions(self):
        questions = (
            source.builds_in_tree,
            source.wipes_extension_cache,
            source.compiles_extensions,
        )
        self.assert_table(
            lambda text: [question(text) for question in questions],
            {
                b"install_cpp_extension(root)": [True, False, False],
                b"remove_cpp_extensions_build_root()": [False, True, False],
                b"cpp_extension.load_inline(text)": [False, False, True],
                b"from torch.utils.cpp_extension import CUDA_HOME": [False, False, False],
            },
        )

    def test_a_file_that_cannot_be_read_has_no_needs(self):
        self.assertEqual(source.read(self.write("a.py", "text")), b"text")
        self.assertEqual(source.read(self.path("absent.py")), b"")


class Reports(Sandbox):
    def read(self, *files):
        """Each file is a list of the suite and the outcome of each attempt at a test "t"."""
        answers = {
            str(number): json.dumps({"cases": [[suite, "t", end, "", ""] for suite, end in file]})
            for number, file in enumerate(files)
        }
        return junit.read(enumerate(sorted(answers)), answers.get)["t"][0]

    def test_only_a_later_try_that_ran_the_test_clears_its_failure(self):
        failure = [("a", "failed")]
        self.assertEqual(self.read(failure, [("a", "passed")]), "passed")
        self.assertEqual(self.read(failure, [("a", "skipped")]), "failed")
        self.assertEqual(self.read(failure + [("a", "passed")]), "passed")
        self.assertEqual(self.read(failure + [("b", "passed")]), "failed")

    def test_a_damaged_file_is_an_error(self):
        results = junit.read([(0, "a/0.xml")], lambda path: '{"problem": "cut"}')
        self.assertEqual(results, {"0.xml": ("error", "the report is damaged: cut", "")})
