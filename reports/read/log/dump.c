#include "reports/read/log/dump.h"

#include "reports/read/text/pattern.h"

#include <string.h>

/* A common label such as "OS" is believed only within DUMP_LINES of a distinctive one. */
enum { DUMP_LINES = 60, SHORTEST_FREEZE = 3, MAX_GPUS = 64 };

struct DumpReader {
    Results *results;
    unsigned lines_left;
    bool in_table;
    GPtrArray *pins; /* The latest consecutive "name==version" lines, as names and versions. */
    uint64_t gpus;   /* A bit for each index. */
};

DumpReader *dump_reader_new(Results *results)
{
    DumpReader *reader = g_new0(DumpReader, 1);
    reader->results = results;
    reader->pins = g_ptr_array_new_with_free_func(g_free);
    return reader;
}

static void add_fact(DumpReader *reader, const char *key, const char *value)
{
    static Pattern nothing = PATTERN("", "(?i)^(?:$|could not collect|n/a|none|no cuda|not )");
    if (!pattern_test(&nothing, value))
        results_add_fact(reader->results, key, value);
}

static void add_package(DumpReader *reader, const char *name, const char *version)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    g_autofree char *key = g_strconcat("package.", g_strdelimit(lower, "_.", '-'), NULL);
    add_fact(reader, key, version);
}

/* "GPU 0: NAME", "GPU 0,1 NAME (arch=7.0)", or a row of nvidia-smi. */
static bool read_gpus(DumpReader *reader, const char *text)
{
    static Pattern listed = PATTERN("^GPU ", "^GPU ([\\d,]+):? +(.+?)(?: \\(UUID.*| \\(arch=(\\d+)"
                                             "\\.(\\d)\\).*| \\((gfx\\w+).*)?$");
    static Pattern row = PATTERN("^|  ", "^\\| +(\\d+) +([A-Z].+?) +(?:On|Off) +\\|()()()");
    g_auto(GStrv) groups = pattern_match(*text == '|' ? &row : &listed, text);
    if (!groups)
        return false;
    g_auto(GStrv) indices = g_strsplit(groups[1], ",", -1);
    for (char **index = indices; *index; index++)
        reader->gpus |= (uint64_t)1 << parse_count(*index) % MAX_GPUS;
    g_autofree char *arch =
        g_strconcat(*groups[3] ? "sm_" : "", groups[3], groups[4], groups[5], NULL);
    add_fact(reader, "gpu.model", groups[2]);
    add_fact(reader, "gpu.arch", arch);
    return true;
}

static void read_build_settings(DumpReader *reader, const char *settings)
{
    g_auto(GStrv) items = g_regex_split_simple(", (?=\\w+=)|,$", settings, G_REGEX_RAW, 0);
    for (char **item = items; *item; item++) {
        g_auto(GStrv) pair = g_strsplit(g_strstrip(*item), "=", 2);
        if (!pair[0] || !pair[1] || !g_ascii_isupper(pair[0][0]))
            continue;
        g_autofree char *key = g_strconcat("torch.build.", pair[0], NULL);
        add_fact(reader, key, g_strstrip(pair[1]));
    }
}

typedef enum { FACT_TEXT, FACT_VERSION, FACT_GPUS, FACT_SETTINGS } FactFormat;

static void read_value(DumpReader *reader, const char *key, FactFormat kind, const char *text)
{
    static Pattern version = PATTERN("", "^(?:CUDA |v)?(\\d[\\w.+-]*)");
    static Pattern linux_ = PATTERN("^Linux-", "^Linux-(.*)-(x86_64|aarch64|ppc64le)");
    g_auto(GStrv) number = kind == FACT_VERSION ? pattern_match(&version, text) : NULL;
    g_auto(GStrv) platform = pattern_match(&linux_, text);
    if (platform) {
        add_fact(reader, "kernel", platform[1]);
        add_fact(reader, "arch", platform[2]);
    } else if (kind == FACT_SETTINGS) {
        read_build_settings(reader, text);
    } else if (key && (kind != FACT_GPUS || !read_gpus(reader, text))) {
        add_fact(reader, key, kind != FACT_VERSION ? text : number ? number[1] : "");
    }
}

static bool read_labelled(DumpReader *reader, const char *text)
{
    static const struct {
        const char *label, *key;
        FactFormat kind;
        bool is_distinctive;
    } labels[] = {
        {"PyTorch version (GPU?):", "torch.version", FACT_VERSION, true},
        {"PyTorch version:", "torch.version", FACT_VERSION, true},
        {"PyTorch Version:", "torch.version", FACT_VERSION, true},
        {"CUDA used to build PyTorch:", "torch.cuda", FACT_VERSION, true},
        {"ROCM used to build PyTorch:", "torch.hip", FACT_VERSION, true},
        {"GPU models and configuration:", "gpu.model", FACT_GPUS, true},
        {"Nvidia driver version:", "gpu.driver", FACT_VERSION, true},
        {"Driver Version:", "gpu.driver", FACT_VERSION, true},
        {"Python platform:", NULL, FACT_TEXT, true},
        {"sys.platform", NULL, FACT_TEXT, true},
        {"PyTorch built with:", NULL, FACT_TEXT, true},
        {"`transformers` version:", "package.transformers", FACT_VERSION, true},
        {"Platform:", NULL, FACT_TEXT, false},
        {"OS:", "os", FACT_TEXT, false},
        {"Python version:", "python", FACT_VERSION, false},
        {"Python", "python", FACT_VERSION, false},
        {"PyTorch", "torch.version", FACT_VERSION, false},
        {"GCC version:", "gcc", FACT_TEXT, false},
        {"Libc version:", "libc", FACT_TEXT, false},
        {"CUDA Runtime", "torch.cuda", FACT_VERSION, false},
        {"CuDNN", "torch.cudnn", FACT_VERSION, false},
        {"cuDNN version:", "torch.cudnn", FACT_VERSION, false},
        {"Build settings:", NULL, FACT_SETTINGS, false},
        {"Driver version", "gpu.driver", FACT_VERSION, false},
        {"Device:", "gpu.model", FACT_TEXT, false},
        {"Architecture:", "arch", FACT_TEXT, false},
        {"CPU(s):", "cpu.count", FACT_VERSION, false},
        {"Model name:", "cpu", FACT_TEXT, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(labels); i++) {
        if (!labels[i].is_distinctive && reader->lines_left == 0)
            break;
        /* vLLM lines its colons up. */
        size_t length = strcspn(labels[i].label, ":");
        if (*text != *labels[i].label || strncmp(text, labels[i].label, length) != 0)
            continue;
        const char *value = after_blanks(text + length);
        if (*value != ':' && (labels[i].label[length] == ':' || value == text + length))
            continue;
        read_value(reader, labels[i].key, labels[i].kind, after_blanks(value + (*value == ':')));
        reader->lines_left = DUMP_LINES;
        return true;
    }
    return false;
}

/* Reads "name==version". Only several in a row are taken for the output of pip freeze or conda. */
static bool read_pin(DumpReader *reader, const char *text)
{
    static Pattern pin =
        PATTERN("=", "^([A-Za-z_][\\w.-]*)(?:==(\\d[\\w.+!-]*)|=(\\d[\\w.+!]*)=\\w\\S*)$");
    g_auto(GStrv) groups = text[strcspn(text, " :")] ? NULL : pattern_match(&pin, text);
    if (!groups && !strstr(text, " @ "))
        g_ptr_array_set_size(reader->pins, 0);
    if (!groups)
        return false;
    GPtrArray *pins = reader->pins;
    g_ptr_array_add(pins, g_strdup(groups[1]));
    g_ptr_array_add(pins, g_strconcat(groups[2], groups[3], NULL));
    if (pins->len < 2 * SHORTEST_FREEZE)
        return true;
    for (guint i = 0; i < pins->len; i += 2)
        add_package(reader, pins->pdata[i], pins->pdata[i + 1]);
    g_ptr_array_remove_range(pins, 0, 2);
    return true;
}

static bool read_package(DumpReader *reader, const char *text)
{
    static Pattern heading = PATTERN("Version", "^(?:# )?(?:Package|Name)\\s+Version\\b");
    static Pattern row = PATTERN("", "^([A-Za-z_][\\w.-]*)(?::?\\s+|==)(\\d[\\w.+!-]*)(?:\\s|$)");
    const char *tagged =
        after_prefix(text, "[pip") || after_prefix(text, "[conda]") ? strchr(text, ']') : NULL;
    if (pattern_test(&heading, text))
        return reader->in_table = true;
    if (reader->in_table && (after_prefix(text, "---") || after_prefix(text, "──") || !*text))
        return true;
    /* Detectron2 and its kin list a few libraries among their other facts. */
    static Pattern library =
        PATTERN("", "(?i)^(?:numpy|pillow|torch\\w+|cv2|detectron2|mm\\w+|fvcore|iopath)\\b");
    bool is_library = reader->lines_left > 0 && pattern_test(&library, text);
    if (!tagged && !reader->in_table && !is_library)
        return false;
    g_auto(GStrv) groups = pattern_match(&row, tagged ? after_blanks(tagged + 1) : text);
    reader->in_table &= groups != NULL;
    if (groups)
        add_package(reader, groups[1], groups[2]);
    return groups != NULL;
}

void dump_read(DumpReader *reader, const char *line)
{
    static Pattern pytest =
        PATTERN("^platform ", "^platform \\w+ -- Python (\\S+), pytest-([^,]+)");
    static Pattern smi = PATTERN("^| NVIDIA-SMI", "Driver Version: (\\S+)");
    const char *text = after_blanks(line);
    if (after_prefix(text, "- ") || after_prefix(text, "* "))
        text += 2;
    reader->lines_left -= reader->lines_left > 0;
    if (read_pin(reader, text) || read_labelled(reader, text) || read_package(reader, text) ||
        (reader->lines_left > 0 && read_gpus(reader, text)))
        return;

    g_auto(GStrv) driver = pattern_match(&smi, text);
    if (driver) {
        add_fact(reader, "gpu.driver", driver[1]);
        reader->lines_left = DUMP_LINES;
    }
    g_auto(GStrv) versions = pattern_match(&pytest, text);
    if (versions) {
        add_fact(reader, "python", versions[1]);
        add_package(reader, "pytest", versions[2]);
    }
}

void dump_finish(DumpReader *reader)
{
    static const char *const implied[][2] = {{"torch.version", "package.torch"},
                                             {"torch.version", "package.pytorch"},
                                             {"python", "package.python"}};
    const Tf__Environment *environment = reader->results->environment;
    for (size_t i = 0; i < G_N_ELEMENTS(implied); i++) {
        const char *value = fact_find(environment->facts, environment->n_facts, implied[i][1]);
        add_fact(reader, implied[i][0], value ? value : "");
    }
    g_autofree char *count = g_strdup_printf("%d", __builtin_popcountll(reader->gpus));
    add_fact(reader, "gpu.count", reader->gpus ? count : "");
    g_ptr_array_unref(reader->pins);
    g_free(reader);
}
