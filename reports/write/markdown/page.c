#include "reports/write/markdown/page.h"

#include "proto/util/text.h"

#include <string.h>

/* GitHub allows 65,536 characters. The rest is for what a script puts around the report. */
enum { COMMENT_BYTES = 64000, MOST_ROWS = 50, STRING_BYTES = 360 };

/* It takes no room, and keeps GitHub from seeing a mention, an issue, an emoji or an address. */
#define WORD_JOINER "&#8288;"

void markdown_fit(void (*render)(Markdown *page, const void *subject), const void *subject,
                  const Sink *sink)
{
    g_autoptr(GString) text = g_string_new(NULL);
    Markdown page = {text, MOST_ROWS};
    for (render(&page, subject); text->len > COMMENT_BYTES && page.max_rows > 0;
         render(&page, subject)) {
        g_string_truncate(text, 0);
        page.max_rows /= 2;
    }
    fputs(text->str, sink->out);
}

static bool starts_link(const char *start, const char *at, bool in_code)
{
    if (!at[1] || at[1] == ' ')
        return false;
    bool ends_www = at - start >= 2 && g_ascii_strncasecmp(at - 2, "www.", 4) == 0;
    bool after_gh = at - start >= 2 && g_ascii_strncasecmp(at - 2, "gh", 2) == 0;
    if (*at == '@' || (*at == ':' && at[1] == '/') || ends_www)
        return true;
    return !in_code && (*at == '#' || *at == ':' || (*at == '-' && after_gh));
}

static void append_text(GString *out, const char *text, bool in_code)
{
    for (const char *at = text; *at; at++) {
        /* At the start of a line, these and "1." would begin a block. */
        bool opens_block = strchr("#+-=.) ", *at) && at == text + strspn(text, G_CSET_DIGITS) &&
                           (at == text || (strchr(".)", *at) && at[1] == ' '));
        if (*at == '<' || *at == '>' || *at == '&')
            g_string_append(out, *at == '<' ? "&lt;" : *at == '>' ? "&gt;" : "&amp;");
        else if (strchr("\\`*_[]~|$", *at) || opens_block)
            g_string_append_printf(out, "&#%d;", *at);
        else
            g_string_append_c(out, *at);
        if (starts_link(text, at, in_code))
            g_string_append(out, WORD_JOINER);
    }
}

/* Backticks keep the source readable, but cannot hold everything, above all not in a table. */
static void append_code(GString *out, const char *text)
{
    bool plain = *text && !strpbrk(text, "`|<");
    g_string_append(out, plain ? "`" : "<code>");
    if (plain)
        g_string_append(out, text);
    else
        append_text(out, text, true);
    g_string_append(out, plain ? "`" : "</code>");
}

static void append_string(GString *out, const char *string, bool as_code)
{
    g_autofree char *line = text_one_line(string);
    g_autofree char *capped = text_cap(line, STRING_BYTES);
    if (as_code)
        append_code(out, capped);
    else
        append_text(out, capped, false);
}

void markdown_add(Markdown *page, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    for (const char *at = format; *at; at++) {
        if (*at != '%')
            g_string_append_c(page->text, *at);
        else if (*++at == 'n')
            g_string_append(page->text, text_count(va_arg(values, size_t)).text);
        else
            append_string(page->text, va_arg(values, const char *), *at == 'c');
    }
    va_end(values);
}

void markdown_add_test(Markdown *page, const char *suite, const char *name, const char *remark)
{
    g_autofree char *whole = g_strconcat(suite, "::", name, NULL);
    markdown_add(page, *remark ? "- %c<br>%c\n" : "- %c\n", whole, remark);
}

void markdown_open(Markdown *page, bool unfolded, const char *title, size_t count)
{
    markdown_add(page, unfolded ? "\n<details open>" : "\n<details>");
    markdown_add(page, "<summary><b>%t</b> (%n)</summary>\n\n", title, count);
}

void markdown_close(Markdown *page)
{
    markdown_add(page, "\n</details>\n");
}

void markdown_end_rows(Markdown *page, size_t count)
{
    if (count > page->max_rows)
        markdown_add(page, "\n… and %n more\n", count - page->max_rows);
}

const char *markdown_verdict_sign(Verdict verdict)
{
    return verdict == VERDICT_PASSED ? "✅" : verdict == VERDICT_FAILED ? "❌" : "⚠️";
}
