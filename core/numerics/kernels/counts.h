/*
 * Counts the positive, zero and tiny elements in four vectors' worth of floats. Bit patterns
 * compare as the values do. Counting is half the work of a summary, so the wide paths have their
 * own way.
 */
#pragma once

#include "vectors.h"

#if defined(KERNELS_AVX512)
typedef __m512i Packed;
#define PACK(how, a, b) _mm512_##how((Packed)(a), (Packed)(b))
#define POSITIVE_BYTES(x) _mm512_cmpgt_epi8_mask(x, (Packed){0})
#define ZERO_BYTES(x) _mm512_cmpeq_epi8_mask(x, (Packed){0})
#define NEGATIVE_BYTES(x) _mm512_movepi8_mask(x)
#elif defined(KERNELS_AVX2)
typedef __m256i Packed;
#define PACK(how, a, b) _mm256_##how((Packed)(a), (Packed)(b))
#define POSITIVE_BYTES(x) NEGATIVE_BYTES(_mm256_cmpgt_epi8(x, (Packed){0}))
#define ZERO_BYTES(x) NEGATIVE_BYTES(_mm256_cmpeq_epi8(x, (Packed){0}))
#define NEGATIVE_BYTES(x) (unsigned)_mm256_movemask_epi8(x)
#endif

#if defined(PACK)

typedef struct {
    uint64_t positive, zero, normal;
} Counts;

/* Packing with saturation keeps signs and zeros, so that one comparison judges four vectors. */
HELPER void
count_step(NarrowFormat format, const char *raw, uint32_t min_normal, Counts *counts)
{
    Packed bits[2], magnitude[2], normal[2];
    UNROLLED
    for (size_t i = 0; i < 2; i++) {
        if (format == NARROW_F32) {
            Ints a = AT(Ints, raw, 2 * i), b = AT(Ints, raw, 2 * i + 1);
            bits[i] = PACK(packs_epi32, a, b);
            magnitude[i] = PACK(packs_epi32, a & INT32_MAX, b & INT32_MAX);
            /* The top half of a normal magnitude is at least 0x80, which becomes a sign bit. */
            normal[i] = PACK(packus_epi16, a & INT32_MAX, b & INT32_MAX);
        } else {
            bits[i] = AT(Packed, raw, i);
            magnitude[i] = (Packed)((Shorts)bits[i] & INT16_MAX);
            normal[i] = (Packed)((int16_t)(min_normal - 1) - (Shorts)magnitude[i]);
        }
    }
    counts->positive += __builtin_popcountll(POSITIVE_BYTES(PACK(packs_epi16, bits[0], bits[1])));
    counts->zero += __builtin_popcountll(ZERO_BYTES(PACK(packs_epi16, magnitude[0], magnitude[1])));
    counts->normal += __builtin_popcountll(NEGATIVE_BYTES(PACK(packs_epi16, normal[0], normal[1])));
    /* Keeps GCC from mixing this with the sums, for which it lacks the registers. */
    __asm__ volatile("" : "+r"(counts->positive), "+r"(counts->zero), "+r"(counts->normal));
}

HELPER void
finish_counts(const Counts *counts, BlockSums *sums)
{
    sums->positive = counts->positive;
    sums->zero = counts->zero;
    sums->tiny = BLOCK - counts->normal;
}

#else

/* The lanes are 32 or 16 bits wide, as the elements are. */
typedef struct {
    Ints positive, zero, tiny;
} Counts;

HELPER void
count_step(NarrowFormat format, const char *raw, uint32_t min_normal, Counts *counts)
{
    size_t vectors = format == NARROW_F32 ? 4 : 2;
    UNROLLED
    for (size_t i = 0; i < vectors; i++) {
        if (format == NARROW_F32) {
            Ints bits = AT(Ints, raw, i), magnitude = bits & INT32_MAX;
            counts->positive -= bits > 0;
            counts->zero -= magnitude == 0;
            counts->tiny -= magnitude < (int32_t)min_normal;
        } else {
            Shorts bits = AT(Shorts, raw, i), magnitude = bits & INT16_MAX;
            counts->positive = (Ints)((Shorts)counts->positive - (bits > 0));
            counts->zero = (Ints)((Shorts)counts->zero - (magnitude == 0));
            counts->tiny = (Ints)((Shorts)counts->tiny - (magnitude < (int16_t)min_normal));
        }
    }
}

HELPER uint64_t
total_of_either_width(Ints counts)
{
    int32_t total = 0;
    for (int lane = 0; lane < FLOATS; lane++)
        total += counts[lane];
    return (total & 0xffff) + (total >> 16);
}

HELPER void
finish_counts(const Counts *counts, BlockSums *sums)
{
    sums->positive = total_of_either_width(counts->positive);
    sums->zero = total_of_either_width(counts->zero);
    sums->tiny = total_of_either_width(counts->tiny);
}

#endif
