/* Copies a rectangular part of a tensor from one layout to another. */
#pragma once

#include "numerics.h"

typedef struct {
    int64_t extent;
    int64_t from, to; /* Strides in bytes. */
} Axis;

typedef struct {
    int ndim;
    int64_t size; /* Bytes in an element. */
    Axis axes[TSP_MAX_DIMS];
} Box;

void box_copy(const Box *box, const char *from, char *to);

/* The same from behind `read`, in few and bounded calls. Returns 0 or an errno value. */
int box_read(const Box *box, const Values *values, uint64_t offset, char *to);
