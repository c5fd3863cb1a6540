"""Remembers which classes, modules and wider scopes have had fixtures set up in this process."""

from typing import Any, Dict, List

import pytest

from ..on_unittest.fixtures import class_has_fixtures
from ..serving.session import span_around


def _has_effect(fixturedef: Any, node: Any) -> bool:
    """Of pytest's own fixtures, only those that call the project's set-up methods have any."""
    if not str(getattr(fixturedef.func, "__module__", "")).startswith("_pytest."):
        return True
    if "setUpClass" in fixturedef.argname:
        return class_has_fixtures(node.obj)
    return "xunit_setup" in fixturedef.argname


class ScopeWatch:
    """A pytest plugin. Its owner keeps `running` at the index of the item that runs."""

    def __init__(self, items: List[Any]) -> None:
        self.running = 0
        self._items = items
        # A scope whose items are not all together in the list is entered once for each span.
        self._entered: Dict[Any, List[range]] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> None:
        node, items = request.node, self._items
        if isinstance(node, pytest.Item) or self._has_entered(node, self.running):
            return
        if _has_effect(fixturedef, node):
            span = span_around(self.running, len(items), lambda at: node in items[at].listchain())
            self._entered.setdefault(node, []).append(span)

    def _has_entered(self, node: Any, index: int) -> bool:
        return any(index in span for span in self._entered.get(node, ()))

    def reenters(self, index: int) -> bool:
        item = self._items[index]
        active = item.session._setupstate.stack
        return any(self._has_entered(n, index) and n not in active for n in item.listchain())
