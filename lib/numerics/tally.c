/*
 * Tallies a chunk, block by block. A whole block of a narrow type is first summed in single
 * precision. If that proves unsafe, and for every other block, the work is done in doubles.
 */
#include "tally.h"

#include "decode.h"
#include "histogram.h"

/* Added to a block's number, so that imaginary parts are projected independently of real ones. */
#define IMAGINARY_BLOCKS (UINT64_C(1) << 56)

typedef union {
    float floats[BLOCK];
    double doubles[BLOCK];
} Scratch;

typedef struct {
    const char *raw;
    uint64_t start;
    size_t count;
} Block;

/* Blocks that single precision was good for. Together they are no worse, so their sums just add. */
typedef struct {
    uint64_t count;
    double sum, absolute, squares;
} PlainSums;

void
tally_init(Tally *tally, bool sketch)
{
    static const double zeros[TSP_SKETCH_LANES];
    for (int kind = 0; kind < NONFINITE_KINDS; kind++) {
        tally->nonfinite[kind] = 0;
        tally->first[kind] = -1;
    }
    tally->positive = tally->zero = tally->tiny = 0;
    tally->min = INFINITY;
    tally->max = -INFINITY;
    tally->min_key = UINT64_MAX;
    tally->max_key = 0;
    tally->absolute = tally->squares = wide(0);
    tally->moments = (Moments){0, wide(0), wide(0)};
    tally->sketched = sketch;
    if (sketch)
        copy_lanes(tally->lanes, zeros);
}

static void
add_counts(Tally *tally, const BlockSums *sums)
{
    tally->positive += sums->positive;
    tally->zero += sums->zero;
    tally->tiny += sums->tiny;
    tally->min = sums->min < tally->min ? sums->min : tally->min;
    tally->max = sums->max > tally->max ? sums->max : tally->max;
}

static void
add_sums(Tally *tally, const Moments *moments, Wide absolute, Wide squares)
{
    moments_merge(&tally->moments, moments);
    tally->absolute = wide_add(tally->absolute, absolute);
    tally->squares = wide_add(tally->squares, squares);
}

static void
sum_narrow(const TallyTask *task, const Block *block, Scratch *scratch, BlockSums *sums,
           double *lanes)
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
tally_narrow(const TallyTask *task, const Block *block, Scratch *scratch, Tally *tally,
             PlainSums *plain)
{
    BlockSums sums;
    sum_narrow(task, block, scratch, &sums, tally->lanes);
    if (!single_precision_sufficed(&sums))
        return false;
    /* What is subnormal in a type with fewer exponents is not in f32. */
    if (task->sketch && task->info->min_normal > FLT_MIN)
        sums.tiny = task->kernels->count_below(scratch->floats, (float)task->info->min_normal);
    add_counts(tally, &sums);
    plain->count += BLOCK;
    plain->sum += sums.sum;
    plain->absolute += sums.absolute;
    plain->squares += sums.squares;
    return true;
}

static void
tally_nonfinite(const TallyTask *task, const Block *block, const double *x, uint64_t finite,
                Tally *tally)
{
    static const double examples[NONFINITE_KINDS] = {NAN, INFINITY, -INFINITY};
    size_t padded = (block->count + PAD - 1) / PAD * PAD;
    uint64_t counts[NONFINITE_KINDS];
    counts[PLUS_INFINITY] = task->kernels->count_equal(x, padded, INFINITY);
    counts[MINUS_INFINITY] = task->kernels->count_equal(x, padded, -INFINITY);
    counts[NOT_A_NUMBER] = block->count - finite - counts[PLUS_INFINITY] - counts[MINUS_INFINITY];
    for (int kind = 0; kind < NONFINITE_KINDS; kind++) {
        tally->nonfinite[kind] += counts[kind];
        if (counts[kind] > 0 && walk_may_precede(task->walk, block->start, tally->first[kind]))
            walk_find(task->walk, block->start, x, block->count, examples[kind],
                      &tally->first[kind]);
    }
}

static void
tally_long_integers(TspDtype dtype, const Block *block, Tally *tally)
{
    uint64_t min = tally->min_key, max = tally->max_key;
    for (size_t i = 0; i < block->count; i++) {
        uint64_t key = long_integer_bits(block->raw, i) + integer_key_offset(dtype);
        min = key < min ? key : min;
        max = key > max ? key : max;
    }
    tally->min_key = min;
    tally->max_key = max;
}

/* May change `x`, which holds the block's values. */
static void
tally_doubles(const TallyTask *task, const Block *block, double *x, Tally *tally)
{
    size_t padded = pad_with_nan(x, block->count), member = 0;
    while (member < block->count && !isfinite(x[member]))
        member++;
    if (member == block->count) {
        tally_nonfinite(task, block, x, 0, tally);
        return;
    }

    /* Deviations from any one member cancel at most BLOCK times more than those from the mean. */
    Lookahead ahead = lookahead_from(block->raw, task->info->size);
    DoubleSums found;
    const BlockSums *sums = &found.sums;
    double min_normal = task->info->epsilon > 0 ? task->info->min_normal : 1;
    task->kernels->sum_doubles(x, padded, x[member], min_normal, ahead, &found);
    add_counts(tally, sums);
    if (found.finite < block->count)
        tally_nonfinite(task, block, x, found.finite, tally);

    int exponent = exponent_to_remove(sums->max > -sums->min ? sums->max : -sums->min);
    if (exponent != 0) {
        remove_exponent(x, padded, exponent);
        task->kernels->sum_doubles(x, padded, x[member], min_normal, ahead, &found);
    }
    Moments moments =
        moments_from_sums(found.finite, x[member], sums->sum, found.shifted_squares, exponent);
    add_sums(tally, &moments, wide_scaled(sums->absolute, exponent),
             wide_scaled(sums->squares, 2 * exponent));
}

static void
sketch_block(const TallyTask *task, double *x, size_t count, uint64_t number, Tally *tally)
{
    task->kernels->sketch_doubles(x, pad_with_nan(x, count), number, tally->lanes);
}

/* Magnitudes alone would hide a wrong phase. */
static __attribute__((noinline)) void
sketch_complex(const TallyTask *task, const Block *block, const double *magnitudes, Tally *tally)
{
    double x[BLOCK];
    for (int part = 0; part < 2; part++) {
        decode_parts(task->kernels, task->info->dtype, block->raw, block->count, part, x);
        for (size_t i = 0; i < block->count; i++)
            x[i] = isfinite(magnitudes[i]) ? x[i] : 0;
        sketch_block(task, x, block->count, block->start / BLOCK + part * IMAGINARY_BLOCKS, tally);
    }
}

static void
tally_carefully(const TallyTask *task, const Block *block, double *x, Tally *tally)
{
    TspDtype dtype = task->info->dtype;
    decode_values(task->kernels, dtype, block->raw, block->count, x);
    if (task->sketch && is_complex(dtype))
        sketch_complex(task, block, x, tally);
    else if (task->sketch)
        sketch_block(task, x, block->count, block->start / BLOCK, tally);
    if (is_long_integer(dtype))
        tally_long_integers(dtype, block, tally);
    tally_doubles(task, block, x, tally);
}

static int
tally_blocks(const TallyTask *task, Cursor *cursor, uint64_t first, size_t count, Tally *tally,
             ExponentCounts *exponents)
{
    _Alignas(64) Scratch scratch;
    PlainSums plain = {0, 0, 0, 0};
    bool narrow = task->info->size <= 2 || task->info->dtype == TSP_F32;
    tally_init(tally, task->sketch);
    for (size_t done = 0; done < count; done += BLOCK) {
        Block block = {NULL, first + done, count - done < BLOCK ? count - done : BLOCK};
        int error = cursor_fetch(cursor, block.start, &block.raw);
        if (error != 0)
            return error;
        if (!narrow || block.count < BLOCK || !tally_narrow(task, &block, &scratch, tally, &plain))
            tally_carefully(task, &block, scratch.doubles, tally);
        if (exponents != NULL) {
            decode_values(task->kernels, task->info->dtype, block.raw, block.count,
                          scratch.doubles);
            exponents_count(exponents, task->info->dtype, block.raw, scratch.doubles, block.count);
        }
    }
    if (plain.count > 0) {
        Moments moments = moments_from_sums(plain.count, 0, plain.sum, plain.squares, 0);
        add_sums(tally, &moments, wide(plain.absolute), wide(plain.squares));
    }
    return 0;
}

static __attribute__((noinline)) int
tally_with_histogram(const TallyTask *task, Cursor *cursor, uint64_t first, size_t count,
                     Tally *tally)
{
    ExponentCounts exponents = {{{0}}};
    int error = tally_blocks(task, cursor, first, count, tally, &exponents);
    exponents_add_to(&exponents, task->histogram);
    return error;
}

int
tally_measure(const void *context, Cursor *cursors, uint64_t first, size_t count, void *result)
{
    const TallyTask *task = context;
    return task->histogram != NULL ? tally_with_histogram(task, cursors, first, count, result)
                                   : tally_blocks(task, cursors, first, count, result, NULL);
}

void
tally_merge(void *total, const void *result)
{
    Tally *tally = total;
    const Tally *part = result;
    for (int kind = 0; kind < NONFINITE_KINDS; kind++) {
        tally->nonfinite[kind] += part->nonfinite[kind];
        keep_earlier(&tally->first[kind], part->first[kind]);
    }
    add_counts(tally, &(BlockSums){.min = part->min,
                                   .max = part->max,
                                   .positive = part->positive,
                                   .zero = part->zero,
                                   .tiny = part->tiny});
    tally->min_key = part->min_key < tally->min_key ? part->min_key : tally->min_key;
    tally->max_key = part->max_key > tally->max_key ? part->max_key : tally->max_key;
    add_sums(tally, &part->moments, part->absolute, part->squares);
    for (int lane = 0; tally->sketched && lane < TSP_SKETCH_LANES; lane++)
        tally->lanes[lane] += part->lanes[lane];
}
