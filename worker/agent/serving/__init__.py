"""The agent's side of a task, whatever the framework.

A Request says what the worker wants. A Session lists the suite's tests, takes them one at a time
from the Channel, and sends back a Result for each. A SkipWatch tells it who chose a skip. Nothing
here knows how a test is found or run.
"""
