/* Kernels that turn raw elements into a wider type. Only 64-bit integers can lose anything. */
#pragma once

#include "vectors.h"

enum {
    F16_NAN = 0x7e00
};

/* Takes each byte in the high half of its lane. */
HELPER Halves
fp8_as_halves(TspDtype dtype, Halves bits)
{
    if (dtype == TSP_F8E5M2)
        return bits;
    Halves nan = (Halves)(dtype == TSP_F8E4M3FN ? (bits & 0x7fff) == 0x7f00 : bits == 0x8000);
    if (dtype != TSP_F8E5M2FNUZ)
        return ((Halves)((Shorts)bits >> 1) & 0xbfff) | (nan & F16_NAN);

    /* Its top exponent is finite, unlike f16's, so halve it here: by exponent or by mantissa. */
    Halves magnitude = bits & 0x7fff;
    Halves large = (Halves)((Shorts)magnitude > 0x7ff);
    return (bits - ((large & 0x400) | (~large & magnitude >> 1))) | (nan & F16_NAN);
}

HELPER float
fp8_scale(TspDtype dtype)
{
    return dtype == TSP_F8E4M3FN ? 256 : dtype == TSP_F8E4M3FNUZ ? 128 : 1;
}

KERNEL void
fp8_run(TspDtype dtype, const char *raw, size_t count, uint16_t *out)
{
    for (size_t i = 0; i < count; i += SHORTS)
        AT(Halves, out + i, 0) = fp8_as_halves(dtype, load_bytes_high(raw + i));
}

HELPER void
halves_to_floats(const char *raw, size_t count, float scale, float *out)
{
    size_t whole = count - count % FLOATS;
    for (size_t i = 0; i < whole; i += FLOATS)
        AT(Floats, out + i, 0) = load_halves(raw + 2 * i) * scale;
    if (whole < count) {
        uint16_t last[FLOATS] = {0};
        memcpy(last, raw + 2 * whole, 2 * (count - whole));
        Floats values = load_halves(last) * scale;
        memcpy(out + whole, &values, sizeof(float) * (count - whole));
    }
}

enum {
    STRIP = 256
}; /* Elements that go through an intermediate type at a time. */

KERNEL void
fp8_to_floats(TspDtype dtype, const char *raw, size_t count, float *out)
{
    for (size_t done = 0; done < count; done += STRIP) {
        size_t length = count - done < STRIP ? count - done : STRIP;
        size_t whole = length - length % SHORTS;
        uint16_t halves[STRIP];
        fp8_run(dtype, raw + done, whole, halves);
        if (whole < length) {
            char last[SHORTS] = {0};
            memcpy(last, raw + done + whole, length - whole);
            fp8_run(dtype, last, SHORTS, halves + whole);
        }
        halves_to_floats((const char *)halves, length, fp8_scale(dtype), out + done);
    }
}

HELPER float
bf16_value(uint16_t bits)
{
    return (union {
               uint32_t bits;
               float value;
           }){(uint32_t)bits << 16}
        .value;
}

/* At -O2, GCC vectorises a loop only if its length is a constant. */
#define CONVERT(type, function)                                                                    \
    do {                                                                                           \
        size_t at = 0;                                                                             \
        for (; at + 16 <= count; at += 16) {                                                       \
            for (size_t i = 0; i < 16; i++)                                                        \
                out[at + i] = function(AT(type, raw, at + i));                                     \
        }                                                                                          \
        for (; at < count; at++)                                                                   \
            out[at] = function(AT(type, raw, at));                                                 \
    } while (0)

KERNEL void
to_floats(TspDtype dtype, const void *restrict raw, size_t count, float *restrict out)
{
    /* clang-format off */
    switch (dtype) {
    case TSP_BOOL: CONVERT(uint8_t, (float)!!); break;
    case TSP_I8:   CONVERT(int8_t, (float)); break;
    case TSP_U8:   CONVERT(uint8_t, (float)); break;
    case TSP_I16:  CONVERT(int16_t, (float)); break;
    case TSP_U16:  CONVERT(uint16_t, (float)); break;
    case TSP_BF16: CONVERT(uint16_t, bf16_value); break;
    case TSP_F16:  halves_to_floats(raw, count, 1, out); break;
    default:       fp8_to_floats(dtype, raw, count, out); break;
    }
    /* clang-format on */
}

HELPER void
floats_to_doubles(const char *raw, size_t count, double *out)
{
    size_t at = 0;
    _Pragma("GCC unroll 4") for (; at + DOUBLES <= count; at += DOUBLES) AT(Doubles, out + at, 0) =
        load_floats(raw + 4 * at);
    for (; at < count; at++)
        out[at] = AT(float, raw, at);
}

KERNEL void
small_to_doubles(TspDtype dtype, const char *raw, size_t count, double *out)
{
    size_t size =
        dtype == TSP_I16 || dtype == TSP_U16 || dtype == TSP_F16 || dtype == TSP_BF16 ? 2 : 1;
    for (size_t done = 0; done < count; done += STRIP) {
        size_t length = count - done < STRIP ? count - done : STRIP;
        float floats[STRIP];
        to_floats(dtype, raw + size * done, length, floats);
        floats_to_doubles((const char *)floats, length, out + done);
    }
}

KERNEL void
to_doubles(TspDtype dtype, const void *restrict raw, size_t count, double *restrict out)
{
    /* clang-format off */
    switch (dtype) {
    case TSP_I32: CONVERT(int32_t, (double)); break;
    case TSP_U32: CONVERT(uint32_t, (double)); break;
    case TSP_I64: CONVERT(int64_t, (double)); break;
    case TSP_U64: CONVERT(uint64_t, (double)); break;
    case TSP_F32: floats_to_doubles(raw, count, out); break;
    case TSP_F64: memcpy(out, raw, count * sizeof(double)); break;
    default:      small_to_doubles(dtype, raw, count, out); break;
    }
    /* clang-format on */
}
