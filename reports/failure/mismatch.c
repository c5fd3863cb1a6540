#include "reports/failure/mismatch.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#define NUMBER "[-+]?(?:(?:\\d+\\.?\\d*|\\.\\d+)(?:e[-+]?\\d+)?|nan\\b|inf\\b)"
#define CAPTURE(name) "(?:tensor\\(|np\\.\\w+\\()?(?<" name ">" NUMBER ")"
#define ALLOWED(name) "(?:[^\\n]{0,200}?\\(up to " CAPTURE(name) " allowed)?"
#define IS "(?: among violations)?(?: was| is| of|\\s*[:=])?\\s*"

/* Each names what it captures: a difference (abs, rel), a tolerance (atol, rtol, places, decimals),
 * or the two values (got, want). `hint` spares most texts the search. */
static const struct {
    const char *hint, *pattern;
} wordings[] = {
    {"abs", "abs(?:olute)?[ _](?:diff(?:erence)?|err(?:or)?)" IS CAPTURE("abs") ALLOWED("atol")},
    {"rel", "rel(?:ative)?[ _](?:diff(?:erence)?|err(?:or)?)" IS CAPTURE("rel") ALLOWED("rtol")},
    {"diff", "(?:\\(|(?:greatest|max|maximum|gives a)[ _])diff(?:erence)?" IS CAPTURE("abs")},
    {"atol", "\\batol\\s*[=:]\\s*" CAPTURE("atol")},
    {"rtol", "\\brtol\\s*[=:]\\s*" CAPTURE("rtol")},
    {"within",
     "within (?:(?<places>\\d+) places|" CAPTURE("atol") " delta)"
                                                         "(?: \\(" CAPTURE("abs") " difference)?"},
    {"decimals", "almost equal to (?<decimals>\\d+) decimals"},
    {"desired:", "actual: " CAPTURE("got") "\\)?\\s+desired: " CAPTURE("want")},
    {"±", "assert " CAPTURE("got") "\\)? == " CAPTURE("want") " ± "},
    {"±", "assert " CAPTURE("want") " ± \\S+ == " CAPTURE("got")},
    {"obtained:", "obtained: " CAPTURE("got") "\\s+expected: " CAPTURE("want")},
    {"which exceeds",
     " is " CAPTURE("abs") ", which exceeds"
                           "(?:[^\\n]*\\n[^\\n]*\\n[^\\n]*, and\\n[^\\n]* evaluates to " CAPTURE(
                               "atol") ")?"},
};

static const GRegex *wording_regex(size_t index)
{
    static GRegex *compiled[G_N_ELEMENTS(wordings)];
    if (!compiled[index])
        compiled[index] =
            g_regex_new(wordings[index].pattern, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
    return compiled[index];
}

/* Sets *value from the named group, unless it is set. Returns whether the group is "nan". */
static bool take(const GMatchInfo *match, const char *group, double *value)
{
    int start = -1;
    if (!isnan(*value) || !g_match_info_fetch_named_pos(match, group, &start, NULL) || start < 0)
        return false;
    *value = g_ascii_strtod(g_match_info_get_string(match) + start, NULL);
    return isnan(*value);
}

/* pytest.approx gives each element a tolerance of its own, so there is one only if they agree. */
static double common_tolerance(const char *text)
{
    const char sign[] = " ± ";
    double common = NAN;
    while ((text = strstr(text, sign))) {
        text += strlen(sign);
        double tolerance = g_ascii_strtod(text, NULL);
        if (!isnan(common) && tolerance != common)
            return NAN;
        common = tolerance;
    }
    return common;
}

bool mismatch_read(const char *text, Mismatch *mismatch)
{
    Mismatch found = {NAN, NAN, common_tolerance(text), NAN, false};
    double got = NAN, want = NAN, places = NAN, decimals = NAN;
    g_autofree char *lower = g_ascii_strdown(text, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(wordings); i++) {
        g_autoptr(GMatchInfo) match = NULL;
        if (!strstr(lower, wordings[i].hint) || !g_regex_match(wording_regex(i), lower, 0, &match))
            continue;
        found.has_nan |= take(match, "abs", &found.absolute);
        found.has_nan |= take(match, "got", &got);
        take(match, "want", &want);
        take(match, "rel", &found.relative);
        take(match, "atol", &found.absolute_tolerance);
        take(match, "rtol", &found.relative_tolerance);
        take(match, "places", &places);
        take(match, "decimals", &decimals);
    }

    if (isnan(found.absolute) && isnan(found.relative)) {
        found.absolute = fabs(got - want);
        found.relative = found.absolute / fabs(want);
    }
    /* unittest rounds the difference to so many places; NumPy allows one and a half units. */
    if (isnan(found.absolute_tolerance))
        found.absolute_tolerance =
            isnan(places) ? 1.5 * pow(10, -decimals) : 0.5 * pow(10, -places);
    found.absolute = fabs(found.absolute);
    found.relative = fabs(found.relative);
    *mismatch = found;
    return found.has_nan || !isnan(found.absolute) || !isnan(found.relative);
}
