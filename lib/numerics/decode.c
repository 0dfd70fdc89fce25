/* Adds complex types to what the kernels decode. */
#include "decode.h"

#include "wide.h"

static inline double
complex_part(TspDtype dtype, const char *raw, size_t index, int part)
{
    if (dtype == TSP_C64) {
        float value;
        memcpy(&value, raw + (2 * index + part) * sizeof value, sizeof value);
        return value;
    }
    double value;
    memcpy(&value, raw + (2 * index + part) * sizeof value, sizeof value);
    return value;
}

void
decode_values(const Kernels *kernels, TspDtype dtype, const void *raw, size_t count, double *out)
{
    if (!is_complex(dtype)) {
        kernels->to_doubles(dtype, raw, count, out);
        return;
    }
    for (size_t i = 0; i < count; i++)
        out[i] = complex_magnitude(complex_part(dtype, raw, i, 0), complex_part(dtype, raw, i, 1));
}

void
decode_parts(const Kernels *kernels, TspDtype dtype, const void *raw, size_t count, int part,
             double *out)
{
    if (is_complex(dtype)) {
        for (size_t i = 0; i < count; i++)
            out[i] = complex_part(dtype, raw, i, part);
    } else if (part == 0) {
        kernels->to_doubles(dtype, raw, count, out);
    } else {
        memset(out, 0, count * sizeof *out);
    }
}

void
remove_exponent(double *x, size_t count, int exponent)
{
    if (exponent == 0)
        return;
    double scale = ldexp(1, -exponent);
    for (size_t i = 0; i < count; i++)
        x[i] *= scale;
}
