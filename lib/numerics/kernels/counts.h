/*
 * Counts the positive, zero and tiny elements in one step of a narrow format, by their bit
 * patterns. Counting is half the work of a summary, so AVX2 and AVX-512 have their own code.
 */
#pragma once

#include "narrow.h"

#if defined(INTRINSIC)

typedef struct {
    uint64_t positive, zero, tiny;
} Counts;

#if defined(KERNELS_AVX512)
#define POSITIVE_BYTES(x) __builtin_popcountll(_mm512_cmpgt_epi8_mask((Packed)(x), (Packed){0}))
#define ZERO_BYTES(x) __builtin_popcountll(_mm512_cmpeq_epi8_mask((Packed)(x), (Packed){0}))
#define NEGATIVE_BYTES(x) __builtin_popcountll(_mm512_movepi8_mask((Packed)(x)))
#else
#define POSITIVE_BYTES(x) NEGATIVE_BYTES((Chars)(x) > 0)
#define ZERO_BYTES(x) NEGATIVE_BYTES((Chars)(x) == 0)
#define NEGATIVE_BYTES(x) __builtin_popcountll((unsigned)_mm256_movemask_epi8((Packed)(x)))
#endif

/* Packing with saturation keeps signs and zeros, so that one comparison judges a whole step. */
#define PACK(a, b) INTRINSIC(packs_epi16, a, b)
#define PACK_FOUR(how, x) PACK(INTRINSIC(how, (x)[0], (x)[1]), INTRINSIC(how, (x)[2], (x)[3]))

HELPER void
count_step(TspDtype dtype, const char *raw, const Step *step, Counts *counts)
{
    if (narrow_size(dtype) == 4) {
        counts->positive += POSITIVE_BYTES(PACK_FOUR(packs_epi32, step->values));
        /* The top half of a normal magnitude is at least 0x80, which becomes a sign bit. */
        uint64_t tiny = STEP - NEGATIVE_BYTES(PACK_FOUR(packus_epi16, step->sizes));
        /* Most tensors have no zeros, or have them everywhere, so this is predictable. */
        if (tiny > 0) {
            counts->tiny += tiny;
            counts->zero += ZERO_BYTES(PACK_FOUR(packs_epi32, step->sizes));
        }
    } else if (narrow_size(dtype) == 2) {
        Shorts a = AT(Shorts, raw, 0), b = AT(Shorts, raw, 1);
        int16_t limit = (int16_t)min_normal_bits(dtype);
        counts->positive += POSITIVE_BYTES(PACK(a, b));
        counts->zero += ZERO_BYTES(PACK(a & INT16_MAX, b & INT16_MAX));
        counts->tiny += NEGATIVE_BYTES(PACK((a & INT16_MAX) - limit, (b & INT16_MAX) - limit));
    } else {
        Chars bits = AT(Chars, raw, 0);
        counts->positive += POSITIVE_BYTES(bits);
        counts->zero += ZERO_BYTES(bits & INT8_MAX);
        counts->tiny += NEGATIVE_BYTES((bits & INT8_MAX) - (int8_t)min_normal_bits(dtype));
    }
}

#define total_of_lanes(dtype, count) (count)

#else

/* The lanes are as wide as the elements. A block has too few steps to overflow one. */
typedef struct {
    Words positive, zero, tiny;
} Counts;

#define COUNT_LANES(Lanes, lane, max)                                                              \
    UNROLLED for (size_t i = 0; i < sizeof(lane); i++)                                             \
    {                                                                                              \
        Lanes bits = AT(Lanes, raw, i), size = bits & (max);                                       \
        counts->positive += (Words)(-(bits > 0));                                                  \
        counts->zero += (Words)(-(size == 0));                                                     \
        counts->tiny += (Words)(-(size < (lane)min_normal_bits(dtype)));                           \
    }

HELPER void
count_step(TspDtype dtype, const char *raw, const Step *step, Counts *counts)
{
    (void)step;
    if (narrow_size(dtype) == 4) {
        COUNT_LANES(Ints, int32_t, INT32_MAX)
    } else if (narrow_size(dtype) == 2) {
        COUNT_LANES(Shorts, int16_t, INT16_MAX)
    } else {
        COUNT_LANES(Chars, int8_t, INT8_MAX)
    }
}

HELPER uint64_t
total_of_lanes(TspDtype dtype, Words counts)
{
    if (narrow_size(dtype) == 1)
        counts = (counts & 0xff00ff) + (counts >> 8 & 0xff00ff);
    uint32_t total = counts[0] + counts[1] + counts[2] + counts[3];
    return (total & 0xffff) + (total >> 16);
}

#endif
