"""Runs tests under pytest, one at a time and in any order.

Start at plugin.py, which collects the file that a Job names. items.py runs each item through
pytest's own hooks. Only job.py can be imported without pytest.
"""
