"""From how many GPUs on does a piece of code stop caring how many there are?

That number is its *threshold*. `device_count() < 4` and `min(4, device_count())` have 4. Any use of
the count that is not understood, such as `range(device_count())`, has UNBOUNDED.
"""

import ast
import sys
from typing import Any, Dict, Iterator, List, Optional, Set, Tuple

UNBOUNDED = sys.maxsize
_QUESTIONS = ("device_count", "_cuda_getDeviceCount", "_get_all_device_indices")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)

Path = Tuple[ast.AST, ...]  # A node, and then those that hold it.


def name_of(node: ast.AST) -> str:
    """The last word of `a` or `a.b.c`, and empty for any other node."""
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")


def walk(nodes: List[Any], enters_functions: bool) -> Iterator[Path]:
    """The decorators and defaults of a function are run even if its body is not."""
    pending: List[Path] = [(node,) for node in reversed(nodes)]
    while pending:
        path = pending.pop()
        yield path
        children = list(ast.iter_child_nodes(path[0]))
        if isinstance(path[0], _FUNCTIONS) and not enters_functions:
            children = [path[0].args, *getattr(path[0], "decorator_list", ())]
        pending += [(child, *path) for child in reversed(children)]


class Counts:
    """Knows the variables that modules derive from the count as they are imported."""

    def __init__(self) -> None:
        self._copies: Set[str] = set(_QUESTIONS)  # These stand for the count itself.
        self._derived: Dict[str, int] = {}  # The threshold of each.

    def names(self) -> Set[str]:
        """Code that has none of these has no threshold."""
        return self._copies | set(self._derived)

    def of_import(self, module: ast.Module, values: Dict[str, Any]) -> int:
        """Learns the module's variables, and returns the threshold of all else that it runs."""
        most = 0
        for path in walk(module.body, enters_functions=False):
            use = self._use(path)
            if not use:
                continue
            statement = next(node for node in use if isinstance(node, ast.stmt))
            targets = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
            names = [node.id for node in targets if isinstance(node, ast.Name)]
            if len(names) < len(targets) or isinstance(statement, ast.For):
                most = max(most, self._threshold(use, values))
            elif use[1] is statement and name_of(path[0]) in self._copies:
                self._copies.update(names)
            else:
                for name in names:
                    known = self._derived.get(name, 0)
                    self._derived[name] = max(known, self._threshold(use, values))
        return most

    def of_body(self, body: List[Any], values: Dict[str, Any], enters_functions: bool) -> int:
        """`values` has what is known of the names in it."""
        uses = filter(None, map(self._use, walk(body, enters_functions)))
        return max((self._threshold(use, values) for use in uses), default=0)

    def _use(self, path: Path) -> Optional[Path]:
        """If the node reads the count or a variable derived from it: the path of that value."""
        name = name_of(path[0])
        if name not in self._copies and name not in self._derived:
            return None
        if not isinstance(getattr(path[0], "ctx", None), ast.Load):
            return None
        if len(path) > 1 and getattr(path[1], "func", None) is path[0]:
            return path[1:]
        return path

    def _threshold(self, use: Path, values: Dict[str, Any]) -> int:
        name = name_of(getattr(use[0], "func", use[0]))
        return _threshold_of_count(use, values) if name in self._copies else self._derived[name]


def _threshold_of_count(use: Path, values: Dict[str, Any]) -> int:
    count, user = (*use, None)[:2]
    if isinstance(user, ast.Compare) and len(user.ops) == 1:
        is_left = user.left is count
        limit = _number(user.comparators[0] if is_left else user.left, values)
        at_limit = (ast.Lt, ast.GtE) if is_left else (ast.Gt, ast.LtE)
        return min(limit + (not isinstance(user.ops[0], at_limit)), UNBOUNDED)
    if isinstance(user, ast.Call) and len(user.args) == 2 and count in user.args:
        if name_of(user.func) == "min":
            return _number(user.args[user.args[0] is count], values)
        if name_of(user.func) == "max":
            return _threshold_of_count(use[1:], values)
    if isinstance(user, ast.BinOp) and isinstance(user.op, ast.Mod) and user.right is count:
        if name_of(user.left) == "rank":
            return 0  # A test has a GPU for each rank in any case.
    return UNBOUNDED


def _number(node: Any, values: Dict[str, Any]) -> int:
    if name_of(node) == "world_size" and name_of(getattr(node, "value", node)) == "self":
        return int(values.get("self.world_size", UNBOUNDED))
    number = values.get(node.id) if isinstance(node, ast.Name) else None
    if type(node).__name__ in ("Constant", "Num"):
        number = ast.literal_eval(node)
    return number if isinstance(number, int) else UNBOUNDED
