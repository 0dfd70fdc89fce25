/* One decoded record. A field that is absent, or of another type, reads as zero. */
#pragma once

#include "lib/run/frame.h"

#include <msgpack.h>
#include <tenspect/types.h>

typedef msgpack_object RunField;

/* What the functions below return lasts until the next record_decode(). */
typedef struct {
    RecordType type;
    msgpack_zone *zone;
    uint64_t present;
    const RunField *fields[KEY_LIMIT];
} Record;

void record_clear(Record *record);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Record, record_clear)

/* Start from a zeroed record. */
gboolean record_decode(Record *record, const Frame *frame);
void *record_allocate(Record *record, size_t bytes);

extern const RunField field_absent;

static inline const RunField *
record_field(const Record *record, Key key)
{
    return record->present >> key & 1 ? record->fields[key] : &field_absent;
}

static inline int64_t
field_integer(const RunField *field)
{
    return field->type == MSGPACK_OBJECT_POSITIVE_INTEGER ||
                   field->type == MSGPACK_OBJECT_NEGATIVE_INTEGER
               ? field->via.i64
               : 0;
}

static inline double
field_real(const RunField *field)
{
    return field->type == MSGPACK_OBJECT_FLOAT32 || field->type == MSGPACK_OBJECT_FLOAT64
               ? field->via.f64
               : 0;
}

static inline size_t
field_count(const RunField *field)
{
    return field->type == MSGPACK_OBJECT_ARRAY ? field->via.array.size : 0;
}

static inline const RunField *
field_item(const RunField *field, size_t i)
{
    return i < field_count(field) ? &field->via.array.ptr[i] : &field_absent;
}

static inline int64_t
record_integer(const Record *record, Key key)
{
    return field_integer(record_field(record, key));
}

const char *field_text(Record *record, const RunField *field);
TspValue field_value(Record *record, const RunField *field);
/* NULL unless it is a list of at most `most`. */
const int64_t *field_integers(Record *record, const RunField *field, size_t most);
ValuePlace field_place(const RunField *field);

const char *record_text(Record *record, Key key);
/* TSP_VALUE_NONE unless it is a map. */
TspValue record_map(Record *record, Key key);
