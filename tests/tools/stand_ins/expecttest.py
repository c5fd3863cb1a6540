"""A stand-in for expecttest that compares, and never rewrites an expectation."""

import unittest

ACCEPT = False


class TestCase(unittest.TestCase):
    def assertExpectedInline(self, actual, expect, skip=0):
        self.assertMultiLineEqual(expect, actual)

    def assertExpectedRaisesInline(self, exc_type, function, expect, *args, **kwargs):
        try:
            function(*args, **kwargs)
        except exc_type as error:
            self.assertExpectedInline(str(error), expect)
        else:
            self.fail(f"{exc_type.__name__} was not raised")
