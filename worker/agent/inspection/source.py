"""What the text of a test file tells, before it runs.

A suite can be loaded only once in a process, so how to load it has to be decided from its text.
Parsing a large file costs as much as compiling it; only the __main__ block is parsed here.
"""

import ast
import os
import re
from typing import Iterator, List, Optional

_MAIN_BLOCK = re.compile(
    r"""\n(?=if\b[^\n]*(?:__name__\s*(?:==|in)[ (\[]*["']__main__|__main__["']\s*==\s*__name__)"""
    r"|(?:unittest\.)?main\(|(?:\w+\.)*run_tests\()"
)
_NEXT_STATEMENT = re.compile(r"\n(?=[^\s#)\]}])(?!else\b|elif\b)")
_DEFINITION = re.compile(r"\n(?:class|def|async def) ")
_IMPORTS_MAIN = re.compile(r"from unittest import [\w, ]*\bmain\b")
_IMPORTS_PYTEST = re.compile(r"\n[ \t]*(?:import (?:[\w.]+, *)*|from )pytest\b")
_PLAIN_FUNCTION = re.compile(r"\n(?:async )?def (test\w*)\((?!\s*(?:self|cls)\b)")
_USES_UNITTEST = re.compile(r"unittest(?!\.mock| import mock)|self\.(?:assert[A-Z]|fail\(|subTest)")
_SETS_VARIABLE = re.compile(r"environ\[[^\n]*\] *=[^=]|environ\.(?:setdefault|update|pop)|putenv")
_CHANGES_IMPORTS = re.compile(_SETS_VARIABLE.pattern + r"|sys\.(?:path\b|modules\[[^\n]*\] *=[^=])")
_IMPORTS = re.compile(r"\n(?:import|from) ")
_IMPORTS_TORCH = re.compile(r"\n(?:import|from) torch\b")

_RUNNER = re.compile(r"test\.main\(|TestRunner|TestProgram|testmod\(|test import [\w, ]*\bmain\b")
_LIKELY_RUNNER = re.compile(r"(?:\bmain|run_?(?:\w+_)?(?:tests|suite))$")
_BARE_CALLS = {"unittest.main", "pytest.main", "sys.exit", "exit", "SystemExit"}
_STATEMENTS_WITH_EFFECT = (
    *(ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Delete),
    *(ast.With, ast.Try, ast.For, ast.ClassDef, ast.FunctionDef),
)
_BOOKKEEPING_CALL = re.compile(
    r"(?:run|main|testmod|exit|print|all|any|append|wasSuccessful)$|Test|[sS]uite"
)

# Options of pytest that change what it prints or when it stops, but no test's outcome.
_HARMLESS_OPTION = re.compile(
    r"-[vqsxl]+$|-r\w*$|-n\w*$|--(?:verbose|quiet|tb|color|durations|showlocals|maxfail|exitfirst"
    r"|capture|strict|no-header|disable-warnings|junit|dist|numprocesses)"
)


class Source:
    def __init__(self, path: str) -> None:
        if os.path.exists(path) and not os.path.isfile(path):  # Reading a FIFO might never end.
            raise OSError(f"{path} is not a regular file")
        with open(path, "rb") as file:
            self.data = file.read()
        self.text = "\n" + self.data.decode("utf-8-sig", "replace").replace("\r\n", "\n")

    def mentions(self, *words: str) -> bool:
        return any(word in self.text for word in words)

    @property
    def imports_pytest(self) -> bool:
        return self.mentions("pytest") and bool(_IMPORTS_PYTEST.search(self.text))

    def calls(self, function: str) -> bool:
        return bool(re.search(rf"(?<![\w.])(?<!def ){re.escape(function)}\(", self.text))

    def plain_functions(self) -> Iterator[str]:
        return (found.group(1) for found in _PLAIN_FUNCTION.finditer(self.text))

    @property
    def uses_unittest(self) -> bool:
        """For its tests, and not only for its mocks."""
        return self.mentions("TestCase", "load_tests") or bool(_USES_UNITTEST.search(self.text))

    @property
    def has_test_methods(self) -> bool:
        return self.mentions("  def test", "\tdef test", " async def test", "def runTest")

    @property
    def reads_argv(self) -> bool:
        return self.mentions("argv", "argparse")

    @property
    def uses_torch_testing(self) -> bool:
        return self.mentions(
            "torch.testing._internal", "torch._dynamo.test_case", "torch._inductor.test_case"
        )

    @property
    def configures_torch(self) -> bool:
        """Whether it sets a variable that one of its imports of torch may read."""
        setting = self.mentions("environ", "putenv") and _SETS_VARIABLE.search(self.text)
        imports = _IMPORTS_TORCH.finditer(self.text, setting.end()) if setting else ()
        return not all(self.is_quoted(found.end()) for found in imports)

    def is_quoted(self, offset: int) -> bool:
        """Whether the text there belongs to a long string, such as a script that a test writes."""
        return self.text.count('"""', 0, offset) % 2 == 1 and self.text.find('"""', offset) > 0

    @property
    def changes_imports(self) -> bool:
        """Whether it changes, anywhere, a variable or where modules come from."""
        return bool(_CHANGES_IMPORTS.search(self.text))

    @property
    def prepares_imports(self) -> bool:
        """Whether it does so before one of its own imports."""
        change = self.mentions("environ", "putenv", "sys.") and _CHANGES_IMPORTS.search(self.text)
        return bool(change and _IMPORTS.search(self.text, change.end()))


class MainBlock:
    """The statements of a file that run only when it is a script."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._text = text = source.text
        self._statements: List[ast.stmt] = []
        self.line = 0  # Of the last of them; zero if there is none.
        for found in _MAIN_BLOCK.finditer(text):
            start = found.end()
            statement = None if source.is_quoted(start) else self._statement_at(start)
            if statement:
                self._statements.append(statement)
                self.line = text.count("\n", 0, start)
        self._nodes = [node for statement in self._statements for node in ast.walk(statement)]
        self._calls = [_dotted(node.func) for node in self._nodes if isinstance(node, ast.Call)]

    @property
    def precedes_definitions(self) -> bool:
        """Whether the script would start its runner before it has defined everything."""
        below = self._text.split("\n", self.line + 1)[-1] if self.line else ""
        return bool(_DEFINITION.search("\n" + below))

    def _is_bare_call(self, name: str) -> bool:
        alias = name[: -len(".main")] if name.endswith(".main") else ""
        return (
            name in _BARE_CALLS
            or (name == "main" and bool(_IMPORTS_MAIN.search(self._text)))
            or (bool(alias) and f"import unittest as {alias}\n" in self._text)
        )

    def _statement_at(self, start: int) -> Optional[ast.stmt]:
        """An unindented line may lie within a string, so each is tried as the statement's end."""
        ends = [end.start() for end in _NEXT_STATEMENT.finditer(self._text, start)][:50]
        for end in ends + [len(self._text)]:
            try:
                return ast.parse(self._text[start:end]).body[0]
            except (SyntaxError, ValueError):
                continue
        return None

    def _has(self, *kinds: type) -> bool:
        return any(isinstance(node, kinds) for node in self._nodes)

    @property
    def calls_runner(self) -> bool:
        """Whether it starts a test runner, unlike a demo or the entry of a test's subprocess."""
        source = self._source
        # Among plain functions, a run_tests() only calls them one by one, and a main() is a demo.
        if any(map(_LIKELY_RUNNER.search, self._calls)) and (
            source.uses_torch_testing or source.uses_unittest
        ):
            return True
        return bool(self._calls and _RUNNER.search(self._text))

    @property
    def calls_pytest(self) -> bool:
        return "pytest.main" in self._calls

    @property
    def is_conditional(self) -> bool:
        return any(
            node not in self._statements or isinstance(getattr(node.test, "op", None), ast.And)
            for node in self._nodes
            if isinstance(node, ast.If)
        )

    @property
    def only_starts_runner(self) -> bool:
        imports = {node.name for node in self._nodes if isinstance(node, ast.alias)}
        return (
            all(isinstance(statement, ast.If) for statement in self._statements)
            and not (self.is_conditional or self._has(*_STATEMENTS_WITH_EFFECT))
            and all(map(self._is_bare_call, self._calls))
            and imports <= {"unittest", "pytest", "sys"}
        )

    @property
    def is_bare(self) -> bool:
        """Whether it only hands the file to a framework, as the framework's command would."""
        keywords = {node.arg for node in self._nodes if isinstance(node, ast.keyword)}
        strings = set(map(_string, self._nodes)) - {"", "__main__"}
        return (
            self.only_starts_runner
            and keywords <= {"verbosity", "args"}
            and all(map(_HARMLESS_OPTION.match, strings))
        )

    @property
    def only_runs_repeatedly(self) -> bool:
        """Whether it starts a runner several times, and changes nothing in between."""
        runs = sum(name.endswith((".run", ".main")) for name in self._calls)
        values = [node.value for node in self._nodes if isinstance(node, ast.Assign)]
        return (
            runs + self._has(ast.For, ast.ListComp) > 1
            and not (self.is_conditional or self._has(ast.With, ast.Try))
            and all(map(_BOOKKEEPING_CALL.search, self._calls))
            and all(isinstance(value, (ast.Call, ast.List, ast.ListComp)) for value in values)
        )


def _dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _string(node: ast.AST) -> str:
    is_constant = type(node).__name__ in ("Str", "Constant")  # Python 3.8 renamed it.
    value = getattr(node, node._fields[0]) if is_constant else None
    return value if isinstance(value, str) else ""
