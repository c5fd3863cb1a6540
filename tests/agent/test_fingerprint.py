"""The fingerprints of tests' parameters."""

import array
import datetime
import decimal
import enum
import functools
import pathlib
import re
import types
import unittest

from agent.inspection import fingerprint


class Box:
    def __init__(self, content):
        self.content = content

    def __repr__(self):
        raise AssertionError("no code of the project may run")

    __len__ = __iter__ = __getattr__ = __repr__


class Slots:
    __slots__ = ("content",)

    def __init__(self, content):
        self.content = content


def of(*values):
    """The fingerprints of pytest items with these values."""
    specs = [types.SimpleNamespace(params={"x": value}) for value in values]
    items = [types.SimpleNamespace(originalname="t", cls=None, callspec=spec) for spec in specs]
    return fingerprint.of_tests([f"t[x{at}]" for at in range(len(items))], items)


def samples(n):
    plain = [n, -n, 10**30 + n, n / 7, f"text {n}", b"%d" % n, "x" * 9999 + str(n), [0, [n]]]
    plain += [{"k": n}, {n: 0}, frozenset([Box(n), Box(0)]), range(n), array.array("d", [n])]
    plain += [datetime.date(2020, 1, n), decimal.Decimal(n), re.compile("a" * n), Slots(n)]
    plain += [pathlib.PurePath(str(n)), enum.Enum("E", "a b")(n), functools.partial(int, n)]
    return [*plain, lambda: n, type("Made", (), {"n": n}), [min, max][n - 1], Box(Box(n))]


class Fingerprints(unittest.TestCase):
    def test_equal_values_agree_and_others_differ(self):
        for one, again, other in zip(samples(1), samples(1), samples(2)):
            with self.subTest(kind=type(one)):
                self.assertEqual(of(Box(one)), of(Box(again)))
                self.assertNotEqual(of(Box(one)), of(Box(other)))

    def test_the_coarse_half_leaves_out_what_is_often_random(self):
        first, second, other = of(
            [1, 0.3, "/tmp/a81b"], [1, 0.7, "/tmp/c02d"], [2, 0.3, "/tmp/a81b"]
        )
        self.assertNotEqual(first, second)
        self.assertEqual(first >> 32, second >> 32)
        self.assertNotEqual(first >> 32, other >> 32)

    def test_endless_values_are_read_in_part_and_iterators_not_consumed(self):
        circle, numbers = [], iter(range(3))
        circle += [circle] * 1000
        self.assertTrue(all(of(circle, numbers, range(10**18))))
        self.assertEqual(list(numbers), [0, 1, 2])

    def test_objects_that_look_alike_agree_with_no_other_load(self):
        one, other = object(), object()
        self.assertEqual(of(one, one), of(one, one))
        self.assertNotEqual(of(one, other), of(one, other))

    def test_a_method_that_was_written_out_has_none(self):
        class Case(unittest.TestCase):
            def test_1(self):
                pass

        self.assertEqual(fingerprint.of_tests(["Case::test_1"], [Case("test_1")]), [0])

    def test_generated_methods_have_none_only_if_the_file_spells_out_all_names(self):
        methods = {f"test_{n}": lambda self, n=n: None for n in (1, 2)}
        tests = list(map(type("Case", (unittest.TestCase,), methods), methods))
        names = [f"Case::{name}" for name in methods]
        self.assertEqual(fingerprint.of_tests(names, tests, "Case test_1 test_2"), [0, 0])
        self.assertTrue(all(fingerprint.of_tests(names, tests, "Case test_1 test_22")))
