"""probe.py: the facts that tell one build from another."""

import platform

from agent.probe import probe
from agent.serving.request import Request
from support import Sandbox


class Facts(Sandbox):
    def identity(self, *folders):
        answer = probe(Request([]), [self.path(folder) for folder in folders])
        self.assertEqual(answer["problem"], "")
        facts = answer["environment"]["facts"]
        return {fact["key"]: fact["value"] for fact in facts if fact.get("identity")}

    def test_the_interpreter_s_version_counts_and_its_path_does_not(self):
        self.assertEqual(self.identity("nowhere"), {"python": platform.python_version()})

    def test_the_first_copy_of_a_package_on_the_path_counts(self):
        self.write("first/My_Thing-2.0.dist-info/METADATA")
        self.write("second/my.thing-1.0.dist-info/METADATA")
        self.assertEqual(self.identity("first", "second")["package.my-thing"], "2.0")

    def test_an_egg_without_a_version_in_its_name_is_opened(self):
        self.write("site/thing.egg-info/PKG-INFO", "Name: thing\nVersion: 3.1\n")
        self.assertEqual(self.identity("site")["package.thing"], "3.1")
