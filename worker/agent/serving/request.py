"""What the worker asks for, as KEY=VALUE words. A key may be repeated."""

from typing import Dict, List


class Request:
    def __init__(self, words: List[str]) -> None:
        self._values: Dict[str, List[str]] = {}
        for word in words:
            key, _, value = word.partition("=")
            self._values.setdefault(key, []).append(value)

    def all(self, key: str) -> List[str]:
        return list(self._values.get(key, []))

    def get(self, key: str) -> str:
        return self._values.get(key, [""])[-1]

    def pairs(self, key: str) -> Dict[str, str]:
        """The values of a key, where each is itself a KEY=VALUE."""
        return dict(word.partition("=")[::2] for word in self.all(key))
