/* Decides whether one stored tensor agrees with its reference, and if not, how it differs. */
#pragma once

#include "plugins/analysis/compare/noise-model.h"
#include "plugins/analysis/compare/pattern.h"

typedef enum {
    OUTCOME_UNKNOWN, /* It could not be compared. */
    OUTCOME_CLOSE,   /* Within the element-wise tolerance. */
    OUTCOME_NOISY,   /* Beyond that, but as healthy tensors are by now. */
    OUTCOME_WRONG
} PairOutcome;

typedef struct {
    TensorPair pair;
    PairOutcome outcome;
    gboolean is_exact; /* The tolerance is the last word: it is the user's, or for integers. */
    gboolean has_baseline;
    ErrorStats stats, baseline;
    NoiseCheck check;
} Examination;

/* The shapes must agree. `baseline` is optional. */
void examine(Examination *examination, const TspTensor *baseline, const NoiseModel *model);
/* For a wrong one. It may widen the pair's tolerance to the noise, and count again. */
MismatchPattern examine_pattern(Examination *examination);
/* Of the user's tolerance, at the worst element. At least `known` is of interest. */
double examine_share_used(const TensorPair *pair, double known);
