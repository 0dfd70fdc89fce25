/* Compares a chunk of two tensors, block by block, in vectors of doubles wherever they can judge.
 */
#include "differences.h"

#include "decode.h"

void
differences_init(Differences *differences)
{
    static const Differences none = {.first_outside = -1, .largest = {{0, -1}, {0, -1}, {0, -1}}};
    *differences = none;
}

static void
fit_merge(LinearFit *total, const LinearFit *part)
{
    total->joint = wide_add(total->joint, part->joint);
    if (total->reference.count > 0 && part->reference.count > 0) {
        WideDouble between = moments_between(total->reference.count, part->reference.count,
                                             wide_sub(part->reference.mean, total->reference.mean),
                                             wide_sub(part->actual.mean, total->actual.mean));
        total->joint = wide_add(total->joint, between);
    }
    moments_merge(&total->reference, &part->reference);
    moments_merge(&total->actual, &part->actual);
}

/*
 * Adds `x`, from which `exponents` have been removed, and fills in the block's errors. Returns the
 * number of finite pairs; with none, it does nothing.
 */
static uint64_t
add_fit(const Kernels *kernels, PairBlock *block, double x[2][PAIR_BLOCK], const int exponents[2],
        LinearFit *fit)
{
    size_t member = 0;
    while (member < block->count && !(isfinite(x[0][member]) && isfinite(x[1][member])))
        member++;
    if (member == block->count)
        return 0;

    double shifts[2] = {x[0][member], x[1][member]};
    FitSums sums;
    kernels->sum_fit(x[0], x[1], block->padded, shifts, block->ahead[0], block->error, &sums);
    LinearFit part = {
        moments_from_sums(sums.finite, shifts[0], sums.r, sums.rr, exponents[0]),
        moments_from_sums(sums.finite, shifts[1], sums.a, sums.aa, exponents[1]),
        wide_scaled(sums.ra - sums.r * (sums.a / (double)sums.finite), exponents[0] + exponents[1]),
    };
    fit_merge(fit, &part);
    return sums.finite;
}

/* Changes `x`. */
static void
add_scaled_fit(const Kernels *kernels, PairBlock *block, double x[2][PAIR_BLOCK], LinearFit *fit)
{
    int exponents[2];
    for (int side = 0; side < 2; side++)
        exponents[side] =
            exponent_to_remove(kernels->largest_paired(x[side], x[!side], block->padded));
    for (int side = 0; side < 2; side++)
        remove_exponent(x[side], block->count, exponents[side]);
    add_fit(kernels, block, x, exponents, fit);
}

static void
find_error(const DifferenceTask *task, PairBlock *block, ErrorKind kind, double value,
           int64_t *first)
{
    if (!traversal_may_precede(task->traversal, block->start, *first))
        return;
    task->kernels->list_errors(block->real[0], block->error, block->padded, &task->rule, kind,
                               block->listed);
    traversal_find(task->traversal, block->start, block->listed, block->count, value, first);
}

static void
add_errors(const DifferenceTask *task, PairBlock *block, const ErrorSums *sums, Differences *found)
{
    found->outside += sums->outside;
    if (sums->outside > 0)
        find_error(task, block, ERROR_OUTSIDE, 1, &found->first_outside);
    for (int kind = 0; kind < ERROR_KINDS; kind++) {
        TspExtreme *extreme = &found->largest[kind];
        if (sums->largest[kind] > extreme->value)
            *extreme = (TspExtreme){sums->largest[kind], -1};
        if (sums->largest[kind] == extreme->value && extreme->value > 0)
            find_error(task, block, kind, extreme->value, &extreme->position);
    }
    found->error = wide_add(found->error, wide(sums->error));
    found->error_squares = wide_add(found->error_squares, wide(sums->error_squares));
    found->reference = wide_add(found->reference, wide(sums->reference));
    found->reference_squares = wide_add(found->reference_squares, wide(sums->reference_squares));
}

/* Whether doubles hold one side's values, their differences and their squares. */
static bool
suits_doubles(const DifferenceTask *task, const PairBlock *block, int side)
{
    TspDtype dtype = task->dtypes[side];
    if (dtype != TSP_F64 && !is_long_integer(dtype))
        return true;
    double largest =
        task->kernels->largest_paired(block->real[side], block->real[!side], block->padded);
    return dtype == TSP_F64 ? exponent_to_remove(largest) == 0 : largest <= 0x1p52;
}

static void
compare_block(const DifferenceTask *task, PairBlock *block, Differences *found)
{
    const Kernels *kernels = task->kernels;
    if (block->has_imaginary || !suits_doubles(task, block, 0) || !suits_doubles(task, block, 1)) {
        differences_add_nonfinite(task, block, found);
        differences_add_exactly(task, block, found);
        add_scaled_fit(kernels, block, block->real, &found->fits[0]);
        if (block->has_imaginary)
            add_scaled_fit(kernels, block, block->imaginary, &found->fits[1]);
        return;
    }

    uint64_t finite = add_fit(kernels, block, block->real, (const int[2]){0, 0}, &found->fits[0]);
    if (finite < block->count)
        differences_add_nonfinite(task, block, found);
    if (finite == 0)
        return;
    ErrorSums sums;
    kernels->sum_errors(block->real[0], block->error, block->padded, &task->rule, block->ahead[1],
                        &sums);
    if (sums.largest[ERROR_ABSOLUTE] > 0 && sums.error_squares < 0x1p-900)
        differences_add_exactly(task, block, found);
    else
        add_errors(task, block, &sums, found);
}

static int
load_side(const DifferenceTask *task, OperandCursor *cursor, int side, PairBlock *block)
{
    int error = cursor_fetch(cursor, block->start, &block->raw[side]);
    if (error != 0)
        return error;
    block->ahead[side] = lookahead_from(block->raw[side], cursor->operand->layout.size);
    for (int part = 0; part <= block->has_imaginary; part++) {
        double *x = part == 0 ? block->real[side] : block->imaginary[side];
        decode_parts(task->kernels, task->dtypes[side], block->raw[side], block->count, part, x);
        block->padded = pad_with_nan(x, block->count);
    }
    return 0;
}

int
differences_measure(const void *context, OperandCursor *cursors, uint64_t first, size_t count,
                    void *result)
{
    const DifferenceTask *task = context;
    PairBlock block;
    block.has_imaginary = is_complex(task->dtypes[0]) || is_complex(task->dtypes[1]);
    differences_init(result);
    for (size_t done = 0; done < count; done += PAIR_BLOCK) {
        block.start = first + done;
        block.count = count - done < PAIR_BLOCK ? count - done : PAIR_BLOCK;
        for (int side = 0; side < 2; side++) {
            int error = load_side(task, &cursors[side], side, &block);
            if (error != 0)
                return error;
        }
        compare_block(task, &block, result);
    }
    return 0;
}

void
differences_merge(void *total, const void *result)
{
    Differences *found = total;
    const Differences *part = result;
    found->both_nan += part->both_nan;
    found->nan_differs += part->nan_differs;
    found->inf_differs += part->inf_differs;
    found->outside += part->outside;
    keep_earlier(&found->first_outside, part->first_outside);
    for (int kind = 0; kind < ERROR_KINDS; kind++)
        keep_larger(&found->largest[kind], part->largest[kind]);
    found->error = wide_add(found->error, part->error);
    found->error_squares = wide_add(found->error_squares, part->error_squares);
    found->reference = wide_add(found->reference, part->reference);
    found->reference_squares = wide_add(found->reference_squares, part->reference_squares);
    fit_merge(&found->fits[0], &part->fits[0]);
    fit_merge(&found->fits[1], &part->fits[1]);
}
