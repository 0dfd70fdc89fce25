/* Means and sums of squared deviations, in a form that merges without cancellation. */
#pragma once

#include "wide.h"

#include <stdint.h>

typedef struct {
    uint64_t count;
    WideDouble mean;
    WideDouble scatter; /* The sum of (x - mean)^2: exactly 0 for a constant. */
} Moments;

/* From the sums of d and d^2, where d = x / 2^exponent - shift. */
static inline Moments
moments_from_sums(uint64_t count, double shift, double sum, double squares, int exponent)
{
    double n = (double)count;
    double scatter = squares - sum * (sum / n);
    return (Moments){count, wide_scaled(sum == 0 ? shift : (shift * n + sum) / n, exponent),
                     wide_scaled(scatter > 0 ? scatter : 0, 2 * exponent)};
}

/* What a merge adds to a sum of products of deviations, given how far apart the means are. */
static inline WideDouble
moments_between(uint64_t count, uint64_t other_count, WideDouble step_x, WideDouble step_y)
{
    double weight = (double)count * (double)other_count / (double)(count + other_count);
    return wide_mul(wide_mul(step_x, step_y), wide(weight));
}

static inline void
moments_merge(Moments *total, const Moments *part)
{
    if (total->count == 0) {
        *total = *part;
    } else if (part->count > 0) {
        WideDouble step = wide_sub(part->mean, total->mean);
        total->scatter = wide_add(wide_add(total->scatter, part->scatter),
                                  moments_between(total->count, part->count, step, step));
        total->count += part->count;
        double share = (double)part->count / (double)total->count;
        total->mean = wide_add(total->mean, wide_mul(step, wide(share)));
    }
}
