"""Tells whether a suite has a module of its own under the name of one in the template."""

import os
import sys
from typing import Dict, Tuple

from ..inspection.modules import package_of
from ..serving.request import Request


class Shadows:
    """The template asks before it forks, so a folder of many suites is listed only once."""

    def __init__(self) -> None:
        # The files of the top-level modules, by the entries of a folder that would hide them.
        self._files: Dict[str, str] = {}
        self._answers: Dict[
            str, Tuple[int, bool]
        ] = {}  # With the time of the folder's last change.
        for name, module in list(sys.modules.items()):
            # pytest itself tells one conftest.py from another.
            file = "." not in name and name != "conftest" and getattr(module, "__file__", None)
            if file:
                self._files[name] = self._files[name + ".py"] = file

    def fall_on(self, request: Request, cwd: str) -> bool:
        path, folders = request.get("path"), {""}
        if path:
            folders.add(package_of(os.path.join(cwd, path))[0])
            if request.pairs("property").get("runner") != "pytest":  # It may run as a script.
                folders.add(os.path.dirname(path))
        return any(self._lie_in(os.path.join(cwd or os.curdir, folder)) for folder in folders)

    def _lie_in(self, folder: str) -> bool:
        try:
            changed = os.stat(folder).st_mtime_ns
            if self._answers.get(folder, (None,))[0] != changed:
                entries = self._files.keys() & os.listdir(folder)
                self._answers[folder] = changed, any(self._hides(folder, each) for each in entries)
        except OSError:  # Nothing can be imported from there.
            return False
        return self._answers[folder][1]

    def _hides(self, folder: str, entry: str) -> bool:
        file = os.path.join(folder, entry if entry.endswith(".py") else entry + "/__init__.py")
        loaded = self._files[entry]
        return os.path.isfile(file) and not (
            os.path.exists(loaded) and os.path.samefile(loaded, file)
        )
