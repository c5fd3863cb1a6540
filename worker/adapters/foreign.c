#include "worker/adapters/foreign.h"

#include "proto/util/error.h"

typedef struct {
    const char *files; /* Any of these, with spaces between them, */
    const char *holds; /* that has this pattern, if any. */
    const char *runner;
    const char *command; /* NULL if testfan can run its build folder. */
} RunnerSign;

static const RunnerSign lit = {"lit.cfg lit.cfg.py lit.site.cfg lit.site.cfg.py", NULL, "lit",
                               "lit --xunit-xml-output=results.xml .\n  junit = results.xml"};

static const RunnerSign signs[] = {
    {"test/lit.cfg test/lit.cfg.py test/lit.site.cfg.py tests/lit.cfg.py tests/lit.site.cfg.py",
     NULL, "lit", "lit --xunit-xml-output=results.xml test*/\n  junit = results.xml"},
    {"meson.build", "^\\s*project\\s*\\(", "Meson", NULL},
    {"Makefile.am", "TESTS|SUBDIRS|check-local", "Automake", NULL},
    {"CMakeLists.txt", "(?i)^\\s*(enable_testing|include\\s*\\(\\s*CTest)", "CMake", NULL},
    {"WORKSPACE WORKSPACE.bazel MODULE.bazel", NULL, "Bazel", "bazel test //..."},
    {"Cargo.toml", NULL, "Cargo", "cargo test"},
    {"go.mod", NULL, "Go", "go test ./..."},
    {"test/runtests.jl", NULL, "Julia", "julia --project -e 'using Pkg; Pkg.test()'"},
    {"fpm.toml", NULL, "fpm", "fpm test"},
    {"site.exp", NULL, "DejaGnu", "make check"},
    {"testsuite.at", NULL, "Autotest", "make check"},
    {"Makefile makefile GNUmakefile", "(?s)\\A(?!.*(pytest|unittest|tox|nox)).*^check *:", "make",
     "make check"},
    {"Makefile makefile GNUmakefile", "(?s)\\A(?!.*(pytest|unittest|tox|nox)).*^test *:", "make",
     "make test"},
};

static const RunnerSign python = {"pyproject.toml setup.py setup.cfg pytest.ini .pytest.ini "
                                  "pytest.toml tox.ini conftest.py __init__.py",
                                  NULL, NULL, NULL};

/* Returns the name of the file that shows it, or NULL. */
static char *find_sign(const char *folder, const RunnerSign *sign)
{
    g_auto(GStrv) names = g_strsplit(sign->files, " ", -1);
    for (char **name = names; *name; name++) {
        g_autofree char *path = g_build_filename(folder, *name, NULL), *text = NULL;
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
            (!sign->holds ||
             (g_file_get_contents(path, &text, NULL, NULL) &&
              g_regex_match_simple(sign->holds, text, G_REGEX_RAW | G_REGEX_MULTILINE, 0))))
            return g_strdup(*name);
    }
    return NULL;
}

static bool check_sign(const char *folder, const RunnerSign *sign, GError **error)
{
    const char *otherwise = "To run only its Python tests, give --framework pytest or unittest.";
    g_autofree char *file = find_sign(folder, sign);
    if (!file)
        return true;
    if (!sign->command)
        return fail(error,
                    "%s is a source folder for %s, as its %s shows; configure it, and give the "
                    "build folder. %s",
                    folder, sign->runner, file, otherwise);
    return fail(error,
                "the tests in %s are for %s, as its %s shows, and testfan does not know that "
                "runner. Put this "
                "into a file, and give that with --config and no PATH:\n  [command tests]\n  cwd = "
                "%s\n  command = %s\n%s",
                folder, sign->runner, file, folder, sign->command, otherwise);
}

bool foreign_check(const char *folder, GError **error)
{
    g_autofree char *of_python = find_sign(folder, &python);
    bool is_clear = check_sign(folder, &lit, error);
    for (size_t i = 0; is_clear && !of_python && i < G_N_ELEMENTS(signs); i++)
        is_clear = check_sign(folder, &signs[i], error);
    return is_clear;
}
