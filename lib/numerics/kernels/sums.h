/* Kernels that count and sum one block for a summary. */
#pragma once

#include "counts.h"
#include "sketch.h"

/* Longer sums in single precision could be off by more than 1e-6. */
enum {
    RUN = 16 * STEP
};

typedef struct {
    Floats sum, absolute, squares;
} FloatSums;

HELPER void
sum_step(const Step *step, FloatSums *sums)
{
    const Floats *x = step->values, *size = step->sizes;
    Floats squares = x[0] * x[0];
    UNROLLED
    for (size_t i = 1; i < 4; i++)
        squares = multiply_add_floats(x[i], x[i], squares);
    sums->sum += (x[0] + x[1]) + (x[2] + x[3]);
    sums->absolute += (size[0] + size[1]) + (size[2] + size[3]);
    sums->squares += squares;
}

HELPER double
total_of_floats(Floats x)
{
    return total_of(half_of(x, 0) + half_of(x, 1));
}

/* Each step looks `lines` cache lines ahead. `sketch` is optional, and for steps of a whole row. */
HELPER void
sum_format(TspDtype dtype, const char *raw, Lookahead ahead, size_t lines, SketchPass *sketch,
           BlockSums *sums)
{
    size_t size = narrow_size(dtype);
    Extremes extremes = {AT(Floats, raw, 0), AT(Floats, raw, 0), AT(Floats, raw, 0)};
    FloatSums block = {{0}, {0}, {0}};
    Counts counts = {0};
    for (const char *start = raw; raw < start + BLOCK * size;) {
        FloatSums run = {{0}, {0}, {0}};
        for (const char *run_end = raw + RUN * size; raw < run_end; raw += STEP * size) {
            look_ahead(&ahead, STEP, lines);
            Step step;
            load_step(dtype, raw, &step);
            count_step(dtype, raw, &step, &counts);
            extremes_step(dtype, raw, &extremes);
            sum_step(&step, &run);
            if (sketch != NULL)
                sketch_next_row(sketch, true, start);
        }
        block.sum += run.sum;
        block.absolute += run.absolute;
        block.squares += run.squares;
    }
    double scale = step_scale(dtype);
    sums->sum = scale * total_of_floats(block.sum);
    sums->absolute = scale * total_of_floats(block.absolute);
    sums->squares = scale * scale * total_of_floats(block.squares);
    sums->positive = total_of_lanes(dtype, counts.positive);
    sums->zero = total_of_lanes(dtype, counts.zero);
    sums->tiny = total_of_lanes(dtype, counts.tiny);
    if (finish_extremes(dtype, extremes, sums))
        sums->squares = NAN;
}

#define SUM_AS(dtype)                                                                              \
    sum_format(dtype, raw, ahead, (STEP * narrow_size(dtype) + 63) / 64, NULL, sums)

KERNEL void
sum_narrow(TspDtype dtype, const void *raw, Lookahead ahead, BlockSums *sums)
{
    /* clang-format off */
    switch (dtype) {
    case TSP_F16:        SUM_AS(TSP_F16); break;
    case TSP_BF16:       SUM_AS(TSP_BF16); break;
    case TSP_F8E4M3FN:   SUM_AS(TSP_F8E4M3FN); break;
    case TSP_F8E4M3FNUZ: SUM_AS(TSP_F8E4M3FNUZ); break;
    case TSP_F8E5M2:     SUM_AS(TSP_F8E5M2); break;
    case TSP_F8E5M2FNUZ: SUM_AS(TSP_F8E5M2FNUZ); break;
    default:             SUM_AS(TSP_F32); break;
    }
    /* clang-format on */
}

KERNEL void
sum_and_sketch(const void *raw, uint64_t block, Lookahead ahead, BlockSums *sums, double *lanes)
{
    uint64_t seed = sketch_hash(block);
    BlockLanes found;
    if (STEP == TSP_SKETCH_LANES) {
        SketchPass pass = sketch_start(seed, 0);
        sum_format(TSP_F32, raw, ahead, STEP / 16, &pass, sums);
        sketch_end(&pass, &found);
    } else {
        /* Too few registers for one loop. Each fetches half, so that memory is never idle. */
        Lookahead first = {ahead.address, (ahead.step + 1) / 2};
        Lookahead second = {first.address + BLOCK * first.step, first.step};
        sum_format(TSP_F32, raw, first, 1, NULL, sums);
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
