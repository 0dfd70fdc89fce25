/* The shape of the error between two tensors: rounding noise has one, and faults have others. */
#pragma once

#include "plugins/analysis/compare/pair.h"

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
    /* Excesses: the largest, and among nonzero results the largest, the ninth, and two quantiles.
     */
    double peak, nonzero_peak, ninth_largest, tail, bulk;
    double zero_fourth_largest; /* The fourth largest where the result is exactly zero. */
    uint64_t extra_zeros;       /* In an estimate: how many more than the reference has. */
    int64_t peak_position;
} ErrorStats;

/* FALSE where a side cannot be read. */
gboolean error_stats_measure(const TensorPair *pair, ErrorStats *stats);
/* With no further reading, for a pair that is within its tolerance. */
ErrorStats error_stats_from_comparison(const TensorPair *pair);
