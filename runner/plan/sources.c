#include "runner/plan/sources.h"

#include "proto/util/error.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* False if it is not a file that can be read. */
static bool measure(const char *path, Tf__SourceFile *file)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    struct stat status;
    ssize_t got = -1;
    uint8_t block[64 << 10];
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) {
        for (; (got = read(fd, block, sizeof block)) > 0; file->bytes += (uint64_t)got)
            file->crc = (uint32_t)crc32(file->crc, block, (uInt)got);
    }
    close(fd);
    return got == 0;
}

/* pytest reads these without being told, also above the tests. */
static const char *const settings_files[] = {
    "conftest.py",    "pytest.ini", ".pytest.ini", "pytest.toml",
    "pyproject.toml", "tox.ini",    "setup.cfg",   NULL};

static bool is_source(const char *name)
{
    static const char *const suffixes[] = {".py", ".ini", ".toml", ".cfg", "CTestTestfile.cmake"};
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

/* Environments are the build's business, and PyTorch's tests build extensions into the others. */
static bool is_foreign(const char *path, const char *name)
{
    static const char *const names[] = {"__pycache__", "node_modules", "build", "install", NULL};
    return g_strv_contains(names, name) || has(path, "pyvenv.cfg") || has(path, "conda-meta");
}

static void add_below(GHashTable *paths, const char *folder)
{
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat status;
        if (name[0] == '.' || lstat(path, &status) != 0)
            continue;
        if (S_ISDIR(status.st_mode) && !is_foreign(path, name))
            add_below(paths, path);
        else if (is_source(name))
            g_hash_table_add(paths, g_steal_pointer(&path));
    }
}

/* From `path` up to the top of its project. */
static void add_settings(GHashTable *paths, const char *path)
{
    bool top = has(path, ".git");
    for (const char *const *name = settings_files; *name; name++) {
        if (has(path, *name)) {
            g_hash_table_add(paths, g_build_filename(path, *name, NULL));
            top |= !g_str_has_suffix(*name, ".py");
        }
    }
    g_autofree char *parent = g_path_get_dirname(path);
    if (!top && strcmp(parent, path) != 0)
        add_settings(paths, parent);
}

/* The caller frees the set. */
static GHashTable *find_paths(const Tf__Plan *plan)
{
    GHashTable *paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < plan->n_suites; i++)
        g_hash_table_add(paths, g_strdup(plan->suites[i]->path));
    for (size_t i = 0; i < plan->settings->n_paths; i++) {
        add_below(paths, plan->settings->paths[i]);
        add_settings(paths, plan->settings->paths[i]);
    }
    return paths;
}

void sources_record(Tf__Plan *plan)
{
    g_autoptr(GHashTable) paths = find_paths(plan);
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(paths), (GCompareFunc)strcmp);
    for (const GList *path = sorted; path; path = path->next) {
        Tf__SourceFile file = TF__SOURCE_FILE__INIT;
        file.path = path->data;
        if (measure(file.path, &file))
            MESSAGE_APPEND(plan, sources, message_copy(&file));
    }
}

bool sources_check(const Tf__Plan *plan, GError **error)
{
    g_autoptr(GHashTable) unknown = find_paths(plan);
    for (size_t i = 0; i < plan->n_sources; i++) {
        const Tf__SourceFile *then = plan->sources[i];
        Tf__SourceFile now = TF__SOURCE_FILE__INIT;
        if (!measure(then->path, &now))
            return fail(error, "%s is gone", then->path);
        if (now.bytes != then->bytes || now.crc != then->crc)
            return fail(error, "%s is not as it was", then->path);
        g_hash_table_remove(unknown, then->path);
    }

    /* Other new files do nothing until an old one changes, and tests may have written them. */
    g_autoptr(GList) paths = g_hash_table_get_keys(unknown);
    for (const GList *path = paths; path; path = path->next) {
        g_autofree char *name = g_path_get_basename(path->data);
        if (g_strv_contains(settings_files, name) && measure(path->data, &(Tf__SourceFile){0}))
            return fail(error, "%s is new", (char *)path->data);
    }
    return true;
}
