/* Statistics of the error between two tensors, which tell rounding noise from faults. */
#pragma once

#include "lib/analysis/pair.h"

/*
 * An element's "excess" is |error| / (|reference| + `scale`). Fits are weighted so that a few large
 * elements do not decide them. Masks and padding that agree are left out.
 */
typedef struct {
    uint64_t count;
    uint64_t nonfinite; /* Elements that disagree in being NaN or infinite. */
    double scale;       /* The reference's root mean square. */
    double error;       /* Relative L2. */
    double weighted_error;
    double
        effective_count; /* How many elements decide the slope. Few do where some dwarf the rest. */
    double slope, plain_slope, slope_residual; /* The slopes are less 1. */
    double offset, offset_residual;            /* In units of `scale`. */
    gboolean prefers_offset;
    /*
     * Of the excesses: `peak` is the largest. The others count only nonzero results, and `tail` and
     * `bulk` are the quantiles with about 1/256 and 1/16 above them.
     */
    double peak, nonzero_peak, ninth_largest, tail, bulk;
    double zero_fourth_largest; /* Of the excesses where the result is exactly zero. */
    uint64_t extra_zeros;       /* In an estimate: how many more than the reference has. */
    int64_t peak_position;
} ErrorStats;

/* FALSE where a side cannot be read. */
gboolean error_stats_measure(const TensorPair *pair, ErrorStats *stats);
/* With no further reading, for a pair that is within its tolerance. */
ErrorStats error_stats_from_comparison(const TensorPair *pair);
