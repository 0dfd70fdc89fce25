/* NumPy's basic slicing: "0, 2:5, ..., ::-1". */
#pragma once

#include <glib.h>
#include <tenspect/types.h>

/* In elements, as in a TspView. */
typedef struct {
    int32_t ndim;
    int64_t shape[TSP_MAX_DIMS], strides[TSP_MAX_DIMS];
    int64_t offset;
} Slice;

/* `text` may be in brackets. Returns NULL, or what is wrong with it. */
char *slice_parse(const char *text, const TspView *view, Slice *slice);
