#include "reports/causes/traits.h"

#include <string.h>

/* Two tests often agree by chance. */
enum { FEWEST_TESTS = 3 };

struct Variety {
    bool nodes, gpus;
};

/* Each is "" if the test has none. */
typedef struct {
    char *stem; /* The function's name up to the device, which ends with the operator's. */
    char *device, *dtype, *node, *gpus;
} Traits;

static void traits_clear(Traits *traits)
{
    g_free(traits->stem);
    g_free(traits->device);
    g_free(traits->dtype);
    g_free(traits->node);
    g_free(traits->gpus);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Traits, traits_clear)

static bool same_gpus(const RunTask *a, const RunTask *b)
{
    return !a->gpus[0] || !b->gpus[0] || g_str_equal(a->gpus[0], b->gpus[0]);
}

Variety *traits_variety(const Run *run)
{
    Variety *variety = g_new0(Variety, 1);
    const RunTask *with_gpu = NULL;
    for (guint i = 0; i < run->tasks->len; i++) {
        const RunTask *first = run->tasks->pdata[0], *task = run->tasks->pdata[i];
        with_gpu = with_gpu || !task->gpus[0] ? with_gpu : task;
        variety->nodes |= !g_str_equal(task->node, first->node);
        variety->gpus |= with_gpu && !same_gpus(task, with_gpu);
    }
    return variety;
}

/* PyTorch names a test FUNCTION_OPERATOR_DEVICE_DTYPE, and pytest puts a dtype in brackets. */
static Traits traits_of(const RunTest *test)
{
    static GRegex *generic, *typed;
    if (!generic) {
        generic = g_regex_new("(\\w*)_(cpu|cuda|xpu|mps|meta)(?![a-z])", G_REGEX_RAW, 0, NULL);
        typed = g_regex_new("(?<![a-z])((?:b?float|u?int|complex)\\d+|bool)(?![a-z\\d])",
                            G_REGEX_RAW, 0, NULL);
    }
    g_autoptr(GMatchInfo) device = NULL, dtype = NULL;
    bool has_device = g_regex_match(generic, test->name, 0, &device);
    bool has_dtype = g_regex_match(typed, test->name, 0, &dtype);
    const RunTask *task = test->decisive->task;
    return (Traits){
        .stem = has_device ? g_match_info_fetch(device, 1) : g_strdup(""),
        .device = has_device ? g_match_info_fetch(device, 2) : g_strdup(test->decisive->device),
        .dtype = has_dtype ? g_match_info_fetch(dtype, 1) : g_strdup(""),
        .node = g_strdup(task ? task->node : ""),
        .gpus = task ? g_strjoinv(",", (char **)task->gpus) : g_strdup(""),
    };
}

static void keep_if_same(char *shared, const char *other)
{
    if (!g_str_equal(shared, other))
        *shared = '\0';
}

/* Returns the end of `words` that `other` has too, from an underscore on. */
static const char *common_ending(const char *words, const char *other)
{
    while (words && !g_str_has_suffix(other, words))
        words = *words ? strchr(words + 1, '_') : NULL;
    return words ? words : "";
}

/* Tests of one process share its place by chance, and a failure elsewhere clears the place. */
static bool is_place_telling(const GPtrArray *tests, const char *node)
{
    g_autoptr(GHashTable) tasks = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < tests->len; i++) {
        const RunTest *test = tests->pdata[i];
        g_hash_table_add(tasks, (void *)test->decisive->task);
        for (const RunAttempt *attempt = test->last; attempt; attempt = attempt->previous)
            if (attempt->task && !g_str_equal(attempt->task->node, node))
                return false;
    }
    return g_hash_table_size(tasks) >= FEWEST_TESTS;
}

static void add(GString *text, const char *label, const char *value)
{
    if (*value)
        g_string_append_printf(text, "%s%s%s", text->len ? ", " : "all ", label, value);
}

char *traits_shared(const GPtrArray *tests, const Variety *variety)
{
    if (tests->len < FEWEST_TESTS)
        return NULL;
    g_auto(Traits) shared = traits_of(tests->pdata[0]);
    const char *ending = shared.stem;
    for (guint i = 1; i < tests->len; i++) {
        g_auto(Traits) other = traits_of(tests->pdata[i]);
        ending = common_ending(ending, other.stem);
        keep_if_same(shared.device, other.device);
        keep_if_same(shared.dtype, other.dtype);
        keep_if_same(shared.node, other.node);
        keep_if_same(shared.gpus, other.gpus);
    }
    g_autofree char *device = g_ascii_strup(shared.device, -1);
    GString *text = g_string_new(NULL);
    add(text, "", ending + (*ending == '_'));
    add(text, "", shared.dtype);
    add(text, "on ", device);
    if (*shared.node && is_place_telling(tests, shared.node)) {
        add(text, "on node ", variety->nodes ? shared.node : "");
        add(text, "on GPU ", variety->gpus ? shared.gpus : "");
    }
    return g_string_free(text, text->len == 0);
}
