"""Runs tests under unittest, one at a time and in any order.

cases.py flattens and names unittest's suites, native.py runs a case with its fixtures, and
collector.py makes one Result of what unittest reports. Nothing here imports pytest.
"""
