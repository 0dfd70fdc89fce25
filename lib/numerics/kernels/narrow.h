/* Loads floats of 32 bits or fewer a step at a time, and finds their range. */
#pragma once

#include "widen.h"

enum {
    STEP = 4 * FLOATS
};

/* Values and their magnitudes, in no particular order, and divided by step_scale(). */
typedef struct {
    Floats values[4], sizes[4];
} Step;

HELPER size_t
narrow_size(TspDtype dtype)
{
    return dtype == TSP_F32 ? 4 : dtype == TSP_F16 || dtype == TSP_BF16 ? 2 : 1;
}

HELPER bool
is_e4m3(TspDtype dtype)
{
    return dtype == TSP_F8E4M3FN || dtype == TSP_F8E4M3FNUZ;
}

HELPER int32_t
min_normal_bits(TspDtype dtype)
{
    if (narrow_size(dtype) == 1)
        return is_e4m3(dtype) ? 8 : 4;
    return dtype == TSP_F32 ? 0x800000 : dtype == TSP_F16 ? 0x400 : 0x80;
}

HELPER double
step_scale(TspDtype dtype)
{
    return dtype == TSP_F8E5M2FNUZ ? 0.5 : fp8_scale(dtype);
}

/*
 * An 8-bit float is only shifted into an f16. So its own kind of NaN is left for the range to find,
 * and the top binade of f8e5m2fnuz looks non-finite, so its block is summed in doubles.
 */
HELPER void
load_step(TspDtype dtype, const char *raw, Step *step)
{
    Halves halves[2];
    if (narrow_size(dtype) == 1) {
        Halves odd = AT(Halves, raw, 0), even = odd << 8;
        halves[0] = is_e4m3(dtype) ? (Halves)((Shorts)even >> 1) & 0xbf80 : even;
        halves[1] = is_e4m3(dtype) ? (Halves)((Shorts)odd >> 1) & 0xbf80 : odd & 0xff00;
        raw = (const char *)halves;
    }
    UNROLLED
    for (size_t i = 0; i < 4; i++) {
        if (dtype == TSP_F32)
            step->values[i] = AT(Floats, raw, i);
        else if (dtype != TSP_BF16)
            step->values[i] = load_halves(raw + i * 2 * FLOATS);
        else
            step->values[i] =
                (Floats)(i % 2 ? AT(Words, raw, i / 2) << 16 : AT(Words, raw, i / 2) & ~0xffffu);
        step->sizes[i] = (Floats)((Ints)step->values[i] & INT32_MAX);
    }
}

/*
 * Elements among which are the smallest and the largest. Of types below 32 bits they are the
 * extreme bit patterns, signed and unsigned, since more of those fit in a vector than values do.
 */
typedef struct {
    Floats low, high, unsigned_high;
} Extremes;

#if defined(INTRINSIC)
#define LOWER(Lanes, suffix, a, b) (Floats) INTRINSIC(min_##suffix, a, b)
#define HIGHER(Lanes, suffix, a, b) (Floats) INTRINSIC(max_##suffix, a, b)
#else
#define LOWER(Lanes, suffix, a, b) SELECT(Floats, (Lanes)(a) < (Lanes)(b), a, b)
#define HIGHER(Lanes, suffix, a, b) SELECT(Floats, (Lanes)(a) > (Lanes)(b), a, b)
#endif

HELPER void
extremes_step(TspDtype dtype, const char *raw, Extremes *found)
{
    UNROLLED
    for (size_t i = 0; i < 4; i += 2) {
        if (dtype == TSP_F32) {
            Floats a = AT(Floats, raw, i), b = AT(Floats, raw, i + 1);
            Floats low = min_floats(a, b), high = max_floats(a, b);
            found->low = min_floats(found->low, low);
            found->high = max_floats(found->high, high);
        } else if (narrow_size(dtype) == 2) {
            Floats bits = AT(Floats, raw, i / 2);
            found->low = LOWER(Shorts, epi16, found->low, bits);
            found->high = HIGHER(Shorts, epi16, found->high, bits);
            found->unsigned_high = HIGHER(Halves, epu16, found->unsigned_high, bits);
        } else if (i == 0) {
            Floats bits = AT(Floats, raw, 0);
            found->low = LOWER(Chars, epi8, found->low, bits);
            found->high = HIGHER(Chars, epi8, found->high, bits);
            found->unsigned_high = HIGHER(UnsignedChars, epu8, found->unsigned_high, bits);
        }
    }
}

HELPER Doubles
half_of(Floats x, size_t half)
{
    return load_floats((const float *)&x + half * DOUBLES);
}

/* Sets the range, and returns whether the block has an 8-bit NaN that load_step() overlooks. */
HELPER bool
finish_extremes(TspDtype dtype, Extremes found, BlockSums *sums)
{
    Floats min = found.low, max = found.high;
    if (dtype != TSP_F32) {
        Floats patterns[4] = {found.low, found.high, found.unsigned_high, found.low};
        min = INFINITY - (Floats){0};
        max = -min;
        UNROLLED
        for (size_t at = 0; at < 3; at += narrow_size(dtype)) {
            Step step;
            load_step(dtype, (const char *)&patterns[at], &step);
            UNROLLED
            for (size_t i = 0; i < 4; i++) {
                min = min_floats(min, step.values[i]);
                max = max_floats(max, step.values[i]);
            }
        }
    }
    sums->min = step_scale(dtype) * -largest_of(-min_doubles(half_of(min, 0), half_of(min, 1)));
    sums->max = step_scale(dtype) * largest_of(max_doubles(half_of(max, 0), half_of(max, 1)));

    if (dtype == TSP_F8E4M3FN)
        return sums->min < -448 || sums->max > 448;
    if (dtype != TSP_F8E4M3FNUZ && dtype != TSP_F8E5M2FNUZ)
        return false;
    Chars nans = (Chars)found.low == INT8_MIN;
    int64_t any = 0;
    for (int lane = 0; lane < DOUBLES; lane++)
        any |= ((Longs)nans)[lane];
    return any != 0;
}
