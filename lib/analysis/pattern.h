/* Names the kind of a mismatch. Each explanation is checked against every element. */
#pragma once

#include "lib/analysis/pair.h"

typedef struct {
    const char *name;
    char *sentence;         /* NULL for "unexplained". */
    TspValue number;        /* Its factor or offset, or TSP_VALUE_NONE. */
    char *region;           /* The box around the elements that are off, where it is known. */
    gboolean is_inevitable; /* An overflow that the type forces, whatever the inputs' error. */
} MismatchPattern;

/* Where the pair has `noise`, it also counts anew the elements that are outside. */
MismatchPattern pattern_find(TensorPair *pair);
MismatchPattern pattern_scaled(double factor);
MismatchPattern pattern_offset(double offset);
MismatchPattern pattern_overflow(const TensorPair *pair, double reference);
void pattern_clear(MismatchPattern *pattern);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MismatchPattern, pattern_clear)

/* Whether `actual` holds the reference's matrices with their two dimensions swapped. */
gboolean pattern_is_transposed(const TensorPair *pair);
