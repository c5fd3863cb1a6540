"""The part of testfan that lives inside Python processes. docs/python.md describes it."""
