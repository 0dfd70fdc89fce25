/* The header of a raw file from an Ascend device: a length, and a Protocol Buffers message. */
#pragma once

#include <glib.h>
#include <tenspect/events.h>

typedef struct {
    int32_t ndim;
    int64_t dims[TSP_MAX_DIMS];
} Shape;

typedef struct {
    TspDirection direction;
    int32_t slot;
    TspDtype dtype;
    char original_dtype[32], format[32];
    Shape shape, original_shape;
    uint64_t size, offset; /* In the file. */
} RawTensor;

typedef struct {
    char *op_name;   /* NULL where the file has none. */
    GArray *tensors; /* Inputs first. */
} RawHeader;

enum {
    RAW_LENGTH_BYTES = 8,
    RAW_LARGEST_HEADER = 16 << 20
};

/* `message` follows the length. Returns NULL, or why it is no header. Clear it in either case. */
const char *raw_parse_header(const unsigned char *message, size_t size, RawHeader *header);
void raw_header_clear(RawHeader *header);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RawHeader, raw_header_clear)
