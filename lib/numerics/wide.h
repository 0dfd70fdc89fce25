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
} Wide;

Wide wide_normalize(Wide x);
Wide wide_add_unaligned(Wide a, Wide b);

static inline Wide
wide_scaled(double value, int exponent)
{
    Wide x = {value, exponent};
    if (__builtin_expect(fabs(value) <= 0x1p500 && (fabs(value) >= 0x1p-500 || value == 0), 1))
        return x;
    return wide_normalize(x);
}

static inline Wide
wide(double value)
{
    return wide_scaled(value, 0);
}

static inline Wide
wide_add(Wide a, Wide b)
{
    if (__builtin_expect(a.exponent == b.exponent, 1))
        return wide_scaled(a.value + b.value, a.exponent);
    return wide_add_unaligned(a, b);
}

static inline Wide
wide_sub(Wide a, Wide b)
{
    return wide_add(a, (Wide){-b.value, b.exponent});
}

static inline Wide
wide_mul(Wide a, Wide b)
{
    return wide_scaled(a.value * b.value, a.exponent + b.exponent);
}

static inline Wide
wide_div(Wide a, Wide b)
{
    return wide_scaled(a.value / b.value, a.exponent - b.exponent);
}

static inline Wide
wide_sqrt(Wide x)
{
    int odd = x.exponent & 1;
    return (Wide){sqrt(odd ? 2 * x.value : x.value), (x.exponent - odd) / 2};
}

static inline Wide
wide_hypot(Wide a, Wide b)
{
    return wide_sqrt(wide_add(wide_mul(a, a), wide_mul(b, b)));
}

static inline double
wide_to_double(Wide x)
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
