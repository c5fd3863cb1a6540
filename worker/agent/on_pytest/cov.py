"""Makes one result of what pytest-cov measures in each process.

A process measures into its scratch folder. As it ends, it adds that to the project's data file, and
writes pytest-cov's reports from the sum. A file beside the data holds the locks, the run's id and a
byte for each addition.
"""

import contextlib
import fcntl
import importlib
import os
from typing import Any, Iterator

import pytest

_DATA_LOCK, _REPORT_LOCK = 0, 1


class CoverageSum:
    """A pytest plugin, to be made before pytest-cov starts."""

    def __init__(self, options: Any, scratch: str, run_id: str) -> None:
        self._coverage = importlib.import_module("coverage")
        configured = self._coverage.Coverage(config_file=options.cov_config).config.data_file
        self._path = os.path.abspath(configured)
        self._run_id = run_id.encode()
        self._keeps_earlier_runs = options.cov_append
        self._fd = -1
        self._size = 0  # Of the file of locks, after this process's addition.
        os.environ["COVERAGE_FILE"] = os.path.join(scratch, "coverage")

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: Any) -> None:
        controller = session.config.pluginmanager.get_plugin("_cov").cov_controller
        finish, summary = controller.finish, controller.summary

        def finish_and_add() -> None:
            finish()
            self._add(controller.cov.get_data())

        def summary_if_latest(stream: Any) -> Any:
            with self._locked(_REPORT_LOCK):
                return summary(stream) if os.fstat(self._fd).st_size == self._size else 0

        controller.finish, controller.summary = finish_and_add, summary_if_latest

    def _add(self, own: Any) -> None:
        """Afterwards both `own` and the project's file hold the sum."""
        os.makedirs(os.path.dirname(self._path), exist_ok=True)
        self._fd = os.open(self._path + "-testfan", os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o666)
        with self._locked(_DATA_LOCK):
            total = self._coverage.CoverageData(self._path)
            if os.pread(self._fd, len(self._run_id), 0) != self._run_id:
                os.ftruncate(self._fd, 0)
                os.write(self._fd, self._run_id)
                if not self._keeps_earlier_runs:
                    total.erase()
            total.read()
            total.update(own)
            own.update(total)
            os.write(self._fd, b".")
            self._size = os.fstat(self._fd).st_size

    @contextlib.contextmanager
    def _locked(self, byte: int) -> Iterator[None]:
        fcntl.lockf(self._fd, fcntl.LOCK_EX, 1, byte)
        try:
            yield
        finally:
            fcntl.lockf(self._fd, fcntl.LOCK_UN, 1, byte)
