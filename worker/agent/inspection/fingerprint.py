"""Fingerprints the parameters of tests whose names may stand for other values in another process.

pytest calls the members of a set of objects box0, box1 and so on, in the order of their addresses.
The worker finds such a test again by its fingerprint (worker/task/match.h).

A value is read through the references that the garbage collector sees, within a budget, so none of
the project's code runs. Its digest is a pair. The coarse half leaves out what is often random or
differs in each process: floats, the contents of arrays, large numbers, and paths and tokens.
"""

import gc
import os
import re
import string
import sys
import unittest
from binascii import crc32
from collections import Counter
from types import FunctionType, GetSetDescriptorType, ModuleType
from typing import Any, Dict, Iterable, List, Sequence, Tuple

Digest = Tuple[int, int]

# Of one parameter, about _BUDGET objects are opened, and _WIDTH members are read of each.
_BUDGET = 64
_WIDTH = 128
_END_BYTES = 1024
_LARGE_NUMBER = 4096
_SHORT_TEXT = 8
_HALF = 0xFFFFFFFF
_DIGIT = re.compile(r"\d")
_SPACED = str.maketrans(dict.fromkeys(string.punctuation.replace("_", ""), " "))
_ADDRESS = re.compile(r"0x[0-9a-fA-F]{6,}")
_SCALARS = frozenset((type(None), bool, int, float, complex, str, bytes))
_C_METHOD = type(object.__repr__)


def _crc(text: str) -> int:
    return crc32(text.encode("utf-8", "surrogatepass"))


def _fixed(text: str) -> Digest:
    return (_crc(text),) * 2


def _joined(digests: Iterable[Digest]) -> Digest:
    """Unlike that of a string, the hash of a tuple of integers is the same in every process."""
    coarse, fine = zip(*digests)
    return hash(coarse), hash(fine)


def _unordered(digests: Iterable[Digest]) -> Digest:
    coarse, fine = zip((0, 0), *digests)
    return sum(coarse), sum(fine)


def _of_text(text: str) -> Digest:
    if len(text) > 2 * _END_BYTES:
        text = text[:_END_BYTES] + text[-_END_BYTES:]
    fine = _crc(_ADDRESS.sub("", text) if " at 0x" in text else text)
    is_plain = len(text) <= _SHORT_TEXT or not ("/" in text or _DIGIT.search(text))
    return fine if is_plain else 1, fine


def _of_scalar(value: Any) -> Digest:
    kind = type(value)
    if kind is str:
        return _of_text(value)
    if kind is bytes:
        return 2, crc32(value[:_END_BYTES] + value[-_END_BYTES:])
    if kind is int:
        fine = hash((hash(value), value < 0, value == -1))
        return fine if abs(value) < _LARGE_NUMBER else 3, fine
    fine = _crc(repr(value))
    return 4 if kind in (float, complex) else fine, fine


def _of_buffer(value: Any) -> Digest:
    with memoryview(value) as view:
        coarse = _crc(f"{view.format}{view.shape}")
        if "O" in view.format or not view.nbytes:  # "O" stands for addresses.
            return coarse, coarse
        if view.nbytes <= 2 * _END_BYTES:
            return coarse, crc32(view.tobytes(), coarse)
        return coarse, crc32(view[:1].tobytes() if view.nbytes < len(view) * _END_BYTES else b"")


def _of_builtin_state(value: Any) -> Digest:
    """Reads what an object holds other than references: a number, text, an array or a date."""
    kind: Any = type(value)
    for base, plain in ((str, str.__str__), (int, int.__int__), (float, float.__float__)):
        if issubclass(kind, base):
            return _of_scalar(plain(value))
    try:
        if kind is getattr(sys.modules.get("torch"), "Tensor", None):
            value = value.detach().numpy()  # This shares its memory, or fails for a GPU's.
        return _of_buffer(value)
    except Exception:
        pass
    # Only a small object's repr is known to be cheap, and only if it is compiled.
    is_opaque = kind.__repr__ is object.__repr__ or type(kind.__repr__) is not _C_METHOD
    if is_opaque or (hasattr(kind, "__iter__") and kind is not range) or _references(value):
        return 0, 0
    try:
        return _of_text(repr(value))
    except Exception:
        return 0, 0


def _name_of(value: Any) -> str:
    """Returns the name of a class, a module or a function of any kind, or else of the type."""
    kind = type(value)
    if kind is FunctionType:
        return str(value.__code__.co_name)  # Its __name__ may have been given the test's number.
    is_compiled = type(vars(kind).get("__name__")) is GetSetDescriptorType
    if is_compiled or kind is ModuleType or issubclass(kind, type):
        return str(getattr(value, "__name__", ""))
    return kind.__name__


def _references(value: Any) -> List[Any]:
    kind = type(value)
    return [each for each in gc.get_referents(value) if each is not kind]


def _attributes(kind: type) -> List[Any]:
    """Returns the data that a class has of its own, such as a loop may have made it with."""
    return [
        value
        for name, value in list(vars(kind).items())
        if type(name) is str and name[:1] != "_" and not hasattr(type(value), "__get__")
    ]


def _bound_values(function: Any) -> List[Any]:
    """Returns what may differ between functions that one statement has made."""
    if type(function) is not FunctionType:
        return [] if function is None else [function]
    values = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    values += gc.get_referents(*(function.__closure__ or ()))
    return values + [value for key, value in vars(function).items() if key != "pytestmark"]


class _Reader:
    def __init__(self) -> None:
        # The values are kept too, so that no other can get their ids.
        self._known: Dict[Tuple[int, int], Tuple[Digest, Any]] = {}

    def digest(self, value: Any, budget: int = _BUDGET) -> Digest:
        known = self._known.get((id(value), budget))
        if not known:
            known = self._known[id(value), budget] = self._read(value, budget), value
        return known[0]

    def _each(self, values: Sequence[Any], budget: int) -> List[Digest]:
        """Shares the budget evenly, so that the order of the values does not change any digest."""
        nested = sum(type(value) not in _SCALARS for value in values)
        share = budget // max(nested, 2)
        return [self.digest(value, 0 if type(value) in _SCALARS else share) for value in values]

    def _read(self, value: Any, budget: int) -> Digest:
        kind: Any = type(value)
        if kind in _SCALARS:
            return _of_scalar(value)
        name = _name_of(value)
        if not budget or issubclass(kind, ModuleType):
            return _fixed(name)
        if issubclass(kind, type):
            parts = self._each(
                [getattr(value, "__module__", None), *_attributes(value)[:_WIDTH]], budget
            )
        elif kind is FunctionType:
            parts = [(0, value.__code__.co_firstlineno), *self._each(_bound_values(value), budget)]
        elif issubclass(kind, (tuple, list)):
            base: Any = tuple if issubclass(kind, tuple) else list
            parts = self._each(base.__getitem__(value, slice(_WIDTH)), budget)
            parts.append((base.__len__(value),) * 2)
        elif issubclass(kind, dict):
            items = dict.items(value) if dict.__len__(value) <= _WIDTH else ()
            flat = self._each([each for item in items for each in item], budget)
            parts = [_unordered(map(_joined, zip(flat[::2], flat[1::2])))]
        elif kind in (set, frozenset):
            parts = [_unordered(self._each(list(value) if len(value) <= _WIDTH else [], budget))]
        else:
            parts = [_of_builtin_state(value), *self._each(_references(value)[:_WIDTH], budget)]
        return _joined([_fixed(name), *parts])


def _addresses(values: Iterable[Any], depth: int = 3) -> Tuple[int, ...]:
    """Returns those of the objects that a set would order by address, even within tuples."""
    found: Tuple[int, ...] = ()
    for value in values if depth else ():
        kind: Any = type(value)
        if kind is tuple or kind is FunctionType:
            inner = value[:_WIDTH] if kind is tuple else _bound_values(value)
            found += _addresses(inner, depth - 1)
        elif kind not in _SCALARS and kind.__hash__ is object.__hash__:
            found += (id(value),)
    return found


def _made_with(stem: str, test: Any, is_repeated: bool) -> List[Any]:
    """Returns the values that a loop may have put into a numbered test, or into its class."""
    if isinstance(test, unittest.TestCase):
        owner: Any = type(test)
        function = getattr(owner, getattr(test, "_testMethodName", ""), None)
        values = list(vars(test).values()) if is_repeated else []
    elif hasattr(test, "originalname"):  # It is a pytest.Function.
        owner, values = test.cls, []
        function = getattr(owner, test.originalname or test.name, None) if owner else test.function
    else:
        return []
    values += [function] if _bound_values(function) else []
    return values + (_attributes(owner) if owner and _DIGIT.search(stem.split("::")[0]) else [])


def _are_written_out(names: List[str], source: str) -> bool:
    """Whether the file spells out every name, so that no loop has numbered a test."""
    spelt = " ".join(names)
    if "[" in spelt or len(set(names)) < len(names):
        return False
    return not set(spelt.translate(_SPACED).split()).difference(source.translate(_SPACED).split())


def of_tests(names: List[str], tests: List[Any], source: str = "") -> List[int]:
    """Returns a fingerprint of 64 bits for each TestCase or pytest item, or zero for none."""
    fingerprints = [0] * len(names)
    if _are_written_out(names, source):
        return fingerprints
    reader, repeats = _Reader(), Counter(names)
    origins: Dict[object, Tuple[Digest, List[Any]]] = {}
    alike: Dict[int, List[Tuple[int, List[Any]]]] = {}
    # PyTorch writes its names by hand or from the parameters, and its objects often look alike.
    exempt = getattr(sys.modules.get("torch.testing._internal.common_utils"), "TestCase", ())
    for index, (name, test) in enumerate(zip(names, tests)):
        is_case = isinstance(test, unittest.TestCase)
        if issubclass(type(test) if is_case else getattr(test, "cls", None) or object, exempt):
            continue
        stem, is_repeated = name.partition("[")[0], repeats[name] > 1
        callspec = None if is_case else getattr(test, "callspec", None)
        key = stem if callspec and not is_repeated else index
        if key not in origins:
            family = _DIGIT.sub("", stem)
            made_with = _made_with(stem, test, is_repeated) if family != stem or is_repeated else []
            origins[key] = _joined([_fixed(family), *map(reader.digest, made_with)]), made_with
        (coarse, fine), values = origins[key]
        for value in callspec.params.values() if callspec else ():
            digest = reader.digest(value)
            coarse, fine = hash((coarse, digest[0])), hash((fine, digest[1]))
        if values or callspec:
            fingerprints[index] = number = (coarse & _HALF) << 32 | fine & _HALF | 1
            alike.setdefault(number, []).append((index, values))

    # Objects that look alike may differ in what was not read, so no process may be sure of them.
    for group in alike.values():
        if len(group) > 1 and len({_objects(tests[at], values) for at, values in group}) > 1:
            for index, _ in group:
                fingerprints[index] ^= int.from_bytes(os.urandom(3), "little") << 1
    return fingerprints


def _objects(test: Any, made_with: List[Any]) -> Tuple[int, ...]:
    callspec = getattr(test, "callspec", None)
    return _addresses([*made_with, *(callspec.params.values() if callspec else ())])
