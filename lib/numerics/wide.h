/*
 * Doubles whose exponent has no limit, so that no sum of squares overflows or vanishes. They round
 * exactly as doubles do. A long double would not serve: on some machines it has no more range.
 */
#pragma once

#include <float.h>
#include <math.h>
#include <stdbool.h>

/* value * 2^exponent. The product of any two values is a normal double. */
typedef struct {
    double value;
    int exponent;
} WideDouble;

WideDouble wide_normalize(WideDouble x);
WideDouble wide_add_unaligned(WideDouble a, WideDouble b);

static inline WideDouble
wide_scaled(double value, int exponent)
{
    WideDouble x = {value, exponent};
    if (__builtin_expect(fabs(value) <= 0x1p500 && (fabs(value) >= 0x1p-500 || value == 0), 1))
        return x;
    return wide_normalize(x);
}

static inline WideDouble
wide(double value)
{
    return wide_scaled(value, 0);
}

static inline WideDouble
wide_add(WideDouble a, WideDouble b)
{
    if (__builtin_expect(a.exponent == b.exponent, 1))
        return wide_scaled(a.value + b.value, a.exponent);
    return wide_add_unaligned(a, b);
}

static inline WideDouble
wide_sub(WideDouble a, WideDouble b)
{
    return wide_add(a, (WideDouble){-b.value, b.exponent});
}

static inline WideDouble
wide_mul(WideDouble a, WideDouble b)
{
    return wide_scaled(a.value * b.value, a.exponent + b.exponent);
}

static inline WideDouble
wide_div(WideDouble a, WideDouble b)
{
    return wide_scaled(a.value / b.value, a.exponent - b.exponent);
}

static inline WideDouble
wide_sqrt(WideDouble x)
{
    int odd = x.exponent & 1;
    return (WideDouble){sqrt(odd ? 2 * x.value : x.value), (x.exponent - odd) / 2};
}

static inline WideDouble
wide_hypot(WideDouble a, WideDouble b)
{
    return wide_sqrt(wide_add(wide_mul(a, a), wide_mul(b, b)));
}

static inline double
wide_to_double(WideDouble x)
{
    return x.exponent == 0 ? x.value : ldexp(x.value, x.exponent);
}

/* The power of two to divide values by before they are squared and summed as doubles; mostly 0. */
static inline int
exponent_to_remove(double largest)
{
    if (largest == 0 || (largest >= 0x1p-400 && largest <= 0x1p400))
        return 0;
    return largest < 0x1p-1000 ? -1000 : ilogb(largest);
}

/* A finite complex number stays finite, even where its magnitude is beyond the largest double. */
static inline double
complex_magnitude(double real, double imaginary)
{
    double square = real * real + imaginary * imaginary;
    if (square >= 0x1p-900 && square <= DBL_MAX)
        return sqrt(square);
    if (!isfinite(real) || !isfinite(imaginary))
        return isnan(square) ? NAN : INFINITY;
    double magnitude = wide_to_double(wide_hypot(wide(real), wide(imaginary)));
    return magnitude < DBL_MAX ? magnitude : DBL_MAX;
}
