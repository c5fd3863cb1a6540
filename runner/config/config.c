#include "runner/config/config.h"

#include "proto/util/error.h"
#include "proto/util/file.h"
#include "proto/util/limits.h"
#include "proto/util/text.h"
#include "runner/config/file.h"

#include <stdio.h>
#include <string.h>

/* A suite of the plan, and where it came from. */
typedef struct {
    Tf__Suite *suite;
    char *origin;        /* Its name before the configuration gave it a variant. */
    const char *variant; /* That variant, or NULL. */
} RuledSuite;

typedef struct {
    Tf__Plan *plan;
    const char *path, *folder;
    GPtrArray *sections;
    GArray *suites;
    GHashTable *by_name; /* Of RuledSuite. */
} Rules;

static GPtrArray *parse(const char *path, const char *text, GError **error)
{
    g_autoptr(GPtrArray) sections = config_file_parse(text, error);
    for (guint i = 0; sections && i < sections->len; i++) {
        const ConfigSection *section = sections->pdata[i];
        if (section->kind == SECTION_COMMAND && !section_find(section, "command", NULL)) {
            fail(error, "%u: %s: \"command = ...\" is missing", section->line, section->title);
            g_clear_pointer(&sections, g_ptr_array_unref);
        }
    }
    if (!sections)
        g_prefix_error(error, "%s:", path);
    return g_steal_pointer(&sections);
}

static char *read_text(const char *path, GError **error)
{
    size_t length;
    g_autofree char *bytes = file_read(path, LIMIT_CONFIG_BYTES, &length, error);
    char *text = bytes ? config_file_decode(bytes, length, error) : NULL;
    if (!text)
        g_prefix_error(error, "%s: ", bytes ? path : "configuration");
    return text;
}

/* Values were checked when they were parsed, so setting them cannot fail. */
static void apply_section(const ConfigSection *section, const Target *target)
{
    for (guint i = 0; i < section->entries->len; i++) {
        const ConfigEntry *entry = &g_array_index(section->entries, ConfigEntry, i);
        if (strcmp(entry->key->name, "variant") != 0)
            entry->key->set(entry, target, NULL);
    }
}

bool config_load(const char *path, Tf__Settings *settings, GError **error)
{
    g_autofree char *text = read_text(path, error);
    g_autoptr(GPtrArray) sections = text ? parse(path, text, error) : NULL;
    if (!sections)
        return false;
    for (guint i = 0; i < sections->len; i++) {
        const ConfigSection *section = sections->pdata[i];
        if (section->kind == SECTION_RUN)
            apply_section(section, &(Target){.settings = settings});
    }
    g_autofree char *cwd = g_get_current_dir();
    g_autofree char *joined = g_build_filename(cwd, path, NULL);
    message_set(&settings->config_path, g_path_is_absolute(path) ? path : joined);
    message_set(&settings->config_text, text);
    return true;
}

static void add_commands(const Rules *rules)
{
    for (guint i = 0; i < rules->sections->len; i++) {
        const ConfigSection *section = rules->sections->pdata[i];
        if (section->kind != SECTION_COMMAND)
            continue;
        Tf__Suite *suite = suite_new(section->name, "command");
        message_set(&suite->cwd, rules->folder);
        suite->one_test = !section_find(section, "junit", NULL);
        MESSAGE_APPEND(rules->plan, suites, suite);
    }
}

static bool ruled_matches(const RuledSuite *ruled, const char *glob)
{
    return text_matches(glob, ruled->suite->name) || text_matches(glob, ruled->origin) ||
           text_matches(glob, suite_own_name(ruled->suite));
}

static bool section_covers(const ConfigSection *section, const RuledSuite *ruled)
{
    if (section->kind == SECTION_COMMAND)
        return strcmp(section->name, ruled->origin) == 0;
    return section->kind == SECTION_SUITE && ruled_matches(ruled, section->name);
}

/* Takes the suite over, and adds it or else its variants. */
static void add_members(const Rules *rules, Tf__Suite *suite)
{
    const RuledSuite plain = {suite, suite->name, NULL};
    g_autoptr(GHashTable) labels = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < rules->sections->len; i++) {
        const ConfigSection *section = rules->sections->pdata[i];
        for (guint j = 0; j < section->entries->len; j++) {
            const ConfigEntry *entry = &g_array_index(section->entries, ConfigEntry, j);
            if (strcmp(entry->key->name, "variant") == 0 && section_covers(section, &plain) &&
                g_hash_table_add(labels, entry->label)) {
                RuledSuite ruled = {suite_variant(suite, entry->label), g_strdup(suite->name),
                                    entry->label};
                g_array_append_val(rules->suites, ruled);
            }
        }
    }
    if (g_hash_table_size(labels) > 0)
        message_free(suite);
    else
        g_array_append_vals(rules->suites, &(RuledSuite){suite, g_strdup(suite->name), NULL}, 1);
}

static bool expand_variants(const Rules *rules, GError **error)
{
    Tf__Plan *plan = rules->plan;
    for (size_t i = 0; i < plan->n_suites; i++)
        add_members(rules, plan->suites[i]);
    plan->n_suites = 0;
    const char *twice = NULL;
    for (guint i = 0; i < rules->suites->len; i++) {
        RuledSuite *ruled = &g_array_index(rules->suites, RuledSuite, i);
        MESSAGE_APPEND(plan, suites, ruled->suite);
        if (!g_hash_table_insert(rules->by_name, ruled->suite->name, ruled))
            twice = ruled->suite->name;
    }
    return !twice || fail(error, "%s: two suites have the name \"%s\"; rename a command or variant",
                          rules->path, twice);
}

static bool matches_exclusion(const Tf__Plan *plan, const char *glob)
{
    for (size_t i = 0; i < plan->n_excluded; i++)
        if (text_matches(glob, plan->excluded[i]->suite))
            return true;
    return false;
}

/* NULL if the glob matches something; else the words that say so, with a guess at what was meant.
 */
static char *describe_miss(const Rules *rules, const char *glob)
{
    const char *meant = NULL;
    for (guint i = 0; i < rules->suites->len; i++) {
        const RuledSuite *ruled = &g_array_index(rules->suites, RuledSuite, i);
        if (ruled_matches(ruled, glob))
            return NULL;
        g_autofree char *file = g_strconcat(ruled->origin, ".py", NULL);
        if (!meant && (text_is_close(glob, ruled->origin) || text_matches(glob, file)))
            meant = ruled->origin;
    }
    if (matches_exclusion(rules->plan, glob))
        return NULL;
    return meant ? g_strdup_printf("\"%s\" matches no suite; did you mean \"%s\"?", glob, meant)
                 : g_strdup_printf("\"%s\" matches no suite", glob);
}

static void warn_of_miss(const Rules *rules, const ConfigSection *section, const char *glob)
{
    g_autofree char *miss = describe_miss(rules, glob);
    if (miss)
        MESSAGE_APPEND(
            rules->plan, warnings,
            g_strdup_printf("%s:%u: %s: %s", rules->path, section->line, section->title, miss));
}

/* A rule for a suite that is not there does no harm, but a requirement cannot be met. */
static bool check_names(const Rules *rules, const ConfigSection *section, GError **error)
{
    if (section->kind == SECTION_RUN)
        return true;
    g_autoptr(Tf__Suite) said = suite_new("", "");
    apply_section(section, &(Target){.suite = said, .folder = rules->folder});
    warn_of_miss(rules, section, section->name);
    for (size_t i = 0; i < said->n_after; i++)
        warn_of_miss(rules, section, said->after[i]);
    g_autofree char *unused = describe_miss(rules, section->name);
    for (size_t i = 0; i < said->n_prerequisites && !unused; i++) {
        g_autofree char *miss = describe_miss(rules, said->prerequisites[i]);
        if (miss)
            return fail(error, "%s:%u: %s: requires: %s", rules->path,
                        section_find(section, "requires", NULL)->line, section->title, miss);
    }
    return true;
}

static void apply_rules(const Rules *rules, const RuledSuite *ruled)
{
    const Target target = {.suite = ruled->suite, .folder = rules->folder};
    for (guint i = 0; i < rules->sections->len; i++) {
        const ConfigSection *section = rules->sections->pdata[i];
        if (!section_covers(section, ruled))
            continue;
        apply_section(section, &target);
        const ConfigEntry *own = section_find(section, "variant", ruled->variant);
        if (own)
            own->key->set(own, &target, NULL);
    }
}

/* Adds the suites that `glob` means for `ruled`: of one with variants, the variant that `ruled`
 * is, or all if it has none such. */
static void resolve(const Rules *rules, const RuledSuite *ruled, const char *glob, GPtrArray *names)
{
    if (g_hash_table_contains(rules->by_name, glob)) {
        if (strcmp(glob, ruled->suite->name) != 0)
            g_ptr_array_add(names, g_strdup(glob));
        return;
    }
    bool found = false;
    for (guint i = 0; i < rules->suites->len; i++) {
        const RuledSuite *other = &g_array_index(rules->suites, RuledSuite, i);
        if (!ruled_matches(other, glob))
            continue;
        found = true;
        g_autofree char *twin =
            g_strconcat(ruled->suite->variant, "/", suite_own_name(other->suite), NULL);
        const RuledSuite *preferred = g_hash_table_lookup(rules->by_name, twin);
        if (other != ruled && (!preferred || preferred == other || !ruled_matches(preferred, glob)))
            g_ptr_array_add(names, g_strdup(other->suite->name));
    }
    if (!found)
        g_ptr_array_add(names, g_strdup(glob));
}

static void resolve_list(const Rules *rules, const RuledSuite *ruled, char ***list, size_t *count)
{
    GPtrArray *names = g_ptr_array_new();
    for (size_t i = 0; i < *count; i++) {
        resolve(rules, ruled, (*list)[i], names);
        g_free((*list)[i]);
    }
    g_free(*list);
    *count = names->len;
    *list = (char **)g_ptr_array_free(names, false);
}

/* A command that writes a JUnit file runs whole, as its load; and two must not write one file. */
static void settle_command(Tf__Suite *suite)
{
    for (size_t i = 0; i < suite->n_properties; i++) {
        Tf__Fact *junit = suite->properties[i];
        if (strcmp(junit->key, "junit") != 0)
            continue;
        g_autofree char *path = g_build_filename(g_path_is_absolute(junit->value) ? "" : suite->cwd,
                                                 junit->value, NULL);
        message_set(&junit->value, path);
        MESSAGE_APPEND(suite->needs, run_locks, g_strdup(path));
        suite->no_split = suite->runs_on_load = true;
        suite->process_per_test = false;
    }
}

static void ruled_clear(void *ruled)
{
    g_free(((RuledSuite *)ruled)->origin);
}

bool config_apply(Tf__Plan *plan, GError **error)
{
    const Tf__Settings *settings = plan->settings;
    if (!*settings->config_text)
        return true;
    g_autoptr(GPtrArray) sections = parse(settings->config_path, settings->config_text, error);
    if (!sections)
        return false;
    g_autofree char *folder = g_path_get_dirname(settings->config_path);
    bool piped = g_regex_match_simple("^/(dev|dev/fd|proc/[^/]+/fd)$", folder, 0, 0);
    g_autoptr(GArray) suites = g_array_new(false, false, sizeof(RuledSuite));
    g_array_set_clear_func(suites, ruled_clear);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    const Rules rules = {
        plan, settings->config_path, piped ? settings->cwd : folder, sections, suites, by_name};

    add_commands(&rules);
    if (!expand_variants(&rules, error))
        return false;
    for (guint i = 0; i < sections->len; i++)
        if (!check_names(&rules, sections->pdata[i], error))
            return false;
    for (guint i = 0; i < suites->len; i++) {
        const RuledSuite *ruled = &g_array_index(suites, RuledSuite, i);
        Tf__Suite *suite = ruled->suite;
        apply_rules(&rules, ruled);
        settle_command(suite);
        resolve_list(&rules, ruled, &suite->after, &suite->n_after);
        resolve_list(&rules, ruled, &suite->prerequisites, &suite->n_prerequisites);
        resolve_list(&rules, ruled, &suite->brings, &suite->n_brings);
    }
    return true;
}
