/* message.h - building, copying and freeing protobuf messages.
 *
 * A message is either borrowed (on the stack, from its __INIT macro, pointing at whatever is at
 * hand) or owned (from here or from an unpack function, with everything in it on the heap). These
 * functions make and change owned ones. A string field is never NULL.
 */
#pragma once

#include "proto/talk.pb-c.h"

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

/* Tf__Suite *suite = message_new(&tf__suite__descriptor); */
void *message_new(const ProtobufCMessageDescriptor *descriptor);
void *message_copy(const void *message);
void message_free(void *message); /* NULL is fine. */

/* Replaces a string field with a copy of `value`. NULL means "". */
void message_set(char **field, const char *value);

/* Adds to a repeated field, which takes `value` over. */
#define MESSAGE_APPEND(message, field, value)                                                      \
    do {                                                                                           \
        (message)->field = message_grow((message)->field, (message)->n_##field,                    \
                                        sizeof(__typeof__((message)->field[0])));                  \
        (message)->field[(message)->n_##field] = (value);                                          \
        (message)->n_##field++;                                                                    \
    } while (0)
void *message_grow(void *items, size_t count, size_t item_bytes);

/* Appends the message to `buffer`, behind its length. */
void message_append_packed(GByteArray *buffer, const void *message);

/* Unpacks the message at *position of such a buffer, and moves past it. NULL if it is malformed. */
void *message_next_packed(const ProtobufCMessageDescriptor *descriptor, const uint8_t *buffer,
                          size_t bytes, size_t *position);

/* Reads a JSON object whose keys are the names of fields. NULL for an unknown key or a wrong type.
 * Enumerations and bytes are not supported. */
void *message_from_json(const ProtobufCMessageDescriptor *descriptor, json_t *object,
                        GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tf__Attempt, message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tf__Comparison, message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tf__Environment, message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tf__Hello, message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tf__Order, message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tf__Plan, message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tf__Ready, message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tf__Record, message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tf__Reply, message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tf__Result, message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tf__Settings, message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tf__Step, message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tf__Suite, message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tf__TestList, message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* RECORD(ATTEMPT, attempt, &attempt) is the address of a borrowed Record that holds the attempt. */
#define RECORD(KIND, field, value)                                                                 \
    (&(Tf__Record){PROTOBUF_C_MESSAGE_INIT(&tf__record__descriptor),                               \
                   .kind_case = TF__RECORD__KIND_##KIND, .field = (value)})
#define ORDER(KIND, field, value)                                                                  \
    (&(Tf__Order){PROTOBUF_C_MESSAGE_INIT(&tf__order__descriptor),                                 \
                  .kind_case = TF__ORDER__KIND_##KIND, .field = (value)})
#define REPLY(KIND, field, value)                                                                  \
    (&(Tf__Reply){PROTOBUF_C_MESSAGE_INIT(&tf__reply__descriptor),                                 \
                  .kind_case = TF__REPLY__KIND_##KIND, .field = (value)})

/* Passes a borrowed reply on towards rank 0. */
typedef void (*ReplyFn)(const Tf__Reply *reply, void *data);

/* An owned fact, with its text made valid UTF-8. */
Tf__Fact *fact_new(const char *key, const char *value);

/* The value of the first fact with this key, or NULL. */
const char *fact_find(Tf__Fact *const *facts, size_t count, const char *key);

/* An owned suite that has its `needs`. */
Tf__Suite *suite_new(const char *name, const char *adapter);

/* Returns an owned copy, whose variant and name begin with the label. */
Tf__Suite *suite_variant(const Tf__Suite *suite, const char *label);

/* Returns the suite's name without its variant. */
const char *suite_own_name(const Tf__Suite *suite);

/* Whether a pattern of -i or -x selects the name. The pattern is a name or a glob, perhaps with
 * the ".py" of a file, or a folder. */
bool suite_name_matches(const char *pattern, const char *name, bool by_prefix);

/* Whether the pattern selects the suite's name, with or without its variant. */
bool suite_matches(const char *pattern, const Tf__Suite *suite, bool by_prefix);
