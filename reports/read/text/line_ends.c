#include "reports/read/text/line_ends.h"

#include "reports/read/text/pattern.h"

#include <string.h>

/* Every repetition is bounded, so a search takes linear time. */
#define NODE_ID "[" SUITE_BYTES "]{1,200}+::"
#define PYTEST_WORD "(?:PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS)"
#define PYTEST_TITLE                                                                               \
    "(?:test session starts|FAILURES|ERRORS|RERUNS|short test summary info|warnings summary)"
#define SUITE "[" SUITE_BYTES "]{1,200}(?: \\d{1,4}/\\d{1,4})?"
#define DUMP_KEY                                                                                   \
    "(?:PyTorch version|Is debug build|(?:CUDA|ROCM) used to build PyTorch|OS|"                    \
    "(?:GCC|Clang|CMake|Libc|Python|Nvidia driver|cuDNN|(?:CUDA|HIP|MIOpen) runtime) version|"     \
    "Python platform|Is \\w{1,9} available|GPU models and configuration|GPU \\d{1,2}|"             \
    "Architecture|CPU op-mode\\(s\\)|(?<!\\d )CPU\\(s\\)|On-line CPU\\(s\\) list|Model name|"      \
    "CPU family|Stepping|CPU MHz):"

/* A message may quote another program's output, whose results are not this log's. */
static bool is_quotation(const char *line)
{
    size_t spelled = 0;
    for (const char *c = line; (c = strstr(c, "\\n")); c++)
        spelled++;
    return spelled > 0 && spelled > strlen(line) / 1000;
}

/* Whether the line has two things that no producer puts on one line. The whole line is searched,
 * which pattern_test would not do. */
static bool has_lost_line_ends(const char *line)
{
    static Pattern marks[] = {
        PATTERN("=====", "={70} ?(?:FAIL|ERROR)\\b|(?<![= ]) ?={3,200}+ " PYTEST_TITLE
                         "|" PYTEST_TITLE " ={3,200}+ {0,9}[^= ]"),
        PATTERN("Ran ", "Ran \\d{1,9} tests? in [\\d.]{1,12}s {0,9}(?:OK|FAILED)"),
        PATTERN(" ... ", "\\) \\.\\.\\. (?:ok|FAIL|ERROR) {0,9}test\\w{0,200}+ \\("),
        PATTERN("FAILED ", "(?<!^)FAILED (?:\\[[\\d.]{1,12}s\\] )?" NODE_ID ".{1,999}?FAILED "),
        PATTERN("%]", "%\\] {0,9}" NODE_ID),
        PATTERN("failed!", " failed! {0,9}" SUITE " failed!"),
        PATTERN("LOG FILE of", "LOG FILE of " SUITE " \\([^)]{1,400}\\) {0,9}\\S"),
        PATTERN("sys.platform", "sys\\.platform:? {1,30}linux ?Python"),
        PATTERN("Is debug build", "\\S {0,9}Is debug build:"),
    };
    enum { SHORTEST = 100 };
    if (strnlen(line, SHORTEST) < SHORTEST || is_quotation(line))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
        if (strstr(line, marks[i].guard) &&
            g_regex_match(pattern_regex(&marks[i]), after_blanks(line), 0, NULL))
            return true;
    return false;
}

/* Group 1 is a whole line, group 2 the start of one, group 3 the end of one, and group 4 a time
 * stamp. */
static const GRegex *line_boundaries(void)
{
    static const char source[] =
        "(={70}(?!=)|-{70}(?!-)|={3,200}+ (?:" PYTEST_TITLE "|\\d[\\w ,]{1,200} in [\\d.]{1,12}s"
        "(?: \\([\\d:]{1,12}\\))?) ={3,200}?(?=={3,200} (?:" PYTEST_TITLE "|\\d)|[^=]|$)"
        "|(?<!_)_{3,200}+ [^_ ].{0,300}? _{3,200}+|-{1,200}+ (?:Captured|generated xml).{1,300}? -+"
        "|!{3,200}+ .{1,200}? !{3,200}+|Traceback \\(most recent call last\\):"
        "|Ran \\d{1,9} tests? in [\\d.]{1,12}s|(?<=\\ds|\\ds |\\ds  )OK(?: \\([\\w =,]{1,200}\\))?"
        "|FAILED \\([\\w =,]{1,200}\\)|collected \\d{1,9} items?(?: / \\d{1,9} [a-z]{1,10}ed){0,3}"
        "|(?:FINISHED )?PRINTING (?:BEGINNING OF )?LOG FILE of " SUITE " \\([^)]{1,400}\\)"
        "|Running " SUITE " \\.\\.\\. \\[[^]]{1,40}\\]|##\\[(?:end)?group\\]"
        "|(?<=[ )])ok(?= ?test\\w{1,300} \\()"
        "|Selected tests:|Name: [\\w ]{1,40} \\(est[^)]{1,40}\\)|(?:Serial|Parallel) tests "
        "\\(\\d{1,9}\\):"
        "|\\d{1,4} workers \\[\\d{1,9} items\\]|test\\w{1,300}+ \\w{1,9} - num_retries_left: \\d"
        "|Got exit code -?\\d{1,3}(?: \\(SIG\\w{1,9}\\))?"
        "|(?<![" SUITE_BYTES "])" SUITE " failed!(?: Received signal: SIG[A-Z]{1,9})?)"
        "|((?:FAIL|ERROR|UNEXPECTED SUCCESS): \\S{1,300} \\([\\w.]{1,300}\\)"
        "|" PYTEST_WORD " (?:\\[[\\d.]{1,12}s\\] )?" NODE_ID "|SKIPPED \\[\\d"
        "|(?<!['" SUITE_BYTES "]|, |shard: |only )[" SUITE_BYTES "]{1,200}+(?<=\\.py)::"
        "|test\\w{0,300}+ \\([\\w.]{1,300}\\)"
        "|\\[gw\\d{1,4}\\] \\[ {0,2}\\d{1,3}%\\] [A-Z]{5,7} (?:\\[[\\d.]{1,12}s\\] )?" NODE_ID
        "|(?<![" SUITE_BYTES "])" SUITE " was successful"
        "|File \"|(?<![\\w.:]|: |- |E |E  |E   )[A-Z]\\w{0,60}(?:Error|Exception):|E   "
        "|During handling of|The above exception|To execute this test|platform \\w{1,9} --"
        "|Executing \\[|Running \\d{1,9} items|stepcurrent:|Command took|Fatal Python error"
        "|== \\d{4}-\\d\\d-\\d\\d |\\[(?:pip3?|conda)\\] |" DUMP_KEY
        "|sys\\.platform|(?<!-- )(?:Python|PyTorch|numpy|torchvision) {1,30}\\d|GPU [\\d,]{1,40} "
        "|CUDA_HOME |Driver Version:|Device:|The following tests)"
        "|(\\.\\.\\. (?:ok|FAIL|ERROR|expected failure|unexpected success|skipped '[^']{0,999}')"
        "|\\[ {0,2}\\d{1,3}%\\]|cost [\\d.]{1,12} seconds|in this shard(?!:)|run items\\.|'\\])"
        "|(\\d{4}-\\d\\d-\\d\\dT[\\d:.]{8,20}Z)";
    /* It is tried at every byte, which makes it worth compiling to machine code. */
    static GRegex *regex;
    if (!regex)
        regex = g_regex_new(source, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
    return regex;
}

bool line_ends_restore(const char *line, void (*on_line)(const char *line, void *data), void *data)
{
    if (!has_lost_line_ends(line)) {
        on_line(line, data);
        return false;
    }
    g_autoptr(GString) piece = g_string_new(NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int length = (int)strlen(line), done = 0;
    g_regex_match_full(line_boundaries(), line, length, 0, 0, &match, NULL);
    while (done < length) {
        int cuts[2] = {length, length}, group = 0;
        if (g_match_info_matches(match)) {
            group = g_match_info_get_match_count(match) - 1;
            g_match_info_fetch_pos(match, 0, &cuts[0], &cuts[1]);
            cuts[0] = group == 3 ? cuts[1] : cuts[0];
            cuts[1] = group == 2 ? cuts[0] : cuts[1];
            g_match_info_next(match, NULL);
        }
        for (int i = 0; i < 2; done = cuts[i++]) {
            g_string_append_len(g_string_truncate(piece, 0), line + done, cuts[i] - done);
            if (*g_strstrip(piece->str) && !(group == 4 && i == 1))
                on_line(piece->str, data);
        }
    }
    return true;
}
