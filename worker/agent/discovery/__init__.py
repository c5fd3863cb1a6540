"""Finds the suites of a folder, a file or an installed package, while the plan is made.

Start at discover.py. It reads the project's settings, and asks pytest, a package's load_tests or
PyTorch's run_test.py where those decide. Only load_tests imports test files, in a child process.
"""
