"""Turns a test file into a list of tests, in the process that will run them.

Start at suite.py. It makes a Choice of framework, imports the file or runs it as a Script, and
hands the tests to a Session.
"""
