"""What can be told of test files, their modules and the user's options, without a framework.

Discovery and loading both ask these modules. They run no test, and never talk to the worker.
"""
