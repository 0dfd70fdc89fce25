/* The header of a NumPy .npy file, in versions 1 to 3. */
#pragma once

#include <glib.h>
#include <tenspect/types.h>

#define NPY_MAGIC "\x93NUMPY"

enum {
    NPY_MAGIC_BYTES = 6,
    NPY_PREAMBLE_BYTES = 12, /* Enough for npy_header_size(). */
    NPY_LARGEST_HEADER = 1 << 20
};

typedef struct {
    char descr[32]; /* Such as "<f4"; "structured" for a record type. */
    TspDtype dtype; /* TSP_OPAQUE for what is not a number, and for "V", which says only a size. */
    uint32_t raw_size;       /* For "V": the bytes in an element. */
    gboolean has_no_numbers; /* It is text, dates, objects, or records with no floats. */
    gboolean swapped, fortran_order;
    int32_t ndim;
    int64_t shape[TSP_MAX_DIMS];
} NpyHeader;

/* These return NULL, or why the bytes are no header. */
/* The size of all that comes before the data. */
const char *npy_header_size(const unsigned char *start, size_t available, size_t *size);
const char *npy_parse_header(const unsigned char *start, size_t size, NpyHeader *header);

/* Sets `descr`, and in a header that was zero what follows from it. */
void npy_set_descr(NpyHeader *header, const char *descr);

/* Whether a type, or a field's, such as "<f16", can hold a NaN. */
gboolean npy_may_be_float(const char *descr);

/* For row-major, native-order data. The types that NumPy lacks are written as ml_dtypes does. */
GString *npy_make_header(const TspView *view);
