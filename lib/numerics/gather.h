#pragma once

#include "layout.h"
#include "numerics.h"

/* The most that one call of `read` is asked for. It stays in the second-level cache. */
enum {
    READ_BYTES = 256 << 10
};

/*
 * Copies `count` elements of a traversal, from number `first` on, next to each other and in native
 * byte order. Returns 0 or an errno value.
 */
int gather(const Values *values, const StridedLayout *layout, uint64_t first, uint64_t count,
           void *out);
