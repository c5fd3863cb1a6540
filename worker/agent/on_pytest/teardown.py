"""Notices the teardown of what several tests share, which pytest charges to one of them."""

from os import getpid
from typing import Any, Callable, Optional

import pytest

from ..serving.channel import Channel
from ..serving.result import Result, from_exception


class TeardownWatch:
    """A pytest plugin. `failure` is the latest such failure, until its reader resets it."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._pid = getpid()
        self._is_under_way = False
        self.failure: Optional[Result] = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> None:
        """When a fixture's parameter changes, pytest ends it in the set-up of the next test."""
        if not isinstance(request.node, pytest.Item) and "finish" not in vars(fixturedef):
            fixturedef.finish = self._watched(fixturedef.finish)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: Any, nextitem: Any) -> None:
        """Watches the finalizers of each class, module or session that ends with this test."""
        if nextitem is not None and nextitem.parent is item.parent:
            return
        state = item.session._setupstate
        staying = [] if nextitem is None else nextitem.listchain()
        for node in state.stack:
            if node is not item and node not in staying:
                is_old = isinstance(state.stack, list)  # Before pytest 7.
                finalizers = state._finalizers.get(node, []) if is_old else state.stack[node][0]
                finalizers[:] = map(self._watched, finalizers)

    def _watched(self, finalizer: Callable[..., None]) -> Callable[..., None]:
        def call(*args: Any, **options: Any) -> None:
            __tracebackhide__ = True
            # Under pytest-forked each test has a child, which must not talk to the worker.
            if self._is_under_way or getpid() != self._pid:
                return finalizer(*args, **options)
            self._is_under_way = True
            self._channel.begin_teardown()
            try:
                return finalizer(*args, **options)
            except BaseException as error:
                self.failure = from_exception(error)
                raise
            finally:
                self._is_under_way = False
                self._channel.fixture(0, 0)

        return call
