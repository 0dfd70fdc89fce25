/* Turns events into records. Fields that are zero or NULL are left out. */
#pragma once

#include "lib/run/frame.h"

#include <tenspect/events.h>

typedef struct {
    char *bytes;
    size_t size, capacity;
    RecordType type;
    uint16_t field_count;
    gboolean overflowed;
} Encoder;

void encoder_clear(Encoder *encoder);

void encode_begin(Encoder *encoder, RecordType type);
void encode_integer(Encoder *encoder, Key key, int64_t number);
void encode_text(Encoder *encoder, Key key, const char *text);
void encode_bytes(Encoder *encoder, Key key, const void *data, size_t size);
void encode_map(Encoder *encoder, Key key, const TspValue *map);
void encode_place(Encoder *encoder, const ValuePlace *place);
void encode_key_names(Encoder *encoder);
/* FALSE if the record is too large. */
gboolean encode_end(Encoder *encoder, Frame *frame);

/* These begin a record, to which more may be added. */
void encode_op(Encoder *encoder, const TspOp *op);
void encode_op_end(Encoder *encoder, const TspOp *op, int64_t recorded_begin);
/* `summary` is optional. */
void encode_tensor(Encoder *encoder, const TspTensor *tensor, const TspSummary *summary);
/* For the events that have no function above. FALSE for an unknown one. */
gboolean encode_event(Encoder *encoder, const TspEvent *event);
