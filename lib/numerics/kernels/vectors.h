/* The vectors that kernels are written in. */
#pragma once

#include "kernels.h"

#include <math.h>

#if defined(KERNELS_AVX512)
#include <immintrin.h>
#define VECTOR_BYTES 64
#define KERNEL static inline __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,popcnt")))
#elif defined(KERNELS_AVX2)
#include <immintrin.h>
#define VECTOR_BYTES 32
#define KERNEL static inline __attribute__((target("avx2,f16c,fma,popcnt")))
#else
#define VECTOR_BYTES 16
#define KERNEL static inline
#endif

/* Inlined, so that a constant argument selects the code. */
#define HELPER KERNEL __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

enum {
    DOUBLES = VECTOR_BYTES / 8,
    FLOATS = VECTOR_BYTES / 4,
    SHORTS = VECTOR_BYTES / 2
};

#define VECTOR __attribute__((vector_size(VECTOR_BYTES)))
typedef double Doubles VECTOR;
typedef float Floats VECTOR;
typedef int64_t Longs VECTOR;
typedef int32_t Ints VECTOR;
typedef uint32_t Words VECTOR;
typedef int16_t Shorts VECTOR;
typedef uint16_t Halves VECTOR;
typedef int8_t Chars VECTOR;
typedef uint8_t UnsignedChars VECTOR;

/* The `index`th object of `type` from `base`, which needs no alignment. */
#define AT(type, base, index)                                                                      \
    (((struct __attribute__((packed, may_alias)) { type item; } *)(base))[index].item)

#define SELECT(type, mask, a, b) ((type)(((Ints)(mask) & (Ints)(a)) | (~(Ints)(mask) & (Ints)(b))))

#if defined(KERNELS_AVX512)

typedef __m512i Packed;
#define INTRINSIC(name, a, b) _mm512_##name((Packed)(a), (Packed)(b))
#define min_floats _mm512_min_ps
#define max_floats _mm512_max_ps
#define min_doubles _mm512_min_pd
#define max_doubles _mm512_max_pd
#define multiply_add_floats _mm512_fmadd_ps
#define multiply_add _mm512_fmadd_pd
#define total_of _mm512_reduce_add_pd
#define largest_of _mm512_reduce_max_pd
#define load_bytes_high(bytes) ((Halves)_mm512_cvtepu8_epi16(AT(__m256i, bytes, 0)) << 8)
#define load_halves(halves) _mm512_cvtph_ps(AT(__m256i, halves, 0))
#define load_floats(floats) ((Doubles)_mm512_cvtps_pd(AT(__m256, floats, 0)))

#elif defined(KERNELS_AVX2)

typedef __m256i Packed;
#define INTRINSIC(name, a, b) _mm256_##name((Packed)(a), (Packed)(b))
#define min_floats _mm256_min_ps
#define max_floats _mm256_max_ps
#define min_doubles _mm256_min_pd
#define max_doubles _mm256_max_pd
#define multiply_add_floats _mm256_fmadd_ps
#define multiply_add _mm256_fmadd_pd
#define load_bytes_high(bytes) ((Halves)_mm256_cvtepu8_epi16(AT(__m128i, bytes, 0)) << 8)
#define load_halves(halves) _mm256_cvtph_ps(AT(__m128i, halves, 0))
#define load_floats(floats) ((Doubles)_mm256_cvtps_pd(AT(__m128, floats, 0)))

HELPER double
total_of(Doubles x)
{
    __m128d pair = _mm256_castpd256_pd128(x) + _mm256_extractf128_pd(x, 1);
    return pair[0] + pair[1];
}

HELPER double
largest_of(Doubles x)
{
    __m128d pair = _mm_max_pd(_mm256_castpd256_pd128(x), _mm256_extractf128_pd(x, 1));
    return pair[0] > pair[1] ? pair[0] : pair[1];
}

#else

#define min_floats(a, b) SELECT(Floats, (a) < (b), a, b)
#define max_floats(a, b) SELECT(Floats, (a) > (b), a, b)
#define min_doubles(a, b) SELECT(Doubles, (a) < (b), a, b)
#define max_doubles(a, b) SELECT(Doubles, (a) > (b), a, b)
#define multiply_add_floats(a, b, c) ((a) * (b) + (c))
#define multiply_add(a, b, c) ((a) * (b) + (c))

HELPER double
total_of(Doubles x)
{
    return x[0] + x[1];
}

HELPER double
largest_of(Doubles x)
{
    return x[0] > x[1] ? x[0] : x[1];
}

HELPER Halves
load_bytes_high(const void *bytes)
{
    typedef uint8_t Few __attribute__((vector_size(SHORTS)));
    return __builtin_convertvector(AT(Few, bytes, 0), Halves) << 8;
}

HELPER Floats
load_halves(const void *halves)
{
    typedef uint16_t Few __attribute__((vector_size(2 * FLOATS)));
    Words bits = __builtin_convertvector(AT(Few, halves, 0), Words);
    Ints magnitude = (Ints)(bits & 0x7fff);
    /* Rebias the exponent, and as much again for Inf and NaN. A subnormal counts steps of 2^-24. */
    Ints normal = (magnitude << 13) + (112 << 23) + ((magnitude >= 0x7c00) & (112 << 23));
    Floats subnormal = __builtin_convertvector(magnitude, Floats) * 0x1p-24f;
    return (Floats)(SELECT(Words, magnitude < 0x400, subnormal, normal) | (bits & 0x8000) << 16);
}

HELPER Doubles
load_floats(const void *floats)
{
    typedef float Few __attribute__((vector_size(4 * DOUBLES)));
    return __builtin_convertvector(AT(Few, floats, 0), Doubles);
}

#endif

HELPER Doubles
load_doubles(const double *x)
{
    return AT(Doubles, x, 0);
}

HELPER Doubles
splat(double value)
{
    return value - (Doubles){0};
}

/* Which lanes of Doubles passed a test, and for each lane how often it has. */
#if defined(KERNELS_AVX512)

typedef __mmask8 Mask;
#define is_less(a, b) _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ)
#define is_equal(a, b) _mm512_cmp_pd_mask(a, b, _CMP_EQ_OQ)
#define keep(mask, x) ((Doubles)_mm512_maskz_mov_pd(mask, x))
#define choose(mask, a, b) _mm512_mask_mov_pd(b, mask, a)

typedef uint64_t Counter;
#define count_passed(counter, mask) ((counter) += __builtin_popcount(mask))
#define total_count(counter) (counter)

#else

typedef Words Mask; /* With 64-bit lanes, GCC makes scalar code for SSE2. */
#define is_less(a, b) ((Mask)((a) < (b)))
#define is_equal(a, b) ((Mask)((a) == (b)))
#define keep(mask, x) ((Doubles)((mask) & (Mask)(x)))
#define choose(mask, a, b) SELECT(Doubles, mask, a, b)

typedef Words Counter;
#define count_passed(counter, mask) ((counter) -= (mask))

HELPER uint64_t
total_count(Counter counter)
{
    uint32_t total = 0;
    for (int lane = 0; lane < FLOATS; lane++)
        total += counter[lane];
    return total / 2;
}

#endif

HELPER Doubles
magnitudes(Doubles x)
{
    return (Doubles)((Longs)x & INT64_MAX);
}

HELPER Mask
is_finite(Doubles x)
{
    return is_less(magnitudes(x), splat(INFINITY));
}

/* Brings `lines` cache lines to the second-level cache, and moves on by `elements`. */
HELPER void
look_ahead(Lookahead *ahead, size_t elements, size_t lines)
{
    UNROLLED
    for (size_t line = 0; line < lines; line++)
        __builtin_prefetch((const void *)(ahead->address + 64 * line), 0, 2);
    ahead->address += ahead->step * elements;
}
