/* The output of run_test.py. */
#include "tests/fuzz/import_target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return import_with_prologue("Running test_a 1/1 ... [2025-01-01 00:00:00]\n", data, size);
}
