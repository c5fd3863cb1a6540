"""All that the agent knows of PyTorch.

plan.py makes suites by asking the tree's run_test.py, which tree.py imports and runs dry. launch.py
reads the commands that it would start, and source.py what it does not know. hooks.py is for a
process that runs tests, preload.py for a template, and handlers.py for the suites that run_test.py
treats specially. worlds.py, with counts.py, says which loaded tests need fewer GPUs than their
suite. Importing any of them does not import torch.
"""
