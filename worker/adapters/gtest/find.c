#include "worker/adapters/gtest/find.h"

#include "proto/util/error.h"
#include "proto/util/text.h"
#include "worker/adapters/gtest/flags.h"

#include <elf.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_program(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) && access(path, X_OK) == 0 &&
           !g_str_has_suffix(name, ".so") && !strstr(name, ".so.");
}

static bool has_gtest(const char *path)
{
    /* A program that imports GoogleTest names one of the first three, and one that holds it has its
     * help. They are in halves so that testfan does not take itself for one. */
    static const char *const marks[][2] = {{"_ZN7testing", "8internal23MakeAndRegisterTestInfo"},
                                           {"_ZN7testing", "8UnitTest11GetInstance"},
                                           {"libgtest", "_main."},
                                           {"This program contains tests", " written using"}};
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, NULL);
    size_t length = file ? g_mapped_file_get_length(file) : 0;
    if (length < SELFMAG || memcmp(g_mapped_file_get_contents(file), ELFMAG, SELFMAG) != 0)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        g_autofree char *mark = g_strconcat(marks[i][0], marks[i][1], NULL);
        if (memmem(g_mapped_file_get_contents(file), length, mark, strlen(mark)))
            return true;
    }
    return false;
}

/* Adds the programs below the folder. Gives up, and returns false, at the first Python test. */
static bool walk(const char *folder, GPtrArray *programs)
{
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat status;
        if (*name == '.' || strcmp(name, "CMakeFiles") == 0 || lstat(path, &status) != 0)
            continue;
        if (text_matches("test*.py", name) || text_matches("*_test.py", name) ||
            (S_ISDIR(status.st_mode) && !walk(path, programs)))
            return false;
        if (is_program(path))
            g_ptr_array_add(programs, g_steal_pointer(&path));
    }
    return true;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static GPtrArray *find_programs(const char *path)
{
    GPtrArray *programs = g_ptr_array_new_with_free_func(g_free);
    if (is_program(path))
        g_ptr_array_add(programs, g_strdup(path));
    else if (!walk(path, programs))
        g_ptr_array_set_size(programs, 0);
    g_ptr_array_sort(programs, compare_paths);
    return programs;
}

bool gtest_claims(const char *path)
{
    g_autoptr(GPtrArray) programs = find_programs(path);
    for (guint i = 0; i < programs->len; i++)
        if (has_gtest(programs->pdata[i]))
            return true;
    return false;
}

bool gtest_discover(const char *path, Tf__Plan *plan, GError **error)
{
    g_autoptr(GPtrArray) programs = find_programs(path);
    for (guint i = 0; i < programs->len; i++) {
        const char *program = programs->pdata[i];
        const char *below = program + strlen(path);
        const char *name = *below ? below + strspn(below, "/") : strrchr(program, '/') + 1;
        struct stat status;
        if (stat(program, &status) != 0)
            return fail_errno(error, "%s", program);
        if (!has_gtest(program)) {
            Tf__Exclusion *exclusion = message_new(&tf__exclusion__descriptor);
            exclusion->suite = g_utf8_make_valid(name, -1);
            exclusion->reason = g_strdup("not a GoogleTest binary");
            MESSAGE_APPEND(plan, excluded, exclusion);
            continue;
        }
        Tf__Suite *suite = suite_new(name, "gtest");
        suite->path = g_strdup(program);
        suite->cwd = g_path_get_dirname(program);
        suite->process_per_range = true;
        suite->size_hint = (uint64_t)status.st_size;
        MESSAGE_APPEND(plan, suites, suite);
    }
    gtest_flags_warn(plan);
    return true;
}
