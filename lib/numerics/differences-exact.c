/* The pairs that vectors of doubles cannot judge: non-finite, complex, huge, or long integers. */
#include "decode.h"
#include "differences.h"

static void
note_outside(const DifferenceTask *task, uint64_t index, Differences *found)
{
    found->outside++;
    if (traversal_may_precede(task->traversal, index, found->first_outside))
        keep_earlier(&found->first_outside, layout_offset(&task->traversal->positions, index));
}

static double
imaginary_part(const PairBlock *block, int side, size_t i)
{
    return block->has_imaginary ? block->imaginary[side][i] : 0;
}

void
differences_add_nonfinite(const DifferenceTask *task, PairBlock *block, Differences *found)
{
    for (size_t i = 0; i < block->count; i++) {
        double r = block->real[0][i], r_imaginary = imaginary_part(block, 0, i);
        double a = block->real[1][i], a_imaginary = imaginary_part(block, 1, i);
        if (isfinite(r) && isfinite(a) && isfinite(r_imaginary) && isfinite(a_imaginary))
            continue;
        int nans = isunordered(r, r_imaginary) + isunordered(a, a_imaginary);
        if (nans == 2) {
            found->both_nan++;
        } else if (r != a || r_imaginary != a_imaginary) {
            found->nan_differs += nans == 1;
            found->inf_differs += nans == 0;
            note_outside(task, block->start + i, found);
        }
        block->real[0][i] = block->imaginary[0][i] = NAN;
    }
}

/* A real part as the sum of two doubles, which is exact for every type. */
typedef struct {
    double high, low;
} SplitDouble;

static SplitDouble
split(const DifferenceTask *task, const PairBlock *block, int side, size_t i)
{
    if (!is_long_integer(task->dtypes[side]))
        return (SplitDouble){block->real[side][i], 0};
    uint64_t bits = long_integer_bits(block->raw[side], i);
    double sign = block->real[side][i] < 0 ? -1 : 1;
    uint64_t magnitude = sign < 0 ? -bits : bits;
    return (SplitDouble){sign * 0x1p32 * (uint32_t)(magnitude >> 32), sign * (uint32_t)magnitude};
}

typedef struct {
    WideDouble reference, error; /* Magnitudes */
    bool rounded_down;           /* The true error is a little larger. */
} ElementPair;

static ElementPair
measure_pair(const DifferenceTask *task, const PairBlock *block, size_t i)
{
    SplitDouble r = split(task, block, 0, i), a = split(task, block, 1, i);
    WideDouble high = wide_sub(wide(a.high), wide(r.high)), low = wide(a.low - r.low);
    ElementPair pair = {wide(fabs(block->real[0][i])), wide_add(high, low), false};
    if (block->has_imaginary) {
        WideDouble imaginary = wide(block->imaginary[0][i]);
        pair.reference = wide_hypot(pair.reference, imaginary);
        pair.error = wide_hypot(pair.error, wide_sub(wide(block->imaginary[1][i]), imaginary));
    } else {
        double lost = wide_sub(low, wide_sub(pair.error, high)).value;
        pair.rounded_down = lost != 0 && (lost > 0) == (pair.error.value > 0);
        pair.error.value = fabs(pair.error.value);
    }
    return pair;
}

static double
spacing_at(const ErrorRule *rule, WideDouble reference)
{
    double binade = wide_to_double(reference);
    binade = binade < DBL_MAX ? binade : DBL_MAX;
    uint64_t bits = long_integer_bits(&binade, 0) & UINT64_C(0x7ff) << 52;
    memcpy(&binade, &bits, sizeof binade);
    double spacing = binade * rule->epsilon;
    return spacing > rule->min_spacing ? spacing : rule->min_spacing;
}

static void
judge_pair(const DifferenceTask *task, ElementPair pair, uint64_t index, Differences *found)
{
    const ErrorRule *rule = &task->rule;
    WideDouble allowed = wide_add(wide(rule->atol), wide_mul(wide(rule->rtol), pair.reference));
    double excess = wide_sub(pair.error, allowed).value;
    if (excess > 0 || (excess == 0 && pair.rounded_down))
        note_outside(task, index, found);

    WideDouble errors[ERROR_KINDS] = {
        [ERROR_ABSOLUTE] = pair.error,
        [ERROR_RELATIVE] =
            pair.reference.value > 0 ? wide_div(pair.error, pair.reference) : wide(0),
        [ERROR_ULP] = wide_div(pair.error, wide(spacing_at(rule, pair.reference))),
    };
    for (int kind = 0; kind < ERROR_KINDS; kind++) {
        double value = wide_to_double(errors[kind]);
        if (value >= found->largest[kind].value)
            keep_larger(&found->largest[kind],
                        (TspExtreme){value, layout_offset(&task->traversal->positions, index)});
    }
}

void
differences_add_exactly(const DifferenceTask *task, const PairBlock *block, Differences *found)
{
    for (size_t i = 0; i < block->count; i++) {
        if (isnan(block->real[0][i]))
            continue;
        ElementPair pair = measure_pair(task, block, i);
        found->reference = wide_add(found->reference, pair.reference);
        found->reference_squares =
            wide_add(found->reference_squares, wide_mul(pair.reference, pair.reference));
        if (pair.error.value == 0)
            continue;
        found->error = wide_add(found->error, pair.error);
        found->error_squares = wide_add(found->error_squares, wide_mul(pair.error, pair.error));
        judge_pair(task, pair, block->start + i, found);
    }
}
