#include "histogram.h"

#include "decode.h"

static int
highest_bit(uint64_t bits)
{
    return 63 - __builtin_clzll(bits | 1);
}

/* From the integers themselves, because a double can round up into the next bin. */
static void
count_long_integers(ExponentCounts *counts, TspDtype dtype, const void *raw, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = long_integer_bits(raw, i);
        bool negative = dtype == TSP_I64 && bits >> 63 != 0;
        int bin = highest_bit(negative ? -bits : bits) - TSP_HISTOGRAM_MIN_EXPONENT;
        counts->bins[negative][bits != 0 ? bin : TSP_HISTOGRAM_BINS]++;
    }
}

void
exponents_count(ExponentCounts *counts, TspDtype dtype, const void *raw, const double *x,
                size_t count)
{
    if (is_long_integer(dtype)) {
        count_long_integers(counts, dtype, raw, count);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = long_integer_bits(x, i), magnitude = bits & INT64_MAX;
        /* The 52 bins of subnormals come first. Inf and NaN land in the extra bin. */
        int bin = magnitude == 0 ? TSP_HISTOGRAM_BINS : (int)(magnitude >> 52) + 51;
        if (__builtin_expect(bin == 51, 0))
            bin = highest_bit(magnitude);
        counts->bins[bits >> 63][bin]++;
    }
}

void
exponents_add_to(const ExponentCounts *counts, TspHistogram *histogram)
{
    for (int negative = 0; negative < 2; negative++) {
        uint64_t *bins = negative ? histogram->negative : histogram->positive;
        for (int bin = 0; bin < TSP_HISTOGRAM_BINS; bin++) {
            if (counts->bins[negative][bin] > 0)
                __atomic_fetch_add(&bins[bin], counts->bins[negative][bin], __ATOMIC_RELAXED);
        }
    }
}
