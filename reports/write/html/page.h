/* page.h - the frame of a self-contained page. Its scripts, in html/, build all that is seen
 * from data, and a content security policy allows nothing but them. */
#pragma once

#include "reports/model/run.h"

#include <stdio.h>

/* Writes the start of the page. The scripts find `json` as `page`. `scripts` ends with NULL. */
void html_page_open(FILE *out, const char *title, const char *json, const char *const *scripts);
void html_page_close(FILE *out, const char *const *scripts);

/* Lines of text that go into the page deflated, as they come. */
typedef struct HtmlBlock HtmlBlock;
HtmlBlock *html_block_open(FILE *out, const char *id);
void html_block_add(HtmlBlock *block, const char *line, size_t bytes);
void html_block_add_json(HtmlBlock *block, json_t *value); /* Takes the value over. */

/* How much text it was given, and how much of the page it has taken, so far. */
size_t html_block_text_bytes(const HtmlBlock *block);
size_t html_block_page_bytes(const HtmlBlock *block);

/* Frees it. */
void html_block_close(HtmlBlock *block);

/* A JSON string of printable text, cut to about `max_bytes`. */
json_t *html_text(const char *text, size_t max_bytes);

/* The last part of a folder's real path, which the caller frees. */
char *html_folder_name(const char *folder);
