/* A second hearing for a launch beyond its default tolerance, on more runs of the reference. */
#pragma once

#include "plugins/analysis/compare/pair.h"

typedef enum {
    RECHECK_FAILED,
    RECHECK_REFERENCE_ROUNDS, /* The device is about as near to the truth as the reference is. */
    RECHECK_SENSITIVE,        /* Terms cancel, so rounding alone moves the result this far. */
    RECHECK_LONG_SUM          /* A long sum may round this much, but nothing shows that it did. */
} RecheckResult;

/* What the op's inputs say about how much it may round. */
typedef struct {
    double reduction; /* The largest input's size over the output's. */
    double terms;     /* That, or the longest input row: an op may spread a row's sum over it. */
    double magnitude; /* The most that a product of two inputs can be. */
    gboolean is_constant; /* The largest input is, so that every addition rounds the same way. */
} RoundingBound;

/* `inputs` are kept tensors with their summaries. */
RoundingBound recheck_bound(const GPtrArray *inputs, const TspTensor *output);

/* On a refusal, `first` is the first element that is still off. */
RecheckResult recheck_launch(const TensorPair *pair, const RoundingBound *bound, int64_t *first);
