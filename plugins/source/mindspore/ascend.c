/* The few fields that matter are taken from the wire format, which needs no generated code. */
#include "plugins/source/mindspore/ascend.h"

#include "lib/numerics/dtype.h"

#include <inttypes.h>

#define MALFORMED "its header is not that of an Ascend dump"

enum {
    MOST_TENSORS = 1 << 16
};

enum {
    WIRE_NUMBER = 0,
    WIRE_8_BYTES = 1,
    WIRE_BYTES = 2,
    WIRE_4_BYTES = 5
};

enum {
    DUMP_OUTPUT = 3,
    DUMP_INPUT = 4,
    DUMP_OP_NAME = 6,
    TENSOR_DTYPE = 1,
    TENSOR_FORMAT = 2,
    TENSOR_SHAPE = 3,
    INPUT_SIZE = 5, /* An output has one more field before these two. */
    INPUT_ORIGINAL_SHAPE = 6,
    SHAPE_DIM = 1
};

static const char *const formats[] = {
    "NCHW",      "NHWC",           "ND",           "NC1HWC0",
    "FRACTAL_Z", [16] = "HWCN",    [27] = "NDHWC", [29] = "FRACTAL_NZ",
    "NCDHW",     [32] = "NDC1HWC0"};

typedef struct {
    const unsigned char *at, *end;
} Bytes;

typedef struct {
    uint64_t number, wire;
    uint64_t value; /* Of WIRE_NUMBER. */
    Bytes bytes;    /* Of the others. */
} ProtobufField;

static gboolean
take_number(Bytes *bytes, uint64_t *number)
{
    *number = 0;
    for (int shift = 0; shift < 64 && bytes->at < bytes->end; shift += 7) {
        *number |= (uint64_t)(*bytes->at & 0x7f) << shift;
        if (*bytes->at++ < 0x80)
            return TRUE;
    }
    return FALSE;
}

static gboolean
take_field(Bytes *bytes, ProtobufField *field)
{
    uint64_t tag = 0, length = 0;
    if (!take_number(bytes, &tag))
        return FALSE;
    *field = (ProtobufField){tag >> 3, tag & 7};
    if (field->wire == WIRE_NUMBER)
        return field->number > 0 && take_number(bytes, &field->value);
    if (field->wire == WIRE_8_BYTES || field->wire == WIRE_4_BYTES)
        length = field->wire == WIRE_8_BYTES ? 8 : 4;
    else if (field->wire != WIRE_BYTES || !take_number(bytes, &length))
        return FALSE;
    if (length > (uint64_t)(bytes->end - bytes->at))
        return FALSE;
    field->bytes = (Bytes){bytes->at, bytes->at + length};
    bytes->at += length;
    return TRUE;
}

static gboolean
add_dim(Shape *shape, uint64_t dim)
{
    if (shape->ndim == TSP_MAX_DIMS)
        return FALSE;
    shape->dims[shape->ndim++] = (int64_t)dim;
    return TRUE;
}

/* A writer may pack the dimensions, or give each a field. */
static gboolean
parse_shape(Bytes bytes, Shape *shape)
{
    for (ProtobufField field; bytes.at != bytes.end;) {
        if (!take_field(&bytes, &field) ||
            (field.number == SHAPE_DIM && field.wire == WIRE_NUMBER &&
             !add_dim(shape, field.value)))
            return FALSE;
        for (uint64_t dim; field.number == SHAPE_DIM && field.bytes.at != field.bytes.end;) {
            if (!take_number(&field.bytes, &dim) || !add_dim(shape, dim))
                return FALSE;
        }
    }
    return TRUE;
}

static gboolean
parse_tensor(Bytes bytes, RawTensor *tensor)
{
    uint64_t dtype = 0, format = 0, shift = tensor->direction == TSP_OUTPUT;
    for (ProtobufField field; bytes.at != bytes.end;) {
        if (!take_field(&bytes, &field) ||
            (field.number == TENSOR_SHAPE && !parse_shape(field.bytes, &tensor->shape)) ||
            (field.number == INPUT_ORIGINAL_SHAPE + shift &&
             !parse_shape(field.bytes, &tensor->original_shape)))
            return FALSE;
        dtype = field.number == TENSOR_DTYPE ? field.value : dtype;
        format = field.number == TENSOR_FORMAT ? field.value : format;
        tensor->size = field.number == INPUT_SIZE + shift ? field.value : tensor->size;
    }
    g_snprintf(tensor->original_dtype, sizeof tensor->original_dtype, "type %" PRIu64, dtype);
    tensor->dtype = dtype_by_spelling(SPELLING_ASCEND, tensor->original_dtype + strlen("type "));
    if (format < G_N_ELEMENTS(formats) && formats[format] != NULL)
        g_strlcpy(tensor->format, formats[format], sizeof tensor->format);
    else
        g_snprintf(tensor->format, sizeof tensor->format, "format %" PRIu64, format);
    return TRUE;
}

/* The payloads follow the header in this order, so each one's offset follows from those before. */
static const char *
add_tensors(Bytes bytes, TspDirection direction, uint64_t *offset, RawHeader *header)
{
    int32_t slot = 0;
    for (ProtobufField field; bytes.at != bytes.end;) {
        if (!take_field(&bytes, &field))
            return MALFORMED;
        if (field.number == DUMP_OP_NAME && field.bytes.at != field.bytes.end &&
            header->op_name == NULL)
            header->op_name =
                g_utf8_make_valid((const char *)field.bytes.at, field.bytes.end - field.bytes.at);
        if (field.number != (direction == TSP_INPUT ? DUMP_INPUT : DUMP_OUTPUT))
            continue;
        RawTensor tensor = {.direction = direction, .slot = slot++, .offset = *offset};
        if (field.wire != WIRE_BYTES || !parse_tensor(field.bytes, &tensor) ||
            __builtin_add_overflow(*offset, tensor.size, offset))
            return MALFORMED;
        if (header->tensors->len == MOST_TENSORS)
            return "it has over 65536 tensors";
        g_array_append_val(header->tensors, tensor);
    }
    return NULL;
}

const char *
raw_parse_header(const unsigned char *message, size_t size, RawHeader *header)
{
    *header = (RawHeader){.tensors = g_array_new(FALSE, FALSE, sizeof(RawTensor))};
    Bytes bytes = {message, message + size};
    uint64_t offset = RAW_LENGTH_BYTES + size;
    return size == 0 ? MALFORMED
                     : add_tensors(bytes, TSP_INPUT, &offset, header)
                           ?: add_tensors(bytes, TSP_OUTPUT, &offset, header);
}

void
raw_header_clear(RawHeader *header)
{
    g_clear_pointer(&header->op_name, g_free);
    g_clear_pointer(&header->tensors, g_array_unref);
}
