#include "runner/sources.h"

#include "proto/error.h"

#include <fcntl.h>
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

static void add(Tf__Plan *plan, GHashTable *seen, const char *path)
{
    Tf__SourceFile file = TF__SOURCE_FILE__INIT;
    file.path = (char *)path;
    if (g_hash_table_add(seen, g_strdup(path)) && measure(path, &file))
        MESSAGE_APPEND(plan, sources, message_copy(&file));
}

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

static void add_folder(Tf__Plan *plan, GHashTable *seen, const char *folder)
{
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat status;
        if (name[0] == '.' || lstat(path, &status) != 0)
            continue;
        if (S_ISDIR(status.st_mode) && !is_foreign(path, name))
            add_folder(plan, seen, path);
        else if (is_source(name))
            add(plan, seen, path);
    }
}

void sources_record(Tf__Plan *plan)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < plan->n_suites; i++)
        add(plan, seen, plan->suites[i]->path);
    for (size_t i = 0; i < plan->settings->n_paths; i++)
        add_folder(plan, seen, plan->settings->paths[i]);
}

bool sources_check(const Tf__Plan *plan, GError **error)
{
    for (size_t i = 0; i < plan->n_sources; i++) {
        const Tf__SourceFile *then = plan->sources[i];
        Tf__SourceFile now = TF__SOURCE_FILE__INIT;
        if (!measure(then->path, &now))
            return fail(error, "%s is gone", then->path);
        if (now.bytes != then->bytes || now.crc != then->crc)
            return fail(error, "%s is not as it was", then->path);
    }
    return true;
}
