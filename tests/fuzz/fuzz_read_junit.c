/* JUnit XML. */
#include "tests/fuzz/import_target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return import_with_prologue("<testsuite name=\"pytest\">", data, size);
}
