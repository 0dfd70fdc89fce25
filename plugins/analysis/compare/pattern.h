/* Names the kind of a mismatch. Each explanation is checked against every element. */
#pragma once

#include "plugins/analysis/compare/pair.h"

typedef struct {
    const char *name;
    char *sentence;         /* NULL for "unexplained". */
    TspValue number;        /* Its factor or offset, or TSP_VALUE_NONE. */
    char *region;           /* The box around the elements that are off, where it is known. */
    gboolean is_inevitable; /* In this type, whatever came in. */
} Pattern;

/* Where the pair has `noise`, it also counts anew the elements that are outside. */
Pattern pattern_find(Pair *pair);
Pattern pattern_scaled(double factor);
Pattern pattern_offset(double offset);
Pattern pattern_overflow(const Pair *pair, double reference);
void pattern_clear(Pattern *pattern);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pattern, pattern_clear)

/* Whether `actual` holds the reference's matrices with their two dimensions swapped. */
gboolean pattern_is_transposed(const Pair *pair);
