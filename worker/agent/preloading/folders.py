"""Lists a project's folders once in the template, and leads each fork to its own file."""

import os
from pathlib import Path
from typing import Any, Dict, Optional

import pytest
from _pytest.reports import CollectReport


def is_folder(collector: Any) -> bool:
    """Never true before pytest 8, which has no nodes for the folders on the way to a file."""
    return isinstance(collector, getattr(pytest, "Directory", ()))


def _by_path(report: Any) -> Dict[Path, Any]:
    """A file has two nodes if it has both tests and doctests."""
    nodes: Dict[Path, Any] = {}
    for node in report.result:
        nodes.setdefault(node.path, []).append(node)
    return nodes


class Folders:
    """A pytest plugin for a fork."""

    def __init__(self, root: Any, report: Any) -> None:
        self._entries = {root: _by_path(report)}
        self._file = Path()
        self._list_below(report)

    def _list_below(self, report: Any) -> None:
        """A conftest.py that is not loaded yet is left to the suites that lie below it."""
        for node in filter(is_folder, report.result):
            conftest = str(node.path / "conftest.py")
            is_plain = node.config.pluginmanager.has_plugin(conftest) or not os.path.exists(
                conftest
            )
            if is_plain and not node.path.is_symlink():  # A link may lead in a circle.
                listed = node.ihook.pytest_make_collect_report(collector=node)
                if listed.passed:
                    self._entries[node] = _by_path(listed)
                    self._list_below(listed)

    def lead_to(self, file: str, root: Any, report: Any) -> None:
        """`report` is that of the root, which pytest has yet to read."""
        self._file = Path(file)
        report.result = self._on_the_way(self._entries[root])

    def _on_the_way(self, entries: Dict[Path, Any]) -> Any:
        return [
            node for path in (self._file, *self._file.parents) for node in entries.get(path, ())
        ]

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Optional[Any]:
        entries = self._entries.get(collector)
        if entries is None:
            return None
        return CollectReport(collector.nodeid, "passed", None, self._on_the_way(entries))
