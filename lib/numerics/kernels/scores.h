/* Kernels that measure one block's errors in units of what rounding explains. */
#pragma once

#include "vectors.h"

/* The mean of the upper 32 bits of the magnitudes in (0, limit]: about a mean of logarithms. */
HELPER double
geometric_mean(const double *x, size_t count, double limit)
{
    Longs sums = {0};
    Counter counted = {0};
    for (size_t i = 0; i < count; i += DOUBLES) {
        typedef uint64_t Bits VECTOR;
        Doubles size = magnitudes(load_doubles(x + i));
        Mask counts = is_less(splat(0), size) & ~is_less(splat(limit), size);
        sums += (Longs)((Bits)keep(counts, size) >> 32);
        count_passed(counted, counts);
    }
    uint64_t total = 0, number = total_count(counted);
    for (int lane = 0; lane < DOUBLES; lane++)
        total += (uint64_t)sums[lane];
    uint64_t bits = number > 0 ? total / number << 32 | UINT32_MAX : 0;
    double mean = 0;
    memcpy(&mean, &bits, sizeof mean);
    return mean;
}

KERNEL double
typical_magnitude(const double *x, size_t count)
{
    return 2 * geometric_mean(x, count, geometric_mean(x, count, INFINITY));
}

KERNEL void
sum_scores(const double *reference, const double *actual, const double *noise, size_t count,
           const ScoreRule *rule, ScoreSums *sums)
{
    Doubles roundoff = splat(rule->roundoff), floor = splat(rule->floor);
    Doubles min_normal = splat(rule->min_normal);
    Doubles largest = {0}, zz = {0}, zq = {0}, qq = {0}, ee = {0}, rr = {0};
    Counter fitted = {0};
    for (size_t i = 0; i < count; i += DOUBLES) {
        Doubles r = load_doubles(reference + i), error = load_doubles(actual + i) - r;
        Doubles scale = multiply_add(magnitudes(r), roundoff, floor);
        if (noise != NULL)
            scale += load_doubles(noise + i);
        Doubles inverse = 1 / scale, z = error * inverse;
        largest = max_doubles(largest, magnitudes(z));
        Mask is_normal = is_less(min_normal, magnitudes(r));
        Doubles q = keep(is_normal, r * inverse);
        z = keep(is_normal, z);
        count_passed(fitted, is_normal);
        zz = multiply_add(z, z, zz);
        zq = multiply_add(z, q, zq);
        qq = multiply_add(q, q, qq);
        ee = multiply_add(error, error, ee);
        rr = multiply_add(r, r, rr);
    }
    *sums = (ScoreSums){largest_of(largest), total_of(zz), total_of(zq),       total_of(qq),
                        total_of(ee),        total_of(rr), total_count(fitted)};
}
