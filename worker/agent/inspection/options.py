"""The words after "--" and a rule's args, which mean the same under either framework."""

import re
from fnmatch import fnmatchcase
from typing import List, Sequence, Tuple

_BOTH = {"-v", "--verbose", "-q", "--quiet"}
_UNITTEST_ONLY = {"-b", "--buffer", "-f", "--failfast", "-c", "--catch", "--locals"}
_OPERATORS = {"and", "or", "not", "(", ")"}


def _split(words: Sequence[str]) -> Tuple[List[str], List[str]]:
    """Returns the patterns of -k, and the other words."""
    patterns: List[str] = []
    others: List[str] = []
    rest = iter(words)
    for word in rest:
        if word.startswith("-k"):
            patterns.append(word[2:].lstrip("=") or next(rest, ""))
        elif others[-1:] == ["-c"] and not word.startswith("-"):
            others[-1] += word  # It is pytest's settings file, and not unittest's --catch.
        else:
            others.append(word)
    return patterns, others


class Options:
    def __init__(self, words: List[str], suite_words: Sequence[str] = ()) -> None:
        """`suite_words` are a rule's args. A test has to match a -k of each list that has one."""
        # The agent applies -k to unittest itself: Python 3.6 lacks it, and none has "a or b".
        suite_patterns, self.suite_others = _split(suite_words)
        patterns, self.run_others = _split(words)
        self.others = self.suite_others + self.run_others
        self.patterns = [each for each in (suite_patterns, patterns) if each]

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
        either = [_joined("or", [_expression(each) for each in group]) for group in self.patterns]
        return words + ["-k", _joined("and", either)]

    def selects(self, test_id: str) -> bool:
        return all(any(_matches(each, test_id) for each in group) for group in self.patterns)


def _expression(pattern: str) -> str:
    return " and ".join(filter(None, pattern.split("*")))


def _joined(operator: str, parts: List[str]) -> str:
    return parts[0] if len(parts) == 1 else f" {operator} ".join(f"({part})" for part in parts)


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
