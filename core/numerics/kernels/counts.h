/*
 * Counts the positive, zero and tiny elements in four vectors' worth of floats. Bit patterns
 * compare as the values do. Counting is half the work of a summary, so the wide paths have their
 * own way.
 */
#pragma once

#include "vectors.h"

HELPER int32_t
min_normal(NarrowFormat format)
{
    return format == NARROW_F32 ? 0x800000 : format == NARROW_F16 ? 0x400 : 0x80;
}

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
    uint64_t positive, zero, tiny;
} Counts;

/* Four vectors as one of bytes. Packing with saturation keeps signs and zeros. */
HELPER Packed
pack_floats(Floats a, Floats b, Floats c, Floats d)
{
    return PACK(packs_epi16, PACK(packs_epi32, a, b), PACK(packs_epi32, c, d));
}

HELPER void
count_f32(const Floats x[4], const Floats size[4], Counts *counts)
{
    /* The top half of a normal magnitude is at least 0x80, which becomes a sign bit. */
    Packed normal = PACK(packs_epi16, PACK(packus_epi16, size[0], size[1]),
                         PACK(packus_epi16, size[2], size[3]));
    uint64_t tiny = 4 * FLOATS - __builtin_popcountll(NEGATIVE_BYTES(normal));
    counts->positive += __builtin_popcountll(POSITIVE_BYTES(pack_floats(x[0], x[1], x[2], x[3])));
    /* Most tensors have no zeros, or have them everywhere, so this is predictable. */
    if (tiny > 0) {
        counts->tiny += tiny;
        counts->zero +=
            __builtin_popcountll(ZERO_BYTES(pack_floats(size[0], size[1], size[2], size[3])));
    }
}

HELPER void
count_step(NarrowFormat format, const char *raw, const Floats x[4], const Floats size[4],
           Counts *counts)
{
    if (format == NARROW_F32) {
        count_f32(x, size, counts);
        return;
    }
    Shorts a = AT(Shorts, raw, 0), b = AT(Shorts, raw, 1), size_a = a & INT16_MAX,
           size_b = b & INT16_MAX;
    int16_t limit = (int16_t)min_normal(format);
    counts->positive += __builtin_popcountll(POSITIVE_BYTES(PACK(packs_epi16, a, b)));
    counts->zero += __builtin_popcountll(ZERO_BYTES(PACK(packs_epi16, size_a, size_b)));
    counts->tiny +=
        __builtin_popcountll(NEGATIVE_BYTES(PACK(packs_epi16, size_a - limit, size_b - limit)));
}

HELPER void
finish_counts(const Counts *counts, BlockSums *sums)
{
    sums->positive = counts->positive;
    sums->zero = counts->zero;
    sums->tiny = counts->tiny;
}

#else

/* The lanes are 32 or 16 bits wide, as the elements are. */
typedef struct {
    Ints positive, zero, tiny;
} Counts;

HELPER void
count_step(NarrowFormat format, const char *raw, const Floats x[4], const Floats size[4],
           Counts *counts)
{
    size_t vectors = format == NARROW_F32 ? 4 : 2;
    UNROLLED
    for (size_t i = 0; i < vectors; i++) {
        if (format == NARROW_F32) {
            Ints bits = (Ints)x[i], magnitude = (Ints)size[i];
            counts->positive -= bits > 0;
            counts->zero -= magnitude == 0;
            counts->tiny -= magnitude < min_normal(format);
        } else {
            Shorts bits = AT(Shorts, raw, i), magnitude = bits & INT16_MAX;
            counts->positive = (Ints)((Shorts)counts->positive - (bits > 0));
            counts->zero = (Ints)((Shorts)counts->zero - (magnitude == 0));
            counts->tiny = (Ints)((Shorts)counts->tiny - (magnitude < (int16_t)min_normal(format)));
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
