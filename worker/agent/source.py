"""What the text of a test file tells, before it runs.

A suite can be loaded only once in a process, so how to load it has to be decided from its text.
Parsing a large file costs as much as compiling it; only the __main__ block is parsed here.
"""

import ast
import re
from typing import Iterator, List, Optional

_MAIN_BLOCK = re.compile(
    r"""\n(?=if\b[^\n]*(?:__name__\s*(?:==|in)[ (\[]*["']__main__|__main__["']\s*==\s*__name__)"""
    r"|unittest\.main\()"
)
_NEXT_STATEMENT = re.compile(r"\n(?=[^\s#)\]}])(?!else\b|elif\b)")
_IMPORTS_PYTEST = re.compile(r"\n[ \t]*(?:import (?:[\w.]+, *)*|from )pytest\b")
_PLAIN_FUNCTION = re.compile(r"\n(?:async )?def test")
_RUNNER = re.compile(r"(?:^|_)main$|^_?run|Runner$|^TestProgram$|^testmod$")
_SETS_VARIABLE = re.compile(r"environ\[[^\n]*\] *=[^=]|environ\.(?:setdefault|update|pop)|putenv")
_IMPORTS_TORCH = re.compile(r"\n(?:import|from) torch\b")

# Options of pytest that change what it prints or when it stops, but no test's outcome.
HARMLESS_OPTION = re.compile(
    r"-[vqsxl]+$|-r\w*$|-n\w*$|--(?:verbose|quiet|tb|color|durations|showlocals|maxfail|exitfirst"
    r"|capture|strict|no-header|disable-warnings|junit|dist|numprocesses)"
)


class Source:
    def __init__(self, path: str) -> None:
        with open(path, "rb") as file:
            self.data = file.read()
        self._text = "\n" + self.data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
        self._main = list(self._main_statements())
        self.uses_torch_testing = "torch.testing._internal" in self._text

    def mentions(self, *words: str) -> bool:
        return any(word in self._text for word in words)

    @property
    def imports_pytest(self) -> bool:
        return self.mentions("pytest") and bool(_IMPORTS_PYTEST.search(self._text))

    @property
    def looks_like_pytest(self) -> bool:
        if self.imports_pytest or _PLAIN_FUNCTION.search(self._text):
            return True
        return not (self.mentions("unittest", "TestCase", "load_tests") or self.calls_runner)

    @property
    def defines_test_case(self) -> bool:
        return self.mentions("TestCase") and self.mentions("    def test", "\tdef test")

    @property
    def configures_torch(self) -> bool:
        """Whether it sets a variable that one of its imports of torch may read."""
        setting = self.mentions("environ", "putenv") and _SETS_VARIABLE.search(self._text)
        return bool(setting and _IMPORTS_TORCH.search(self._text, setting.end()))

    @property
    def has_main(self) -> bool:
        return bool(self._main)

    @property
    def calls_runner(self) -> bool:
        """Whether the __main__ block starts a test runner, unlike a demo or a test's helper."""
        return any(_RUNNER.search(name.rpartition(".")[2]) for name in self._main_calls())

    @property
    def main_calls_pytest(self) -> bool:
        return "pytest.main" in self._main_calls()

    @property
    def main_is_conditional(self) -> bool:
        return any(
            isinstance(node, ast.If) and (node not in self._main or _is_compound(node.test))
            for node in self._main_nodes()
        )

    @property
    def main_is_bare(self) -> bool:
        """Whether the __main__ block only hands the file to a framework, as its command would."""
        plain = {"unittest.main", "pytest.main", "sys.exit", "exit", "SystemExit"}
        if self.main_is_conditional or not set(self._main_calls()) <= plain:
            return False
        for node in self._main_nodes():
            if isinstance(node, (ast.Assign, ast.AugAssign, ast.With, ast.Try, ast.Global)):
                return False
            if isinstance(node, ast.keyword) and node.arg not in ("verbosity", "args"):
                return False
            text = _string(node)
            if text is not None and text != "__main__" and not HARMLESS_OPTION.match(text):
                return False
        return all(isinstance(statement, ast.If) for statement in self._main)

    def _main_statements(self) -> Iterator[ast.stmt]:
        for start in _MAIN_BLOCK.finditer(self._text):
            before = self._text[: start.end()]
            if before.count('"""') % 2 and before.count('"""') != self._text.count('"""'):
                continue  # It is a script that a test writes.
            yield from self._statement_at(start.end())

    def _statement_at(self, start: int) -> List[ast.stmt]:
        """An unindented line may lie within a string, so each is tried as the statement's end."""
        ends = [end.start() for end in _NEXT_STATEMENT.finditer(self._text, start)][:50]
        for end in ends + [len(self._text)]:
            try:
                return ast.parse(self._text[start:end]).body[:1]
            except (SyntaxError, ValueError):
                continue
        return []

    def _main_nodes(self) -> Iterator[ast.AST]:
        for statement in self._main:
            yield from ast.walk(statement)

    def _main_calls(self) -> List[str]:
        return [_dotted(node.func) for node in self._main_nodes() if isinstance(node, ast.Call)]


def _is_compound(test: ast.expr) -> bool:
    return isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And)


def _dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _string(node: ast.AST) -> Optional[str]:
    if type(node).__name__ not in ("Str", "Constant"):  # Python 3.8 renamed it.
        return None
    value = getattr(node, node._fields[0])
    return value if isinstance(value, str) else None
