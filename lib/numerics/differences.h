/* The counts and sums of a part of two tensors. Merged, they give the comparison. */
#pragma once

#include "kernels/kernels.h"
#include "moments.h"
#include "traversal.h"

typedef struct {
    Moments reference, actual;
    WideDouble joint; /* The sum of the products of their deviations. */
} LinearFit;

typedef struct {
    uint64_t both_nan, nan_differs, inf_differs, outside;
    int64_t first_outside;
    TspExtreme largest[ERROR_KINDS];
    WideDouble error, error_squares, reference, reference_squares; /* Sums of magnitudes. */
    LinearFit fits[2]; /* Of the real parts and of the imaginary ones. */
} Differences;

typedef struct {
    const Traversal *traversal;
    const Kernels *kernels;
    TspDtype dtypes[2]; /* The reference's, then the other. */
    ErrorRule rule;
} DifferenceTask;

void differences_init(Differences *differences);

/* The two steps of a Reduction, on a DifferenceTask and Differences results. */
int differences_measure(const void *context, OperandCursor *cursors, uint64_t first, size_t count,
                        void *result);
void differences_merge(void *total, const void *result);

/* Half of these arrays, which is all that real types use, fit in the first-level cache. */
enum {
    PAIR_BLOCK = 512
};

/* One block of both tensors. The first index is 0 for the reference. */
typedef struct {
    _Alignas(64) double real[2][PAIR_BLOCK];
    double error[PAIR_BLOCK], listed[PAIR_BLOCK];
    double imaginary[2][PAIR_BLOCK];
    const char *raw[2];
    Lookahead ahead[2];
    uint64_t start;
    size_t count, padded;
    bool has_imaginary;
} PairBlock;

/* Counts the pairs in which something is not finite, and makes their reference NaN. */
void differences_add_nonfinite(const DifferenceTask *task, PairBlock *block, Differences *found);

/* Adds the errors of the other pairs one at a time, with no limit of range or of integer size. */
void differences_add_exactly(const DifferenceTask *task, const PairBlock *block,
                             Differences *found);

static inline void
keep_larger(TspExtreme *extreme, TspExtreme other)
{
    if (other.value > extreme->value)
        *extreme = other;
    else if (other.value == extreme->value && other.value > 0)
        keep_earlier(&extreme->position, other.position);
}
