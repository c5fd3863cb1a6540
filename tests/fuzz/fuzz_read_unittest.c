/* The output of unittest. */
#include "tests/fuzz/import_target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return import_with_prologue("test_a (__main__.T) ... ", data, size);
}
