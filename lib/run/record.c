#include "lib/run/record.h"

G_STATIC_ASSERT(KEY_LIMIT <= 64);

const RunField field_absent = {.type = MSGPACK_OBJECT_NIL};

void
record_clear(Record *record)
{
    g_clear_pointer(&record->zone, msgpack_zone_free);
}

gboolean
record_decode(Record *record, const Frame *frame)
{
    if (record->zone == NULL)
        record->zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    else
        msgpack_zone_clear(record->zone);
    record->type = frame->type;
    record->present = 0;
    RunField map;
    size_t used = 0;
    if (record->zone == NULL ||
        msgpack_unpack(frame->payload, frame->size, &used, record->zone, &map) !=
            MSGPACK_UNPACK_SUCCESS ||
        map.type != MSGPACK_OBJECT_MAP)
        return FALSE;

    for (uint32_t i = 0; i < map.via.map.size; i++) {
        const msgpack_object_kv *pair = &map.via.map.ptr[i];
        if (pair->key.type == MSGPACK_OBJECT_POSITIVE_INTEGER && pair->key.via.u64 < KEY_LIMIT) {
            record->fields[pair->key.via.u64] = &pair->val;
            record->present |= (uint64_t)1 << pair->key.via.u64;
        }
    }
    return TRUE;
}

void *
record_allocate(Record *record, size_t bytes)
{
    /* msgpack's zone aligns only to an int. */
    char *memory = msgpack_zone_malloc_no_align(record->zone, bytes + 7);
    if (memory == NULL)
        g_error("out of memory");
    return memory + (-(uintptr_t)memory & 7);
}

const char *
field_text(Record *record, const RunField *field)
{
    if (field->type != MSGPACK_OBJECT_STR)
        return NULL;
    char *text = record_allocate(record, field->via.str.size + 1);
    text[field->via.str.size] = '\0';
    return memcpy(text, field->via.str.ptr, field->via.str.size);
}

static TspValue
container_value(Record *record, const RunField *field)
{
    gboolean is_map = field->type == MSGPACK_OBJECT_MAP;
    size_t count = is_map ? field->via.map.size : field->via.array.size;
    TspValue *items = record_allocate(record, count * sizeof *items);
    for (size_t i = 0; i < count; i++) {
        items[i] = field_value(record, is_map ? &field->via.map.ptr[i].val : field_item(field, i));
        items[i].key = is_map ? field_text(record, &field->via.map.ptr[i].key) ?: "" : NULL;
    }
    return (TspValue){.type = is_map ? TSP_VALUE_MAP : TSP_VALUE_LIST, .items = items, count};
}

TspValue
field_value(Record *record, const RunField *field)
{
    switch (field->type) {
    case MSGPACK_OBJECT_BOOLEAN:
        return (TspValue)TSP_FLAG(NULL, field->via.boolean);
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        return field->via.i64 < 0 ? (TspValue)TSP_UINT(NULL, field->via.u64)
                                  : (TspValue)TSP_INT(NULL, field->via.i64);
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        return (TspValue)TSP_INT(NULL, field->via.i64);
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        return (TspValue)TSP_REAL(NULL, field->via.f64);
    case MSGPACK_OBJECT_STR:
        return (TspValue)TSP_TEXT(NULL, field_text(record, field));
    case MSGPACK_OBJECT_ARRAY:
    case MSGPACK_OBJECT_MAP:
        return container_value(record, field);
    default:
        return (TspValue)TSP_NONE(NULL);
    }
}

const int64_t *
field_integers(Record *record, const RunField *field, size_t most)
{
    if (field->type != MSGPACK_OBJECT_ARRAY || field_count(field) > most)
        return NULL;
    int64_t *integers = record_allocate(record, field_count(field) * sizeof *integers);
    for (size_t i = 0; i < field_count(field); i++)
        integers[i] = field_integer(field_item(field, i));
    return integers;
}

ValuePlace
field_place(const RunField *field)
{
    return (ValuePlace){(uint64_t)field_integer(field_item(field, 0)),
                        (uint64_t)field_integer(field_item(field, 1)),
                        (uint64_t)field_integer(field_item(field, 2))};
}

const char *
record_text(Record *record, Key key)
{
    return field_text(record, record_field(record, key));
}

TspValue
record_map(Record *record, Key key)
{
    const RunField *field = record_field(record, key);
    return field->type == MSGPACK_OBJECT_MAP ? field_value(record, field) : (TspValue){0};
}
