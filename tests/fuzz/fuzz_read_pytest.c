/* The output of pytest. */
#include "tests/fuzz/import_target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return import_with_prologue("=== test session starts ===\ncollected 3 items\na.py::test_a ",
                                data, size);
}
