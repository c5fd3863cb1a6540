#include "runner/cli/options.h"

#include "proto/util/error.h"
#include "reports/analysis/findings.h"
#include "worker/adapters/python/pytorch.h"

#include <string.h>

/* Easyconfigs pass run_test.py's flags. These ask for what testfan does anyway, */
static const char *const ignored_flags[] = {"--continue-through-error",
                                            "--keep-going",
                                            "--verbose",
                                            "-v",
                                            "-vv",
                                            "--pipe-logs",
                                            "--showlocals",
                                            "--no-showlocals",
                                            "--pytest",
                                            "-pt",
                                            "--enable-timeout",
                                            "--no-translation-validation",
                                            NULL};

/* and the tree's own run_test.py is given these, and any others that only it can know. */
static const char *const run_test_flags[] = {"--exclude-jit-executor",
                                             "--exclude-distributed-tests",
                                             "--exclude-inductor-tests",
                                             "--exclude-aot-dispatch-tests",
                                             "--exclude-quantization-tests",
                                             "--exclude-torch-export-tests",
                                             "--dynamo",
                                             "--inductor",
                                             "--cpp",
                                             "--shard",
                                             "--jit",
                                             "--distributed-tests",
                                             "--functorch",
                                             "--core",
                                             "-core",
                                             "--onnx",
                                             "--mps",
                                             "--xpu",
                                             "--ignore-win-blocklist",
                                             NULL};

/* Values are taken as bytes: GLib would refuse a UTF-8 test name in the C locale. */
#define VALUE(name, letter, field, placeholder, help)                                              \
    {                                                                                              \
        name, letter, 0, G_OPTION_ARG_FILENAME, &options->field, help, placeholder                 \
    }
#define LIST(name, letter, field, placeholder, help)                                               \
    {                                                                                              \
        name, letter, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->field, help, placeholder           \
    }

static GArray *entries_of(Options *options, OptionGroups groups, const GOptionEntry *own)
{
    const struct {
        OptionGroups group;
        GOptionEntry entry;
    } table[] = {
        /* clang-format off */
        {OPTIONS_VERDICT, VALUE("output", 'o', output, "RUN", "The run folder (testfan-DATE-TIME)")},
        {OPTIONS_SELECTION, LIST("include", 'i', include, "SUITE...", "Only these suites: names or globs")},
        {OPTIONS_SELECTION, LIST("exclude", 'x', exclude, "SUITE...", "Not these suites; prefixes on a PyTorch tree")},
        {OPTIONS_SELECTION, LIST("module", 'm', modules, "NAME", "The tests of an installed Python module or package")},
        {OPTIONS_SELECTION, VALUE("sample", 0, sample, "N", "At most N tests of each suite, the same in every run (all)")},
        {OPTIONS_SELECTION, VALUE("config", 0, config, "FILE", "Rules for suites, and plain commands")},
        {OPTIONS_SELECTION, VALUE("framework", 0, framework, "NAME", "unittest, pytest or auto (auto)")},
        /* These two are here for the help. launching.h has taken them out by now. */
        {OPTIONS_LAUNCH, {"launch", 0, 0, G_OPTION_ARG_NONE, &options->launch, "In a job: start a rank on each node, and again if one dies", NULL}},
        {OPTIONS_LAUNCH, VALUE("launch-args", 0, launch_args, "WORDS", "The same, with more options for srun or mpiexec")},
        {OPTIONS_MACHINE, VALUE("python", 0, python, "EXE", "The interpreter under test (python3 on PATH)")},
        {OPTIONS_MACHINE, VALUE("jobs", 'j', jobs, "N", "Slots on each rank (by its GPUs, else its CPUs)")},
        {OPTIONS_MACHINE, VALUE("jobs-per-gpu", 0, jobs_per_gpu, "N", "Slots on each GPU (by memory)")},
        {OPTIONS_MACHINE, VALUE("gpus", 0, gpus, "LIST", "The GPUs to use on each node, none or all (all)")},
        {OPTIONS_MACHINE, {"all-devices", 0, 0, G_OPTION_ARG_NONE, &options->all_devices, "Have PyTorch test the CPU and the GPU, even under SANDCASTLE", NULL}},
        {OPTIONS_MACHINE, {"no-preload", 0, 0, G_OPTION_ARG_NONE, &options->no_preload, "Start each Python suite afresh, instead of forking it", NULL}},
        {OPTIONS_MACHINE, VALUE("heartbeat-timeout", 0, heartbeat_timeout, "DURATION", "A rank that is silent this long is lost (30s)")},
        {OPTIONS_LIMITS, VALUE("timeout", 0, timeout, "DURATION", "Limit for one test (30m)")},
        {OPTIONS_LIMITS, VALUE("load-timeout", 0, load_timeout, "DURATION", "Limit for loading a suite (10 timeouts, from 1m to 30m)")},
        {OPTIONS_LIMITS, VALUE("suite-timeout", 0, suite_timeout, "DURATION", "Limit for a whole suite, over all its slots (none)")},
        {OPTIONS_LIMITS, VALUE("time-limit", 0, time_limit, "DURATION", "Stop, resumably, after this long")},
        {OPTIONS_LIMITS, VALUE("retries", 0, retries, "N", "Further attempts at a failing test (2 for PyTorch, else 0)")},
        {OPTIONS_LIMITS, {"no-trials", 0, 0, G_OPTION_ARG_NONE, &options->no_trials, "Do not try failures again without shortcuts", NULL}},
        {OPTIONS_LIMITS, VALUE("timings", 0, timings, "RUN", "Schedule with this run's durations and lessons")},
        {OPTIONS_VERDICT, VALUE("max-failed", 0, max_failed, "N", "Tolerate this many failing tests (0)")},
        {OPTIONS_VERDICT, VALUE("known-failures", 0, known_failures, "FILE", "Failures that do not count")},
        {OPTIONS_VERDICT, LIST("fail-on", 0, fail_on, "KIND...", "Fail on these kinds of warning, or on all")},
        {OPTIONS_VERDICT, VALUE("baseline", 0, baseline, "RUN", "Fail only on regressions from this run")},
        /* clang-format on */
    };
    GArray *entries = g_array_new(true, true, sizeof(GOptionEntry));
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
        if (groups & table[i].group)
            g_array_append_val(entries, table[i].entry);
    for (; own && own->long_name; own++)
        g_array_append_val(entries, *own);
    return entries;
}

/* The long form of -i or -x, if the word is one of them; `value` is what is joined to it. */
static const char *suite_option(const char *word, const char **value)
{
    static const char *const forms[][2] = {{"-i", "--include"}, {"-x", "--exclude"}};
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        size_t length = strlen(forms[i][1]);
        if (g_str_has_prefix(word, forms[i][0])) {
            *value = word + 2;
            return forms[i][1];
        }
        if (strncmp(word, forms[i][1], length) == 0 && (!word[length] || word[length] == '=')) {
            *value = word + length + (word[length] == '=');
            return forms[i][1];
        }
    }
    return NULL;
}

static bool is_operand(const char *word)
{
    return word && word[0] != '-';
}

/* The kinds after --fail-on go on up to the next option, PATH or RUN. */
static bool is_further_kind(const char *word)
{
    return is_operand(word) &&
           (findings_check_kind(word, NULL) || !g_file_test(word, G_FILE_TEST_EXISTS));
}

static bool names_pytorch_tree(char **argv)
{
    for (; *argv && strcmp(*argv, "--") != 0; argv++)
        if (pytorch_is_tree(*argv))
            return true;
    return pytorch_is_tree("test");
}

static bool is_for_run_test(const GOptionEntry *entries, char **argv, const char *word)
{
    return g_strv_contains(run_test_flags, word) ||
           (command_is_foreign_option(entries, word) && names_pytorch_tree(argv));
}

/* Takes out what GLib cannot parse, and gives each word after -i, -x and --fail-on an option of its
 * own. */
static bool rewrite_selection(Options *options, const GOptionEntry *entries, char **words,
                              GPtrArray *out, GError **error)
{
    for (char **argv = words; *argv; argv++) {
        const char *value, *option = suite_option(*argv, &value);
        if (strcmp(*argv, "--") == 0) {
            options->after_dashes = g_strdupv(argv + 1);
            break;
        }
        if (option && !*value && !is_operand(argv[1]))
            return fail(error, "%s needs the names of suites after it", *argv);
        if (option && *value)
            g_ptr_array_add(out, g_strconcat(option, "=", value, NULL));
        while (option && is_operand(argv[1]))
            g_ptr_array_add(out, g_strconcat(option, "=", *++argv, NULL));
        if (option || g_strv_contains(ignored_flags, *argv))
            continue;
        g_ptr_array_add(is_for_run_test(entries, words, *argv) ? options->run_test_flags : out,
                        g_strdup(*argv));
        if (strcmp(*argv, "--shard") == 0) {
            if (!is_operand(argv[1]) || !is_operand(argv[2]))
                return fail(error, "--shard needs two numbers after it: which shard, of how many");
            g_ptr_array_add(options->run_test_flags, g_strdup(*++argv));
            g_ptr_array_add(options->run_test_flags, g_strdup(*++argv));
        }
        if (strcmp(*argv, "--fail-on") != 0 || !is_operand(argv[1]))
            continue;
        g_ptr_array_add(out, g_strdup(*++argv));
        while (is_further_kind(argv[1]))
            g_ptr_array_add(out, g_strconcat("--fail-on=", *++argv, NULL));
    }
    return true;
}

/* GLib knows "-j 4" but not "-j4". */
static void split_short_options(GPtrArray *words)
{
    for (guint i = 1; i < words->len; i++) {
        char *word = words->pdata[i];
        if (word[0] == '-' && word[1] && strchr("jom", word[1]) && word[2]) {
            g_ptr_array_insert(words, (gint)++i, g_strdup(word + 2));
            word[2] = '\0';
        }
    }
}

/* An empty value is a variable that was not set. Only to --gpus does it mean something: none. */
static bool check_not_empty(const Options *options, const GOptionEntry *entry, GError **error)
{
    for (; entry->long_name; entry++) {
        char *const *value = entry->arg == G_OPTION_ARG_FILENAME ? entry->arg_data : NULL;
        if (value && value != &options->gpus && *value && !**value)
            return fail(error, "--%s was given an empty value", entry->long_name);
    }
    return true;
}

bool options_parse(Options *options, const Command *command, OptionGroups groups,
                   const GOptionEntry *own, char **argv, guint min, guint max, GError **error)
{
    g_autoptr(GArray) entries = entries_of(options, groups, own);
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    options->run_test_flags = g_ptr_array_new_with_free_func(g_free);
    if (groups & OPTIONS_SELECTION) {
        if (!rewrite_selection(options, (GOptionEntry *)entries->data, argv, words, error))
            return false;
    } else {
        for (; *argv; argv++)
            g_ptr_array_add(words, g_strdup(*argv));
    }
    split_short_options(words);
    g_ptr_array_add(words, NULL);
    options->words = command_parse(command, (GOptionEntry *)entries->data, (char **)words->pdata,
                                   min, max, error);
    return options->words && check_not_empty(options, (GOptionEntry *)entries->data, error);
}

void options_clear(Options *options)
{
    g_autoptr(GArray) entries = entries_of(options, OPTIONS_ALL, NULL);
    for (const GOptionEntry *entry = (GOptionEntry *)entries->data; entry->long_name; entry++) {
        if (entry->arg == G_OPTION_ARG_FILENAME)
            g_free(*(char **)entry->arg_data);
        if (entry->arg == G_OPTION_ARG_FILENAME_ARRAY)
            g_strfreev(*(char ***)entry->arg_data);
    }
    g_strfreev(options->words);
    g_strfreev(options->after_dashes);
    g_clear_pointer(&options->run_test_flags, g_ptr_array_unref);
}
