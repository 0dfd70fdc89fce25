/* Counts values by sign and exponent. */
#pragma once

#include <tenspect/statistics.h>

/* One thread's counts for one chunk, by sign bit. An extra bin takes zeros and non-finite values.
 */
typedef struct {
    uint32_t bins[2][TSP_HISTOGRAM_BINS + 1];
} ExponentCounts;

/* `x` holds the values of the elements in `raw`. */
void exponents_count(ExponentCounts *counts, TspDtype dtype, const void *raw, const double *x,
                     size_t count);

/* Several threads may add to one histogram at once. */
void exponents_add_to(const ExponentCounts *counts, TspHistogram *histogram);
