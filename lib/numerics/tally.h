/* What is known about part of a tensor, on the way to its summary. */
#pragma once

#include "kernels/kernels.h"
#include "moments.h"
#include "walk.h"

enum {
    NOT_A_NUMBER,
    PLUS_INFINITY,
    MINUS_INFINITY,
    NONFINITE_KINDS
};

typedef struct {
    uint64_t nonfinite[NONFINITE_KINDS];
    int64_t first[NONFINITE_KINDS];
    uint64_t positive, zero, tiny;
    double min, max;
    uint64_t min_key, max_key; /* Of 64-bit integers, offset so that they compare as unsigned. */
    Moments moments;
    Wide absolute, squares;
    bool sketched;
    double lanes[TSP_SKETCH_LANES];
} Tally;

typedef struct {
    const Walk *walk;
    const Kernels *kernels;
    const TspDtypeInfo *info;
    bool sketch;
    TspHistogram *histogram; /* Optional, and shared by all threads. */
} TallyTask;

void tally_init(Tally *tally, bool sketch);

/* The two steps of a Reduction, on a TallyTask and Tally results. */
int tally_measure(const void *context, Cursor *cursors, uint64_t first, size_t count, void *result);
void tally_merge(void *total, const void *result);

/* In pieces, or GCC uses a string instruction whose start-up a small tensor would feel. */
static inline void
copy_lanes(double *to, const double *from)
{
    for (int lane = 0; lane < TSP_SKETCH_LANES; lane += 16)
        memcpy(to + lane, from + lane, 16 * sizeof *to);
}

static inline uint64_t
integer_key_offset(TspDtype dtype)
{
    return dtype == TSP_I64 ? UINT64_C(1) << 63 : 0;
}
