#include "runner/cli/settings.h"

#include "proto/util/error.h"
#include "proto/util/limits.h"
#include "proto/util/text.h"
#include "reports/analysis/findings.h"
#include "reports/known/known.h"
#include "runner/config/config.h"
#include "runner/plan/plan.h"
#include "worker/adapters/python/pytorch.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_TIMEOUT_MS = 30 * 60 * 1000 };

char *settings_absolute(const char *path)
{
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return realpath(path, NULL);
    /* The last link stays: a virtual environment's python is one, and must be run by that name. */
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *real = realpath(folder, NULL);
    return real ? g_build_filename(real, name, NULL) : g_strdup(path);
}

bool settings_duration(const char *option, const char *text, uint64_t *ms, GError **error)
{
    if (!text || text_parse_duration(text, ms, error))
        return true;
    g_prefix_error(error, "%s: ", option);
    return false;
}

bool settings_number(const char *option, const char *text, uint32_t min, uint32_t max,
                     uint32_t *number, GError **error)
{
    guint64 value = *number;
    if (text && !g_ascii_string_to_unsigned(text, 10, min, max, &value, NULL))
        return fail(error, "%s: \"%s\" is not a number from %u to %u", option, text, min, max);
    *number = (uint32_t)value;
    return true;
}

static void set_list(char ***list, size_t *count, char *const *words)
{
    if (!words || !*words)
        return;
    while (*count > 0)
        g_free((*list)[--*count]);
    g_free(*list);
    *list = g_strdupv((char **)words);
    *count = g_strv_length(*list);
}

static void set_path(char **field, const char *path)
{
    g_autofree char *absolute = path ? settings_absolute(path) : NULL;
    if (absolute)
        message_set(field, absolute);
}

static bool set_paths(Tf__Settings *settings, char *const *paths, GError **error)
{
    set_list(&settings->paths, &settings->n_paths, paths);
    if (paths && *paths)
        settings->path_is_default = false;
    if (settings->n_paths == 0 && settings->n_modules == 0) {
        settings->path_is_default = true;
        MESSAGE_APPEND(settings, paths, g_strdup(pytorch_is_tree("test") ? "test" : "."));
    }
    for (size_t i = 0; i < settings->n_paths; i++) {
        if (!plan_path_is_optional(settings) && access(settings->paths[i], R_OK) != 0)
            return fail_errno(error, "cannot read the tests at %s", settings->paths[i]);
        set_path(&settings->paths[i], settings->paths[i]);
    }
    return true;
}

/* The first folder of PATH that has either is that of the module or environment in use. Where it
 * has both, "python" may still be Python 2. */
static char *find_default_python(void)
{
    const char *path = g_getenv("PATH");
    g_auto(GStrv) folders = g_strsplit(path ? path : "/usr/bin", ":", -1);
    char *found = NULL;
    for (char **folder = folders; *folder && !found; folder++) {
        g_autofree char *python3 = g_build_filename(**folder ? *folder : ".", "python3", NULL);
        g_autofree char *python = g_strndup(python3, strlen(python3) - 1);
        if (!(found = g_find_program_in_path(python3)))
            found = g_find_program_in_path(python);
    }
    return found;
}

static bool set_python(Tf__Settings *settings, const char *given, GError **error)
{
    const char *wanted = given ? given : *settings->python ? settings->python : NULL;
    g_autofree char *found = wanted ? g_find_program_in_path(wanted) : find_default_python();
    if (wanted && !found)
        return fail(error, "the interpreter \"%s\" %s; name another with --python", wanted,
                    g_file_test(wanted, G_FILE_TEST_EXISTS) ? "is not a program" : "was not found");
    set_path(&settings->python, found);
    return true;
}

static bool set_framework(Tf__Settings *settings, const char *name, GError **error)
{
    if (name && !g_strv_contains((const char *[]){"auto", "unittest", "pytest", NULL}, name))
        return fail(error, "--framework: \"%s\" is not unittest, pytest or auto", name);
    if (name)
        message_set(&settings->framework, strcmp(name, "auto") == 0 ? "" : name);
    return true;
}

static bool set_sample(Tf__Settings *settings, const char *size, GError **error)
{
    if (!size || g_ascii_strcasecmp(size, "all") != 0)
        return settings_number("--sample", size, 1, UINT32_MAX, &settings->sample, error);
    settings->sample = 0;
    return true;
}

static bool set_selection(Tf__Settings *settings, const Options *options, GError **error)
{
    g_autofree char **flags = g_new0(char *, options->run_test_flags->len + 1);
    for (guint i = 0; i < options->run_test_flags->len; i++)
        flags[i] = options->run_test_flags->pdata[i];
    set_list(&settings->run_test_flags, &settings->n_run_test_flags, flags);
    set_list(&settings->include, &settings->n_include, options->include);
    set_list(&settings->exclude, &settings->n_exclude, options->exclude);
    set_list(&settings->modules, &settings->n_modules, options->modules);
    set_list(&settings->framework_args, &settings->n_framework_args, options->after_dashes);
    return set_framework(settings, options->framework, error) &&
           set_sample(settings, options->sample, error) &&
           (!options->config || config_load(options->config, settings, error));
}

/* Entries are opaque, so a runtime would take any other way to write a list for a GPU that is not
 * there, and the tests would quietly run without one. */
static bool set_gpus(Tf__Settings *settings, const char *list, GError **error)
{
    if (!list)
        return true;
    if (g_ascii_strcasecmp(list, "all") == 0)
        list = "";
    else if (!*list || g_ascii_strcasecmp(list, "none") == 0)
        list = "none";
    else if (g_regex_match_simple("(^|,) *(,|\\d+(-|\\.\\.)\\d+ *(,|$))|[^, ] +[^, ]|[;:]", list,
                                  G_REGEX_RAW, 0))
        return fail(error,
                    "--gpus: \"%s\" is not a list of GPUs; try \"0,1,2\", \"all\" or \"none\"",
                    list);
    message_set(&settings->gpus, list);
    return true;
}

static bool set_machine(Tf__Settings *settings, const Options *options, GError **error)
{
    settings->all_devices |= options->all_devices;
    settings->no_preload |= options->no_preload;
    return set_gpus(settings, options->gpus, error) &&
           set_python(settings, options->python, error) &&
           settings_number("--jobs", options->jobs, 1, LIMIT_SLOTS, &settings->jobs, error) &&
           settings_number("--jobs-per-gpu", options->jobs_per_gpu, 1, LIMIT_SLOTS,
                           &settings->jobs_per_gpu, error);
}

static bool set_limits(Tf__Settings *settings, const Options *options, GError **error)
{
    if (options->retries)
        settings->retries_choice_case = TF__SETTINGS__RETRIES_CHOICE_RETRIES;
    settings->no_trials |= options->no_trials;
    set_path(&settings->timings, options->timings);
    return settings_duration("--timeout", options->timeout, &settings->timeout_ms, error) &&
           settings_duration("--load-timeout", options->load_timeout, &settings->load_timeout_ms,
                             error) &&
           settings_duration("--suite-timeout", options->suite_timeout, &settings->suite_timeout_ms,
                             error) &&
           settings_number("--retries", options->retries, 0, LIMIT_RETRIES, &settings->retries,
                           error);
}

static bool set_fail_on(Tf__Settings *settings, char **words, GError **error)
{
    if (!words)
        return true;
    g_autofree char *joined = g_strjoinv(",", words);
    g_autofree char *lower = g_strdelimit(g_ascii_strdown(joined, -1), "-", '_');
    g_auto(GStrv) kinds = g_regex_split_simple("[,\\s]+(?=.)", g_strstrip(lower), G_REGEX_RAW, 0);
    for (char **kind = kinds; *kind || kind == kinds; kind++) {
        if (!findings_check_kind(*kind ? *kind : "", error)) {
            g_prefix_error(error, "--fail-on: ");
            return false;
        }
    }
    set_list(&settings->fail_on, &settings->n_fail_on, kinds);
    return true;
}

static bool set_verdict(Tf__Settings *settings, const Options *options, GError **error)
{
    set_path(&settings->baseline, options->baseline);
    if (options->baseline)
        message_set(&settings->baseline_id, "");
    while (options->known_failures && settings->n_known_failures > 0)
        message_free(settings->known_failures[--settings->n_known_failures]);
    return set_fail_on(settings, options->fail_on, error) &&
           settings_number("--max-failed", options->max_failed, 0, UINT32_MAX,
                           &settings->max_failed, error) &&
           (!options->known_failures || known_load(options->known_failures, settings, error));
}

static void set_defaults(Tf__Settings *settings)
{
    if (!settings->timeout_ms)
        settings->timeout_ms = DEFAULT_TIMEOUT_MS;
    /* Fixed, so that the order of tests is also the same from one night to the next. */
    if (!settings->hash_seed)
        settings->hash_seed = 1;
    if (!g_file_test(settings->cwd, G_FILE_TEST_IS_DIR))
        set_path(&settings->cwd, ".");
}

Tf__Settings *settings_make(const Tf__Settings *earlier, const Options *options, char *const *paths,
                            GError **error)
{
    g_autoptr(Tf__Settings) settings =
        earlier ? message_copy(earlier) : message_new(&tf__settings__descriptor);
    set_defaults(settings);
    bool good = set_limits(settings, options, error) && set_machine(settings, options, error) &&
                set_selection(settings, options, error) && set_paths(settings, paths, error) &&
                set_verdict(settings, options, error);
    return good ? g_steal_pointer(&settings) : NULL;
}

static bool same_list(char *const *a, size_t n_a, char *const *b, size_t n_b)
{
    for (size_t i = 0; n_a == n_b && i < n_a; i++)
        if (strcmp(a[i], b[i]) != 0)
            return false;
    return n_a == n_b;
}

const char *settings_selection_difference(const Tf__Settings *a, const Tf__Settings *b)
{
#define DIFFER(list) !same_list(a->list, a->n_##list, b->list, b->n_##list)
    if (DIFFER(paths) || DIFFER(modules))
        return "PATH or --module";
    if (DIFFER(include) || DIFFER(exclude) || DIFFER(run_test_flags))
        return "selection of suites";
    if (a->sample != b->sample)
        return "--sample";
    if (a->all_devices != b->all_devices)
        return "choice of --all-devices";
    if (DIFFER(framework_args) || strcmp(a->framework, b->framework) != 0)
        return "framework, or options for it";
    return strcmp(a->config_text, b->config_text) != 0 ? "configuration" : NULL;
#undef DIFFER
}

static GBytes *pack_known_failures(const Tf__Settings *settings)
{
    GByteArray *packed = g_byte_array_new();
    for (size_t i = 0; i < settings->n_known_failures; i++)
        message_append_packed(packed, settings->known_failures[i]);
    return g_byte_array_free_to_bytes(packed);
}

const char *settings_verdict_difference(const Tf__Settings *a, const Tf__Settings *b)
{
    g_autoptr(GBytes) known_a = pack_known_failures(a);
    g_autoptr(GBytes) known_b = pack_known_failures(b);
    if (!g_bytes_equal(known_a, known_b))
        return "--known-failures";
    if (a->max_failed != b->max_failed)
        return "--max-failed";
    if (!same_list(a->fail_on, a->n_fail_on, b->fail_on, b->n_fail_on))
        return "--fail-on";
    return strcmp(a->baseline, b->baseline) != 0 ? "--baseline" : NULL;
}
