#include "worker/task/poison.h"

#include <string.h>

/* The errors that stick to a CUDA or HIP context, as the runtimes word and name them. */
static const char built_in[] =
    "device-side assert|illegal memory access|illegal instruction was encountered|"
    "(CUDA|HIP) error: (misaligned address|hardware stack error|invalid program counter)|"
    "unspecified launch failure|launch timed out and was terminated|uncorrectable (ECC|NVLink)|"
    "(cuda|hip)Error(Assert|IllegalAddress|IllegalInstruction|MisalignedAddress|LaunchFailure)|"
    "CUDA_ERROR_(ASSERT|ILLEGAL_ADDRESS|ILLEGAL_INSTRUCTION|MISALIGNED_ADDRESS|LAUNCH_FAILED)|"
    "Memory access fault by GPU|HSA_STATUS_ERROR_(EXCEPTION|MEMORY|ILLEGAL_INSTRUCTION)";

GPtrArray *poison_compile(const Tf__Settings *settings, GError **error)
{
    g_autoptr(GPtrArray) patterns = g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref);
    for (size_t i = 0; i <= settings->n_poison; i++) {
        const char *text = i < settings->n_poison ? settings->poison[i] : built_in;
        GRegex *pattern = g_regex_new(text, G_REGEX_RAW | G_REGEX_MULTILINE, 0, error);
        if (!pattern) {
            g_prefix_error(error, "poison: ");
            return NULL;
        }
        g_ptr_array_add(patterns, pattern);
    }
    return g_steal_pointer(&patterns);
}

static bool occurs(const GRegex *pattern, const char *text, size_t length)
{
    return length > 0 && g_regex_match_full(pattern, text, (gssize)length, 0, 0, NULL, NULL);
}

bool poison_matches(const GPtrArray *patterns, const Tf__Attempt *attempt)
{
    for (guint i = 0; i < patterns->len; i++) {
        const GRegex *pattern = patterns->pdata[i];
        if (occurs(pattern, attempt->message, strlen(attempt->message)) ||
            occurs(pattern, attempt->traceback, strlen(attempt->traceback)) ||
            occurs(pattern, (const char *)attempt->output.data, attempt->output.len))
            return true;
    }
    return false;
}
