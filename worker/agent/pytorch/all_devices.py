"""For --all-devices. PyTorch runs this file among the names of its common_device_type module.

It then appends TEST_CLASS to the kinds of device that it generates tests for. Under SANDCASTLE
those are the CPU or the GPU, and never both.
"""

_names = globals()
_bases = _names["device_type_test_bases"]
_wanted = [_names["CPUTestBase"]]
if _names["torch"].cuda.is_available():
    _wanted.append(_names["CUDATestBase"])
_bases += [base for base in _wanted if base not in _bases]
TEST_CLASS = _bases.pop()
