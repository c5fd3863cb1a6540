/* signature.h - what a message says went wrong, apart from the particulars of one test.
 * The caller frees the returned strings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The gist of a message on one line: its first, with what that only introduces. */
char *signature_headline(const char *message);

/* The headline without addresses, paths, and the name of `test`. With `values`, it also loses its
 * numbers and parameters. Equal results mean the same cause. */
char *signature_of(const char *headline, const char *test, bool values);

/* A coarser signature, for showing failures and never for forgiving one. It does not tell operators
 * apart, and is the same for all that name one missing library. */
char *signature_of_cause(const char *headline, const char *test);

/* Skips the words with which a parent process, a retry or a compiler's backend relays an error. */
const char *signature_unrelayed(const char *headline);

/* The first error of a compiler or linker in the text, or NULL. */
char *signature_diagnostic(const char *text);

/* Whether its first line says that a compiler, or some command, has failed. */
bool signature_is_of_build(const char *message);

/* Whether the headline is true of unrelated failures, as a bare "AssertionError" is. */
bool signature_is_vague(const char *headline);

/* Whether the message is that of an exception in which PyTorch wraps what an operator's test
 * raised, only to name the input. */
bool signature_is_wrapper(const char *message);

/* The name of the exception that the headline begins with, or "". */
char *signature_type(const char *headline);

/* The rest of the headline, after the modules that qualify that name. It is not to be freed. */
const char *signature_unqualified(const char *headline);

/* How many bytes the headline has up to the end of its last exception's first sentence. */
size_t signature_first_sentence(const char *headline);

/* From a traceback of Python or pytest, each NULL if it has none: the message of its first or
 * last exception, and the statement that raised the last. */
char *signature_exception(const char *traceback, bool first);
char *signature_statement(const char *traceback);
