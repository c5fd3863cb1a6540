/* EasyBuild's summaries. */
#include "tests/fuzz/import_target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return import_with_prologue("2 test failures, 1 test error (out of 9):\n", data, size);
}
