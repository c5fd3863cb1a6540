"""The part of testfan that lives inside Python processes.

It is built into the program, written to the worker's scratch folder, and imported as a package that
is not on sys.path. Start at commands.py: `discover` finds suites while the plan is made, and `run`
loads one and serves its tests, often in a fork of a template.

The agent reports on a pipe of its own, so nothing that a test prints can forge a result
(worker/adapters/python/protocol.h). It takes one test at a time from a second pipe, from which the
worker can take the others back even during a long test. After a failure it waits for the worker's
word, so no test runs in a poisoned process. Tests may fork, spawn, mock `os` and `time`, and close
every descriptor. The agent knows nothing of ranks or of the schedule.
"""
