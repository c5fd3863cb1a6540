"""Keeps the meaning of a pytest_runtestloop in a conftest.py, though the worker drives the loop."""

from typing import Any, Callable, List, Optional

import pytest

Hook = Callable[[Any], object]


def take_loops(config: Any) -> List[Hook]:
    """Returns such hooks in the order of their calls, and keeps pytest from calling them."""
    hooks = []
    for each in reversed(config.hook.pytest_runtestloop.get_hookimpls()):
        is_wrapper = each.hookwrapper or getattr(each, "wrapper", False)
        if str(each.plugin_name).endswith("conftest.py") and not is_wrapper:
            hooks.append(each.function if each.argnames else _given_session(each.function))
            each.function = lambda *_: None
    return hooks


def _given_session(function: Callable[[], object]) -> Hook:
    return lambda _: function()


class _RunsTests(BaseException):
    """A hook has come to its first test."""


class OwnLoop:
    """A hook that runs the tests itself. It is called for each test, as if that were the only."""

    def __init__(self, session: Any, hook: Hook) -> None:
        self._session = session
        self._hook = hook

    @classmethod
    def start(cls, session: Any, hooks: List[Hook]) -> Optional["OwnLoop"]:
        """Calls the hooks as pytest would. One that only prepares the tests is then done with."""
        for hook in hooks:
            loop = cls(session, hook)
            session.config.pluginmanager.register(loop)
            try:
                if hook(session) is not None:
                    return loop
            except _RunsTests:
                return loop
            finally:
                session.config.pluginmanager.unregister(loop)
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self) -> None:
        raise _RunsTests

    def run(self, item: Any) -> None:
        items, self._session.items = self._session.items, [item]
        try:
            self._hook(self._session)
        finally:
            self._session.items = items
