/* Environment dumps and lists of packages. */
#include "tests/fuzz/import_target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return import_with_prologue("PyTorch version: 2.1.0\nPackage Version\n", data, size);
}
