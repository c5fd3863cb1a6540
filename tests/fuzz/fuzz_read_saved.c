/* Encodings, prefixes and lost line ends. */
#include "tests/fuzz/import_target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return import_with_prologue("\xff\xfe", data, size);
}
