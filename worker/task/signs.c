#include "worker/task/signs.h"

#include "proto/outcome.h"

#include <string.h>

typedef struct {
    const char *pattern;
    GRegexCompileFlags flags;
    GRegex *regex; /* Compiled when it is first needed, and then kept. */
} Sign;

static const GRegex *regex_of(Sign *sign)
{
    if (!sign->regex)
        sign->regex = g_regex_new(sign->pattern, G_REGEX_RAW | sign->flags, 0, NULL);
    return sign->regex;
}

static bool occurs(const GRegex *regex, const void *text, size_t length)
{
    return length > 0 && g_regex_match_full(regex, text, (gssize)length, 0, 0, NULL, NULL);
}

static bool is_in_message(const GRegex *regex, const Tf__Attempt *attempt)
{
    return occurs(regex, attempt->message, strlen(attempt->message));
}

static bool is_anywhere(const GRegex *regex, const Tf__Attempt *attempt)
{
    return is_in_message(regex, attempt) ||
           occurs(regex, attempt->traceback, strlen(attempt->traceback)) ||
           occurs(regex, attempt->output.data, attempt->output.len);
}

/* The errors that stick to a CUDA or HIP context, as the runtimes word and name them. */
static const char built_in_poison[] =
    "device-side assert|illegal memory access|illegal instruction was encountered|"
    "(CUDA|HIP) error: (misaligned address|hardware stack error|invalid program counter)|"
    "unspecified launch failure|launch timed out and was terminated|uncorrectable (ECC|NVLink)|"
    "(cuda|hip)Error(Assert|IllegalAddress|IllegalInstruction|MisalignedAddress|LaunchFailure)|"
    "CUDA_ERROR_(ASSERT|ILLEGAL_ADDRESS|ILLEGAL_INSTRUCTION|MISALIGNED_ADDRESS|LAUNCH_FAILED)|"
    "Memory access fault by GPU|HSA_STATUS_ERROR_(EXCEPTION|MEMORY|ILLEGAL_INSTRUCTION)";

GPtrArray *signs_compile_poison(const Tf__Settings *settings, GError **error)
{
    g_autoptr(GPtrArray) patterns = g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref);
    for (size_t i = 0; i <= settings->n_poison; i++) {
        const char *text = i < settings->n_poison ? settings->poison[i] : built_in_poison;
        GRegex *pattern = g_regex_new(text, G_REGEX_RAW | G_REGEX_MULTILINE, 0, error);
        if (!pattern) {
            g_prefix_error(error, "poison: ");
            return NULL;
        }
        g_ptr_array_add(patterns, pattern);
    }
    return g_steal_pointer(&patterns);
}

bool signs_of_poison(const GPtrArray *patterns, const Tf__Attempt *failure)
{
    for (guint i = 0; i < patterns->len; i++)
        if (is_anywhere(patterns->pdata[i], failure))
            return true;
    return false;
}

bool signs_of_gpus(const Tf__Attempt *skip)
{
    static Sign sign = {"gpu|cuda|cudnn|nccl|rocm|accelerator|(?<![a-z])(hip|xpu|mps|hpu)(?![a-z])",
                        G_REGEX_CASELESS, NULL};
    return skip->gpus_wanted || is_in_message(regex_of(&sign), skip);
}

bool signs_of_signal(const Tf__Attempt *failure)
{
    static Sign sign = {"SIG(HUP|INT|KILL|USR[12]|ALRM|TERM)|[Ss]ignal|Terminated|Killed|"
                        "Alarm clock|KeyboardInterrupt|"
                        "(?<![\\w.])(-(2|9|1[0245])|129|13[078]|14[023])(?![\\w]|\\.\\d)|"
                        "Connection (reset|closed)|Broken ?P|EOFError",
                        0, NULL};
    return is_in_message(regex_of(&sign), failure);
}

bool signs_of_no_memory(const Tf__Attempt *attempt)
{
    /* The words of the runtimes and their libraries, and those of PyTorch's largeTensorTest. */
    static Sign sign = {"out[ _]?of[ _]?memory|cudaErrorMemoryAllocation|_ALLOC(ATION)?_FAILED|"
                        "RESOURCE_EXHAUSTED|HSA_STATUS_ERROR_OUT_OF_RESOURCES|"
                        "(insufficient|not enough) (?!cpu|host)(\\S+ ){0,2}memory",
                        G_REGEX_CASELESS, NULL};
    if (attempt->outcome == TF__OUTCOME__SKIPPED)
        return is_in_message(regex_of(&sign), attempt);
    return outcome_fails(attempt->outcome, false) && is_anywhere(regex_of(&sign), attempt);
}
