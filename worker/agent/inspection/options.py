"""The words after "--", which must mean the same whichever framework a suite gets."""

import re
from fnmatch import fnmatchcase
from typing import List

_BOTH = {"-v", "--verbose", "-q", "--quiet"}
_UNITTEST_ONLY = {"-b", "--buffer", "-f", "--failfast", "-c", "--catch", "--locals"}
_OPERATORS = {"and", "or", "not", "(", ")"}


class Options:
    def __init__(self, words: List[str]) -> None:
        self.patterns: List[str] = []
        # The agent applies -k to unittest itself: Python 3.6 lacks it, and none has "a or b".
        self.others: List[str] = []
        rest = iter(words)
        for word in rest:
            if word.startswith("-k"):
                self.patterns.append(word[2:].lstrip("=") or next(rest, ""))
            else:
                self.others.append(word)

    @property
    def suit_unittest(self) -> bool:
        return set(self.others) <= _BOTH | _UNITTEST_ONLY

    @property
    def buffers(self) -> bool:
        return "-b" in self.others or "--buffer" in self.others

    def for_pytest(self, only_patterns: bool) -> List[str]:
        words = [] if only_patterns else [w for w in self.others if w not in _UNITTEST_ONLY]
        if not self.patterns:
            return words
        # unittest takes the tests that match any -k, and pytest would heed only the last.
        patterns = [" and ".join(filter(None, each.split("*"))) for each in self.patterns]
        if len(patterns) > 1:
            patterns = [f"({pattern})" for pattern in patterns]
        return words + ["-k", " or ".join(patterns)]

    def selects(self, test_id: str) -> bool:
        return any(_matches(pattern, test_id) for pattern in self.patterns)


def _matches(pattern: str, test_id: str) -> bool:
    """A word has unittest's meaning, and an expression pytest's."""
    words = re.findall(r"[()]|[^\s()]+", pattern)
    if len(words) < 2:
        return fnmatchcase(test_id, pattern) if "*" in pattern else pattern in test_id
    truths = [
        word if word in _OPERATORS else str(word.lower() in test_id.lower()) for word in words
    ]
    try:
        return bool(eval(" ".join(truths), {"__builtins__": {}}))
    except (SyntaxError, TypeError):
        raise ValueError(f"-k {pattern!r} is not an expression") from None
