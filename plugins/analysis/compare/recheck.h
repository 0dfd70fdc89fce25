/* Rechecks a launch that is beyond its default tolerance, by running the reference again. */
#pragma once

#include "lib/analysis/pair.h"

typedef enum {
    RECHECK_FAILED,
    /* The device is about as near to the f64 result as the reference is. */
    RECHECK_REFERENCE_ROUNDS,
    RECHECK_SENSITIVE, /* Terms cancel, so rounding alone moves the result this far. */
    RECHECK_LONG_SUM   /* A long sum may round this much, but nothing shows that it did. */
} RecheckResult;

/* What the op's inputs say about how much it may round. */
typedef struct {
    double reduction; /* The largest input's size over the output's. */
    /* `reduction`, or the longest input row if that is more, since an op may sum each row. */
    double terms;
    double magnitude; /* The most that a product of two inputs can be. */
    /* The largest input is constant, so every addition rounds the same way. */
    gboolean is_constant;
} RoundingBound;

/* `inputs` are kept tensors with their summaries. */
RoundingBound recheck_bound(const GPtrArray *inputs, const TspTensor *output);

/* With RECHECK_FAILED, `first` is the first element that is still off. */
RecheckResult recheck_launch(const TensorPair *pair, const RoundingBound *bound, int64_t *first);
