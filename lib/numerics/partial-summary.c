/*
 * Summarizes a chunk, block by block. A whole block of a narrow type is first summed in single
 * precision. If that proves unsafe, and for every other block, the work is done in doubles.
 */
#include "partial-summary.h"

#include "decode.h"
#include "histogram.h"

/* Added to a block's number, so that imaginary parts are projected independently of real ones. */
#define IMAGINARY_BLOCKS (UINT64_C(1) << 56)

typedef union {
    float floats[BLOCK];
    double doubles[BLOCK];
} BlockBuffer;

typedef struct {
    const char *raw;
    uint64_t start;
    size_t count;
} ElementBlock;

/* Blocks for which single precision was enough. Their sums can be added with no scaling. */
typedef struct {
    uint64_t count;
    double sum, absolute, squares;
} PlainSums;

void
partial_summary_init(PartialSummary *partial, bool sketch)
{
    static const double zeros[TSP_SKETCH_LANES];
    for (int kind = 0; kind < NONFINITE_KINDS; kind++) {
        partial->nonfinite[kind] = 0;
        partial->first[kind] = -1;
    }
    partial->positive = partial->zero = partial->tiny = 0;
    partial->min = INFINITY;
    partial->max = -INFINITY;
    partial->min_key = UINT64_MAX;
    partial->max_key = 0;
    partial->absolute = partial->squares = wide(0);
    partial->moments = (Moments){0, wide(0), wide(0)};
    partial->sketched = sketch;
    if (sketch)
        copy_lanes(partial->lanes, zeros);
}

static void
add_counts(PartialSummary *partial, const BlockSums *sums)
{
    partial->positive += sums->positive;
    partial->zero += sums->zero;
    partial->tiny += sums->tiny;
    partial->min = sums->min < partial->min ? sums->min : partial->min;
    partial->max = sums->max > partial->max ? sums->max : partial->max;
}

static void
add_sums(PartialSummary *partial, const Moments *moments, WideDouble absolute, WideDouble squares)
{
    moments_merge(&partial->moments, moments);
    partial->absolute = wide_add(partial->absolute, absolute);
    partial->squares = wide_add(partial->squares, squares);
}

static void
sum_narrow(const SummaryTask *task, const ElementBlock *block, BlockBuffer *scratch,
           BlockSums *sums, double *lanes)
{
    const Kernels *kernels = task->kernels;
    TspDtype dtype = task->info->dtype;
    Lookahead ahead = lookahead_from(block->raw, task->info->size);
    const void *floats = block->raw;
    if (dtype != TSP_F32 && (task->sketch || task->info->type_class != TSP_CLASS_FLOAT)) {
        kernels->to_floats(dtype, block->raw, BLOCK, scratch->floats);
        floats = scratch->floats;
        dtype = TSP_F32;
    }

    if (task->sketch)
        kernels->sum_and_sketch(floats, block->start / BLOCK, ahead, sums, lanes);
    else
        kernels->sum_narrow(dtype, floats, ahead, sums);
}

static bool
partial_summary_narrow(const SummaryTask *task, const ElementBlock *block, BlockBuffer *scratch,
                       PartialSummary *partial, PlainSums *plain)
{
    BlockSums sums;
    sum_narrow(task, block, scratch, &sums, partial->lanes);
    if (!single_precision_sufficed(&sums))
        return false;
    /* A subnormal of a type with fewer exponents is normal in f32, so count on the raw bits. */
    if (task->sketch && task->info->min_normal > FLT_MIN)
        sums.tiny = task->kernels->count_below(scratch->floats, (float)task->info->min_normal);
    add_counts(partial, &sums);
    plain->count += BLOCK;
    plain->sum += sums.sum;
    plain->absolute += sums.absolute;
    plain->squares += sums.squares;
    return true;
}

static void
partial_summary_nonfinite(const SummaryTask *task, const ElementBlock *block, const double *x,
                          uint64_t finite, PartialSummary *partial)
{
    static const double examples[NONFINITE_KINDS] = {NAN, INFINITY, -INFINITY};
    size_t padded = (block->count + PAD - 1) / PAD * PAD;
    uint64_t counts[NONFINITE_KINDS];
    counts[PLUS_INFINITY] = task->kernels->count_equal(x, padded, INFINITY);
    counts[MINUS_INFINITY] = task->kernels->count_equal(x, padded, -INFINITY);
    counts[NOT_A_NUMBER] = block->count - finite - counts[PLUS_INFINITY] - counts[MINUS_INFINITY];
    for (int kind = 0; kind < NONFINITE_KINDS; kind++) {
        partial->nonfinite[kind] += counts[kind];
        if (counts[kind] > 0 &&
            traversal_may_precede(task->traversal, block->start, partial->first[kind]))
            traversal_find(task->traversal, block->start, x, block->count, examples[kind],
                           &partial->first[kind]);
    }
}

static void
partial_summary_long_integers(TspDtype dtype, const ElementBlock *block, PartialSummary *partial)
{
    uint64_t min = partial->min_key, max = partial->max_key;
    for (size_t i = 0; i < block->count; i++) {
        uint64_t key = long_integer_bits(block->raw, i) + integer_key_offset(dtype);
        min = key < min ? key : min;
        max = key > max ? key : max;
    }
    partial->min_key = min;
    partial->max_key = max;
}

/* May change `x`, which holds the block's values. */
static void
partial_summary_doubles(const SummaryTask *task, const ElementBlock *block, double *x,
                        PartialSummary *partial)
{
    size_t padded = pad_with_nan(x, block->count), member = 0;
    while (member < block->count && !isfinite(x[member]))
        member++;
    if (member == block->count) {
        partial_summary_nonfinite(task, block, x, 0, partial);
        return;
    }

    /* Any element serves as the shift: cancellation is at most BLOCK times that of the mean. */
    Lookahead ahead = lookahead_from(block->raw, task->info->size);
    DoubleSums found;
    const BlockSums *sums = &found.sums;
    double min_normal = task->info->epsilon > 0 ? task->info->min_normal : 1;
    task->kernels->sum_doubles(x, padded, x[member], min_normal, ahead, &found);
    add_counts(partial, sums);
    if (found.finite < block->count)
        partial_summary_nonfinite(task, block, x, found.finite, partial);

    int exponent = exponent_to_remove(sums->max > -sums->min ? sums->max : -sums->min);
    if (exponent != 0) {
        remove_exponent(x, padded, exponent);
        task->kernels->sum_doubles(x, padded, x[member], min_normal, ahead, &found);
    }
    Moments moments =
        moments_from_sums(found.finite, x[member], sums->sum, found.shifted_squares, exponent);
    add_sums(partial, &moments, wide_scaled(sums->absolute, exponent),
             wide_scaled(sums->squares, 2 * exponent));
}

static void
sketch_block(const SummaryTask *task, double *x, size_t count, uint64_t number,
             PartialSummary *partial)
{
    task->kernels->sketch_doubles(x, pad_with_nan(x, count), number, partial->lanes);
}

/* Magnitudes alone would hide a wrong phase. */
static __attribute__((noinline)) void
sketch_complex(const SummaryTask *task, const ElementBlock *block, const double *magnitudes,
               PartialSummary *partial)
{
    double x[BLOCK];
    for (int part = 0; part < 2; part++) {
        decode_parts(task->kernels, task->info->dtype, block->raw, block->count, part, x);
        for (size_t i = 0; i < block->count; i++)
            x[i] = isfinite(magnitudes[i]) ? x[i] : 0;
        sketch_block(task, x, block->count, block->start / BLOCK + part * IMAGINARY_BLOCKS,
                     partial);
    }
}

static void
partial_summary_carefully(const SummaryTask *task, const ElementBlock *block, double *x,
                          PartialSummary *partial)
{
    TspDtype dtype = task->info->dtype;
    decode_values(task->kernels, dtype, block->raw, block->count, x);
    if (task->sketch && is_complex(dtype))
        sketch_complex(task, block, x, partial);
    else if (task->sketch)
        sketch_block(task, x, block->count, block->start / BLOCK, partial);
    if (is_long_integer(dtype))
        partial_summary_long_integers(dtype, block, partial);
    partial_summary_doubles(task, block, x, partial);
}

static int
partial_summary_blocks(const SummaryTask *task, OperandCursor *cursor, uint64_t first, size_t count,
                       PartialSummary *partial, ExponentCounts *exponents)
{
    _Alignas(64) BlockBuffer scratch;
    PlainSums plain = {0, 0, 0, 0};
    bool narrow = task->info->size <= 2 || task->info->dtype == TSP_F32;
    partial_summary_init(partial, task->sketch);
    for (size_t done = 0; done < count; done += BLOCK) {
        ElementBlock block = {NULL, first + done, count - done < BLOCK ? count - done : BLOCK};
        int error = cursor_fetch(cursor, block.start, &block.raw);
        if (error != 0)
            return error;
        if (!narrow || block.count < BLOCK ||
            !partial_summary_narrow(task, &block, &scratch, partial, &plain))
            partial_summary_carefully(task, &block, scratch.doubles, partial);
        if (exponents != NULL) {
            decode_values(task->kernels, task->info->dtype, block.raw, block.count,
                          scratch.doubles);
            exponents_count(exponents, task->info->dtype, block.raw, scratch.doubles, block.count);
        }
    }
    if (plain.count > 0) {
        Moments moments = moments_from_sums(plain.count, 0, plain.sum, plain.squares, 0);
        add_sums(partial, &moments, wide(plain.absolute), wide(plain.squares));
    }
    return 0;
}

static __attribute__((noinline)) int
partial_summary_with_histogram(const SummaryTask *task, OperandCursor *cursor, uint64_t first,
                               size_t count, PartialSummary *partial)
{
    ExponentCounts exponents = {{{0}}};
    int error = partial_summary_blocks(task, cursor, first, count, partial, &exponents);
    exponents_add_to(&exponents, task->histogram);
    return error;
}

int
partial_summary_measure(const void *context, OperandCursor *cursors, uint64_t first, size_t count,
                        void *result)
{
    const SummaryTask *task = context;
    return task->histogram != NULL
               ? partial_summary_with_histogram(task, cursors, first, count, result)
               : partial_summary_blocks(task, cursors, first, count, result, NULL);
}

void
partial_summary_merge(void *total, const void *result)
{
    PartialSummary *partial = total;
    const PartialSummary *part = result;
    for (int kind = 0; kind < NONFINITE_KINDS; kind++) {
        partial->nonfinite[kind] += part->nonfinite[kind];
        keep_earlier(&partial->first[kind], part->first[kind]);
    }
    add_counts(partial, &(BlockSums){.min = part->min,
                                     .max = part->max,
                                     .positive = part->positive,
                                     .zero = part->zero,
                                     .tiny = part->tiny});
    partial->min_key = part->min_key < partial->min_key ? part->min_key : partial->min_key;
    partial->max_key = part->max_key > partial->max_key ? part->max_key : partial->max_key;
    add_sums(partial, &part->moments, part->absolute, part->squares);
    for (int lane = 0; partial->sketched && lane < TSP_SKETCH_LANES; lane++)
        partial->lanes[lane] += part->lanes[lane];
}
