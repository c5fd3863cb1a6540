#include "reports/causes/traits.h"

#include <string.h>

/* Two tests often agree by chance. */
enum { FEWEST_TESTS = 3 };
enum { OPERATORS_NAMED = 4, SHORTEST_OPERATOR = 3 };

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

/* Counts the stem's last word that may be an operator's name: "polygamma" of "polygamma_n_4". */
static void count_operator(GHashTable *counts, const char *stem)
{
    g_auto(GStrv) words = g_strsplit(stem, "_", -1);
    for (guint i = g_strv_length(words); i-- > 1;) {
        if (strlen(words[i]) >= SHORTEST_OPERATOR && g_ascii_isalpha(*words[i])) {
            guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, words[i]));
            g_hash_table_replace(counts, g_strdup(words[i]), GUINT_TO_POINTER(count + 1));
            return;
        }
    }
}

static int commonest_first(const void *a, const void *b, void *counts)
{
    guint x = GPOINTER_TO_UINT(g_hash_table_lookup(counts, a));
    guint y = GPOINTER_TO_UINT(g_hash_table_lookup(counts, b));
    return x == y ? strcmp(a, b) : x < y ? 1 : -1;
}

/* One message, such as "not close", may come from several faults. A few operators then have most of
 * its tests. */
static void add_operators(GString *text, GHashTable *counts, guint tests)
{
    g_autoptr(GList) names =
        g_list_sort_with_data(g_hash_table_get_keys(counts), commonest_first, counts);
    g_autoptr(GString) list = g_string_new(NULL);
    guint named = 0, covered = 0;
    for (const GList *name = names; name && named++ < OPERATORS_NAMED; name = name->next) {
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, name->data));
        if (count < FEWEST_TESTS)
            break;
        g_string_append_printf(list, "%s%s (%u)", covered ? ", " : "", (char *)name->data, count);
        covered += count;
    }
    if (3 * covered >= 2 * tests)
        g_string_append_printf(text, "%smostly %s", text->len ? "; " : "", list->str);
}

char *traits_shared(const GPtrArray *tests, const Variety *variety)
{
    if (tests->len < FEWEST_TESTS)
        return NULL;
    g_auto(Traits) shared = traits_of(tests->pdata[0]);
    const char *ending = shared.stem;
    g_autoptr(GHashTable) operators = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < tests->len; i++) {
        g_auto(Traits) other = traits_of(tests->pdata[i]);
        count_operator(operators, other.stem);
        ending = common_ending(ending, other.stem);
        keep_if_same(shared.device, other.device);
        keep_if_same(shared.dtype, other.dtype);
        keep_if_same(shared.node, other.node);
        keep_if_same(shared.gpus, other.gpus);
    }
    g_autofree char *device = g_ascii_strup(shared.device, -1);
    GString *text = g_string_new(NULL);
    /* A variant's number is no operator. */
    ending = ending[strspn(ending, "_0123456789")] ? ending : "";
    add(text, "", ending + (*ending == '_'));
    add(text, "", shared.dtype);
    add(text, "on ", device);
    if (*shared.node && is_place_telling(tests, shared.node)) {
        add(text, "on node ", variety->nodes ? shared.node : "");
        add(text, "on GPU ", variety->gpus ? shared.gpus : "");
    }
    if (!*ending)
        add_operators(text, operators, tests->len);
    return g_string_free(text, text->len == 0);
}
