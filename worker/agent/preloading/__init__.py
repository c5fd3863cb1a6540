"""Templates: processes that do once what each suite would do as it starts, and then fork.

Start at template.py, whose Server forks for the worker's requests once libraries are imported. A
project's template, in configured.py, goes further: it starts pytest as a suite would, lists the
Folders, and imports what most test files import. A Guard ends it at the first step that its forks
could not share. No template reports to the worker, which does without one that has ended.
spawning.py does the same for the children that a PyTorch suite would spawn.
"""
