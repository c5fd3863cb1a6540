/* GLib allocates with malloc, so protobuf-c's default allocator frees what GLib made. */
#include "proto/message.h"

#include "proto/util/error.h"
#include "proto/util/text.h"

#include <string.h>

void *message_new(const ProtobufCMessageDescriptor *descriptor)
{
    void *message = g_malloc(descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    return message;
}

void *message_copy(const void *message)
{
    const ProtobufCMessage *base = message;
    g_autofree uint8_t *packed = g_malloc(protobuf_c_message_get_packed_size(base) + 1);
    size_t bytes = protobuf_c_message_pack(base, packed);
    return protobuf_c_message_unpack(base->descriptor, NULL, bytes, packed);
}

void message_free(void *message)
{
    if (message)
        protobuf_c_message_free_unpacked(message, NULL);
}

void message_set(char **field, const char *value)
{
    char *old = *field;
    *field = g_strdup(value ? value : "");
    if (old != protobuf_c_empty_string)
        g_free(old);
}

void *message_grow(void *items, size_t count, size_t item_bytes)
{
    /* A message does not store its room. Asking again for the same power of two costs nothing. */
    return g_realloc_n(items, (size_t)1 << g_bit_storage(count), item_bytes);
}

void message_append_packed(GByteArray *buffer, const void *message)
{
    uint32_t bytes = (uint32_t)protobuf_c_message_get_packed_size(message);
    uint32_t length = GUINT32_TO_LE(bytes);
    g_byte_array_append(buffer, (const uint8_t *)&length, sizeof length);
    g_byte_array_set_size(buffer, buffer->len + bytes);
    protobuf_c_message_pack(message, buffer->data + buffer->len - bytes);
}

void *message_next_packed(const ProtobufCMessageDescriptor *descriptor, const uint8_t *buffer,
                          size_t bytes, size_t *position)
{
    uint32_t length;
    if (*position > bytes || bytes - *position < sizeof length)
        return NULL;
    memcpy(&length, buffer + *position, sizeof length);
    length = GUINT32_FROM_LE(length);
    size_t start = *position + sizeof length;
    if (length > bytes - start)
        return NULL;
    *position = start + length;
    return protobuf_c_message_unpack(descriptor, NULL, length, buffer + start);
}

static size_t value_bytes(ProtobufCType type)
{
    if (type == PROTOBUF_C_TYPE_STRING || type == PROTOBUF_C_TYPE_MESSAGE)
        return sizeof(void *);
    return type == PROTOBUF_C_TYPE_UINT64 ? sizeof(uint64_t) : sizeof(uint32_t);
}

static bool value_from_json(const ProtobufCFieldDescriptor *field, void *place, json_t *value,
                            GError **error)
{
    json_int_t number = json_is_integer(value) ? json_integer_value(value) : -1;
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        *(void **)place = message_from_json(field->descriptor, value, error);
        return *(void **)place != NULL;
    }
    if (field->type == PROTOBUF_C_TYPE_STRING && json_is_string(value))
        *(char **)place = g_strdup(json_string_value(value));
    else if (field->type == PROTOBUF_C_TYPE_BOOL && json_is_boolean(value))
        *(protobuf_c_boolean *)place = json_is_true(value);
    else if (field->type == PROTOBUF_C_TYPE_UINT32 && number >= 0 && number <= UINT32_MAX)
        *(uint32_t *)place = (uint32_t)number;
    else if (field->type == PROTOBUF_C_TYPE_UINT64 && number >= 0)
        *(uint64_t *)place = (uint64_t)number;
    else
        return fail(error, "\"%s\" has the wrong type", field->name);
    return true;
}

static bool field_from_json(char *message, const ProtobufCFieldDescriptor *field, json_t *value,
                            GError **error)
{
    void *place = message + field->offset;
    void *quantifier = message + field->quantifier_offset;
    if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
            *(uint32_t *)quantifier = field->id;
        return value_from_json(field, place, value, error);
    }
    if (!json_is_array(value))
        return fail(error, "\"%s\" is not a list", field->name);

    size_t *count = quantifier;
    size_t step = value_bytes(field->type);
    char *items = *(char **)place = g_malloc0_n(json_array_size(value), step);
    for (; *count < json_array_size(value); ++*count)
        if (!value_from_json(field, items + *count * step, json_array_get(value, *count), error))
            return false;
    return true;
}

void *message_from_json(const ProtobufCMessageDescriptor *descriptor, json_t *object,
                        GError **error)
{
    if (!json_is_object(object)) {
        fail(error, "a %s is not an object", descriptor->short_name);
        return NULL;
    }
    void *message = message_new(descriptor);
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field_by_name(descriptor, key);
        if (!field)
            fail(error, "a %s has no \"%s\"", descriptor->short_name, key);
        if (!field || !field_from_json(message, field, value, error)) {
            message_free(message);
            return NULL;
        }
    }
    return message;
}

Tf__Fact *fact_new(const char *key, const char *value)
{
    Tf__Fact *fact = message_new(&tf__fact__descriptor);
    fact->key = g_utf8_make_valid(key, -1);
    fact->value = g_utf8_make_valid(value, -1);
    return fact;
}

const char *fact_find(Tf__Fact *const *facts, size_t count, const char *key)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(facts[i]->key, key) == 0)
            return facts[i]->value;
    return NULL;
}

Tf__Suite *suite_new(const char *name, const char *adapter)
{
    Tf__Suite *suite = message_new(&tf__suite__descriptor);
    suite->name = g_utf8_make_valid(name, -1);
    suite->adapter = g_strdup(adapter);
    suite->needs = message_new(&tf__needs__descriptor);
    return suite;
}

Tf__Suite *suite_variant(const Tf__Suite *suite, const char *label)
{
    Tf__Suite *copy = message_copy(suite);
    g_autofree char *variant = g_strconcat(label, *suite->variant ? "-" : "", suite->variant, NULL);
    g_autofree char *name = g_strconcat(variant, "/", suite_own_name(suite), NULL);
    message_set(&copy->variant, variant);
    message_set(&copy->name, name);
    return copy;
}

const char *suite_own_name(const Tf__Suite *suite)
{
    size_t length = strlen(suite->variant);
    bool prefixed = length && g_str_has_prefix(suite->name, suite->variant);
    return prefixed && suite->name[length] == '/' ? suite->name + length + 1 : suite->name;
}

bool suite_name_matches(const char *pattern, const char *name, bool by_prefix)
{
    /* A shell completes a suite's name to that of its file. */
    g_autofree char *stem =
        g_str_has_suffix(pattern, ".py") ? g_strndup(pattern, strlen(pattern) - 3) : NULL;
    bool folder = g_str_has_suffix(pattern, "/");
    return text_matches(pattern, name) || (stem && text_matches(stem, name)) ||
           ((by_prefix || folder) && *pattern && g_str_has_prefix(name, pattern));
}

bool suite_matches(const char *pattern, const Tf__Suite *suite, bool by_prefix)
{
    return suite_name_matches(pattern, suite->name, by_prefix) ||
           suite_name_matches(pattern, suite_own_name(suite), by_prefix);
}
