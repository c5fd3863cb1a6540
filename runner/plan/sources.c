#include "runner/plan/sources.h"

#include "proto/util/error.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* A link may lead to a data set, or to the top of a file system. The search looks at this many
 * entries behind each, which is more than PyTorch's whole test folder has. */
enum { ENTRIES_BEHIND_LINK = 20000 };

typedef struct {
    const Tf__Plan *plan;
    GHashTable *paths;    /* The files that were found. */
    GHashTable *folders;  /* The folders that were entered. */
    GPtrArray *cut_links; /* The links behind which the search gave up. */
    bool has_programs;    /* Some test is a compiled program, so shared libraries count too. */
} Search;

static void search_clear(Search *search)
{
    g_hash_table_unref(search->paths);
    g_hash_table_unref(search->folders);
    g_ptr_array_unref(search->cut_links);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Search, search_clear)

/* A folder on the way down from where a search began. */
typedef struct Descent {
    const struct Descent *parent;
    const char *path;
    struct stat status;
    int *entries_left; /* Shared by all that lies behind one link; NULL before the first link. */
    bool only_packages;
} Descent;

/* Returns -1 unless it is a regular file, because opening a device may have effects. */
static int open_file(const char *path)
{
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

/* Returns false if it is not a file that can be read. */
static bool measure(const char *path, Tf__SourceFile *file)
{
    int fd = open_file(path);
    if (fd < 0)
        return false;
    ssize_t got;
    uint8_t block[64 << 10];
    for (; (got = read(fd, block, sizeof block)) > 0; file->bytes += (uint64_t)got)
        file->crc = (uint32_t)crc32(file->crc, block, (uInt)got);
    close(fd);
    return got == 0;
}

static bool begins_with(const char *path, const char *magic)
{
    int fd = open_file(path);
    if (fd < 0)
        return false;
    char head[SELFMAG + 1] = "";
    ssize_t got = read(fd, head, SELFMAG);
    close(fd);
    return got > 0 && g_str_has_prefix(head, magic);
}

/* pytest reads these without being told, also above the tests. */
static const char *const settings_files[] = {
    "conftest.py",    "pytest.ini", ".pytest.ini", "pytest.toml",
    "pyproject.toml", "tox.ini",    "setup.cfg",   NULL};

static bool is_source(const char *name)
{
    static const char *const suffixes[] = {".py", ".ini", ".toml", ".cfg", ".cmake", ".sh"};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
        if (g_str_has_suffix(name, suffixes[i]))
            return true;
    return false;
}

static bool has(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

/* Whether a folder is some tool's, or an environment, which the probe of the build describes. */
static bool is_foreign(const char *path, const char *name)
{
    static const char *const names[] = {".git",       ".hg",          ".svn", "__pycache__",
                                        "CMakeFiles", "node_modules", NULL};
    return g_strv_contains(names, name) || has(path, "pyvenv.cfg") || has(path, "conda-meta") ||
           has(path, "CACHEDIR.TAG");
}

static bool is_scratch(const Tf__Plan *plan, const char *name)
{
    for (size_t i = 0; plan->conventions && i < plan->conventions->n_scratch_folders; i++)
        if (strcmp(plan->conventions->scratch_folders[i], name) == 0)
            return true;
    return false;
}

/* Whether the plan is of a release that did not look into this folder. */
static bool was_left_out(const Tf__Plan *plan, const char *name, bool is_link)
{
    return !plan->wide_sources &&
           (is_link || *name == '.' || strcmp(name, "build") == 0 || strcmp(name, "install") == 0);
}

static bool is_loop(const Descent *folder)
{
    for (const Descent *above = folder->parent; above; above = above->parent)
        if (above->status.st_dev == folder->status.st_dev &&
            above->status.st_ino == folder->status.st_ino)
            return true;
    return false;
}

static void add_below(Search *search, const Descent *folder);

static void add_entry(Search *search, const Descent *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder->path, name, NULL);
    Descent entry = *folder;
    entry.parent = folder;
    entry.path = path;
    if (stat(path, &entry.status) != 0)
        return;
    if (!S_ISDIR(entry.status.st_mode)) {
        if (is_source(name) || (search->has_programs && g_str_has_suffix(name, ".so")))
            g_hash_table_add(search->paths, g_steal_pointer(&path));
        return;
    }

    bool is_link = g_file_test(path, G_FILE_TEST_IS_SYMLINK);
    if (is_loop(&entry) || is_foreign(path, name) || is_scratch(search->plan, name) ||
        was_left_out(search->plan, name, is_link) ||
        (folder->only_packages && !has(path, "__init__.py")))
        return;
    int entries_left = ENTRIES_BEHIND_LINK;
    if (is_link && !entry.entries_left)
        entry.entries_left = &entries_left;
    add_below(search, &entry);
    if (entries_left < 0)
        g_ptr_array_add(search->cut_links, g_steal_pointer(&path));
}

static void add_below(Search *search, const Descent *folder)
{
    g_hash_table_add(search->folders, g_strdup(folder->path));
    g_autoptr(GDir) dir = g_dir_open(folder->path, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        if (folder->entries_left && --*folder->entries_left < 0)
            return;
        add_entry(search, folder, name);
    }
}

static void add_tree(Search *search, const char *path, bool only_packages)
{
    Descent top = {.path = path, .only_packages = only_packages};
    if (stat(path, &top.status) == 0)
        add_below(search, &top);
}

/* Adds pytest's settings from `path` up to the top of its project. */
static void add_settings(Search *search, const char *path)
{
    bool top = has(path, ".git");
    for (const char *const *name = settings_files; *name; name++) {
        if (has(path, *name)) {
            g_hash_table_add(search->paths, g_build_filename(path, *name, NULL));
            top |= !g_str_has_suffix(*name, ".py");
        }
    }
    g_autofree char *parent = g_path_get_dirname(path);
    if (!top && strcmp(parent, path) != 0)
        add_settings(search, parent);
}

/* Adds the file that a word of the suite names, if it is a script or, with `may_be_program`, a
 * compiled program. */
static void add_named(Search *search, const Tf__Suite *suite, const char *word, bool may_be_program)
{
    g_autofree char *path =
        g_build_filename(g_path_is_absolute(word) ? "" : suite->cwd, word, NULL);
    if (!g_path_is_absolute(path) || g_hash_table_contains(search->paths, path))
        return;
    bool is_program = may_be_program && begins_with(path, ELFMAG);
    search->has_programs |= is_program;
    if (is_program || is_source(path) || begins_with(path, "#!"))
        g_hash_table_add(search->paths, g_steal_pointer(&path));
}

/* The text is one argument, or a line for the shell. A program that is not its first word may be
 * what it builds, as in "cc -o check check.c && ./check". */
static void add_named_in(Search *search, const Tf__Suite *suite, const char *text)
{
    add_named(search, suite, text, true);
    g_auto(GStrv) words = g_strsplit_set(text, " \t\n;&|()<>=\"'", -1);
    bool is_first = true;
    for (char **word = words; *word; word++) {
        if (**word && strcmp(*word, text) != 0)
            add_named(search, suite, *word, is_first);
        is_first &= !**word;
    }
}

static void add_suite(Search *search, const Tf__Suite *suite)
{
    add_named(search, suite, suite->path, true);
    g_hash_table_add(search->paths, g_strdup(suite->path));
    for (size_t i = 0; i < suite->n_properties; i++)
        add_named_in(search, suite, suite->properties[i]->value);
    for (size_t i = 0; i < suite->n_args; i++)
        add_named_in(search, suite, suite->args[i]);
}

/* A suite that was given as a file or as a module still imports what lies beside it. */
static void add_neighbours(Search *search, const Tf__Suite *suite)
{
    g_autofree char *folder = g_path_get_dirname(suite->path);
    if (is_source(suite->path) && !g_hash_table_contains(search->folders, folder)) {
        add_tree(search, folder, true);
        add_settings(search, folder);
    }
}

static Search search_tree(const Tf__Plan *plan)
{
    Search search = {.plan = plan,
                     .paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     .folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     .cut_links = g_ptr_array_new_with_free_func(g_free)};
    size_t n_suites = plan->wide_sources ? plan->n_suites : 0;
    for (size_t i = 0; i < n_suites; i++)
        add_suite(&search, plan->suites[i]);
    for (size_t i = 0; i < plan->settings->n_paths; i++) {
        add_tree(&search, plan->settings->paths[i], false);
        add_settings(&search, plan->settings->paths[i]);
    }
    for (size_t i = 0; i < n_suites; i++)
        add_neighbours(&search, plan->suites[i]);
    return search;
}

void sources_record(Tf__Plan *plan)
{
    plan->wide_sources = true;
    g_auto(Search) search = search_tree(plan);
    g_autoptr(GList) sorted =
        g_list_sort(g_hash_table_get_keys(search.paths), (GCompareFunc)strcmp);
    for (const GList *path = sorted; path; path = path->next) {
        Tf__SourceFile file = TF__SOURCE_FILE__INIT;
        file.path = path->data;
        if (measure(file.path, &file))
            MESSAGE_APPEND(plan, sources, message_copy(&file));
    }
    for (guint i = 0; i < search.cut_links->len; i++)
        MESSAGE_APPEND(plan, warnings,
                       g_strdup_printf("the link %s leads to more than %d files, so resume may "
                                       "miss a change behind it",
                                       (char *)search.cut_links->pdata[i], ENTRIES_BEHIND_LINK));
}

/* Whether pytest would read the file for one of the suites. */
static bool is_setting_of_a_suite(const Tf__Plan *plan, const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    if (!g_strv_contains(settings_files, name))
        return false;
    for (size_t i = 0; i < plan->n_suites; i++)
        if (strncmp(plan->suites[i]->path, path, strlen(path) - strlen(name)) == 0)
            return true;
    return false;
}

bool sources_check(const Tf__Plan *plan, GError **error)
{
    g_auto(Search) search = search_tree(plan);
    for (size_t i = 0; i < plan->n_sources; i++) {
        const Tf__SourceFile *then = plan->sources[i];
        Tf__SourceFile now = TF__SOURCE_FILE__INIT;
        if (!measure(then->path, &now))
            return fail(error, "%s is gone", then->path);
        if (now.bytes != then->bytes || now.crc != then->crc)
            return fail(error, "%s is not as it was", then->path);
        g_hash_table_remove(search.paths, then->path);
    }

    /* Other new files do nothing until an old one changes, and tests may have written them. */
    g_autoptr(GList) unknown = g_hash_table_get_keys(search.paths);
    for (const GList *path = unknown; path; path = path->next)
        if (is_setting_of_a_suite(plan, path->data) && measure(path->data, &(Tf__SourceFile){0}))
            return fail(error, "%s is new", (char *)path->data);
    return true;
}

bool sources_are_gone(const Tf__Plan *plan)
{
    for (size_t i = 0; i < plan->settings->n_paths; i++)
        if (g_file_test(plan->settings->paths[i], G_FILE_TEST_EXISTS))
            return false;
    for (size_t i = 0; i < plan->n_suites; i++)
        if (g_file_test(plan->suites[i]->path, G_FILE_TEST_EXISTS))
            return false;
    return true;
}
