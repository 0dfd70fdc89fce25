/* Kernels that count and sum one block for a summary. */
#pragma once

#include "counts.h"
#include "sketch.h"

enum {
    STEP = 4 * FLOATS, /* Elements in one turn of the narrow loop. */
    RUN = 16 * STEP    /* Longer sums in single precision could be off by more than 1e-6. */
};

typedef struct {
    Floats sum, absolute, squares;
} FloatSums;

/* Four vectors of values and their magnitudes, in no particular order. */
HELPER void
load_step(NarrowFormat format, const char *raw, Floats x[4], Floats size[4])
{
    UNROLLED
    for (size_t i = 0; i < 4; i++) {
        if (format == NARROW_F32)
            x[i] = AT(Floats, raw, i);
        else if (format == NARROW_F16)
            x[i] = load_halves(raw + i * 2 * FLOATS);
        else
            x[i] = (Floats)(i % 2 ? AT(Words, raw, i / 2) << 16 : AT(Words, raw, i / 2) & ~0xffffu);
        size[i] = (Floats)((Ints)x[i] & INT32_MAX);
    }
}

HELPER void
sum_step(const Floats x[4], const Floats size[4], FloatSums *sums)
{
    Floats squares = x[0] * x[0];
    UNROLLED
    for (size_t i = 1; i < 4; i++)
        squares = multiply_add_floats(x[i], x[i], squares);
    sums->sum += (x[0] + x[1]) + (x[2] + x[3]);
    sums->absolute += (size[0] + size[1]) + (size[2] + size[3]);
    sums->squares += squares;
}

HELPER Doubles
half_of(Floats x, size_t half)
{
    return load_floats((const float *)&x + half * DOUBLES);
}

/* `sketch` is optional, and for where a step is a whole row. */
HELPER void
sum_format(NarrowFormat format, const char *raw, Lookahead ahead, size_t lines, SketchTrip *sketch,
           BlockSums *sums)
{
    size_t size = format == NARROW_F32 ? 4 : 2;
    Floats min = INFINITY - (Floats){0}, max = -min;
    FloatSums block = {{0}, {0}, {0}};
    Counts counts = {0};
    for (const char *start = raw; raw < start + BLOCK * size;) {
        FloatSums run = {{0}, {0}, {0}};
        for (const char *run_end = raw + RUN * size; raw < run_end; raw += STEP * size) {
            look_ahead(&ahead, STEP, lines);
            Floats x[4], sizes[4];
            load_step(format, raw, x, sizes);
            count_step(format, raw, x, sizes, &counts);
            sum_step(x, sizes, &run);
            Floats low = min_floats(x[0], x[1]), other_low = min_floats(x[2], x[3]);
            Floats high = max_floats(x[0], x[1]), other_high = max_floats(x[2], x[3]);
            low = min_floats(low, other_low);
            high = max_floats(high, other_high);
            min = min_floats(min, low);
            max = max_floats(max, high);
            if (sketch != NULL)
                sketch_next_row(sketch, true, start);
        }
        block.sum += run.sum;
        block.absolute += run.absolute;
        block.squares += run.squares;
    }
    *sums = (BlockSums){
        .min = -largest_of(-min_doubles(half_of(min, 0), half_of(min, 1))),
        .max = largest_of(max_doubles(half_of(max, 0), half_of(max, 1))),
        .sum = total_of(half_of(block.sum, 0) + half_of(block.sum, 1)),
        .absolute = total_of(half_of(block.absolute, 0) + half_of(block.absolute, 1)),
        .squares = total_of(half_of(block.squares, 0) + half_of(block.squares, 1)),
    };
    finish_counts(&counts, sums);
}

KERNEL void
sum_narrow(NarrowFormat format, const void *raw, Lookahead ahead, BlockSums *sums)
{
    if (format == NARROW_F16)
        sum_format(NARROW_F16, raw, ahead, (STEP + 31) / 32, NULL, sums);
    else if (format == NARROW_BF16)
        sum_format(NARROW_BF16, raw, ahead, (STEP + 31) / 32, NULL, sums);
    else
        sum_format(NARROW_F32, raw, ahead, STEP / 16, NULL, sums);
}

KERNEL void
sum_and_sketch(const void *raw, uint64_t block, Lookahead ahead, BlockSums *sums, double *lanes)
{
    uint64_t seed = sketch_hash(block);
    BlockLanes found;
    if (STEP == TSP_SKETCH_LANES) {
        SketchTrip trip = sketch_start(seed, 0);
        sum_format(NARROW_F32, raw, ahead, STEP / 16, &trip, sums);
        sketch_end(&trip, &found);
    } else {
        /* Too few registers for one loop. Each fetches half, so that memory is never idle. */
        Lookahead first = {ahead.address, (ahead.step + 1) / 2};
        Lookahead second = {first.address + BLOCK * first.step, first.step};
        sum_format(NARROW_F32, raw, first, 1, NULL, sums);
        sketch_rows(true, raw, ROWS, seed, second, &found);
    }
    if (single_precision_sufficed(sums))
        sketch_add(&found, seed, lanes);
}

KERNEL uint64_t
count_below(const float *x, float limit)
{
    uint32_t below = 0;
    for (size_t i = 0; i < BLOCK; i++)
        below += fabsf(x[i]) < limit;
    return below;
}

KERNEL void
sum_doubles(const double *x, size_t count, double shift, double min_normal, Lookahead ahead,
            DoubleSums *sums)
{
    Doubles min = splat(shift), max = min;
    Doubles sum = {0}, absolute = {0}, squares = {0}, shifted_squares = {0};
    Counter finite = {0}, positive = {0}, zero = {0}, tiny = {0};
    for (size_t i = 0; i < count; i += DOUBLES) {
        look_ahead(&ahead, DOUBLES, 1);
        Doubles any = load_doubles(x + i);
        Mask usable = is_finite(any);
        Doubles value = keep(usable, any), shifted = keep(usable, any - shift);
        Doubles member = choose(usable, any, splat(shift));
        count_passed(finite, usable);
        count_passed(positive, is_less(splat(0), value));
        count_passed(zero, is_equal(any, splat(0)));
        count_passed(tiny, is_less(magnitudes(any), splat(min_normal)));
        min = min_doubles(min, member);
        max = max_doubles(max, member);
        sum += shifted;
        absolute += magnitudes(value);
        squares = multiply_add(value, value, squares);
        shifted_squares = multiply_add(shifted, shifted, shifted_squares);
    }
    *sums = (DoubleSums){
        .sums = {-largest_of(-min), largest_of(max), total_of(sum), total_of(absolute),
                 total_of(squares), total_count(positive), total_count(zero), total_count(tiny)},
        .shifted_squares = total_of(shifted_squares),
        .finite = total_count(finite),
    };
}

KERNEL uint64_t
count_equal(const double *x, size_t count, double value)
{
    Counter equal = {0};
    for (size_t i = 0; i < count; i += DOUBLES)
        count_passed(equal, is_equal(load_doubles(x + i), splat(value)));
    return total_count(equal);
}
