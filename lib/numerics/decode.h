/* Raw native-order elements of any type as doubles. */
#pragma once

#include "kernels/kernels.h"

/* A complex element gives its magnitude. */
void decode_values(const Kernels *kernels, TspDtype dtype, const void *raw, size_t count,
                   double *out);

/* The real parts (0) or the imaginary ones (1). */
void decode_parts(const Kernels *kernels, TspDtype dtype, const void *raw, size_t count, int part,
                  double *out);

/* Divides by 2^exponent. */
void remove_exponent(double *x, size_t count, int exponent);

static inline bool
is_complex(TspDtype dtype)
{
    return dtype == TSP_C64 || dtype == TSP_C128;
}

/* Whether a double may be unable to hold an element. */
static inline bool
is_long_integer(TspDtype dtype)
{
    return dtype == TSP_I64 || dtype == TSP_U64;
}

static inline uint64_t
long_integer_bits(const void *raw, size_t index)
{
    uint64_t bits;
    memcpy(&bits, (const char *)raw + index * sizeof bits, sizeof bits);
    return bits;
}
