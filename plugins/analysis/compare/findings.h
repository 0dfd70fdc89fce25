/* Builds the measurements and findings of `compare`. Functions that report return an id, or 0. */
#pragma once

#include "lib/analysis/pattern.h"

/* What a caller has to say about a mismatch. */
typedef struct {
    const char *basis;
    const MismatchPattern *pattern;
    TspSeverity severity;
    uint64_t cause;
    gboolean states_rule;
    const char *remarks; /* Lines to add, each with a newline before it. */
    TspValue details;    /* To add. */
} Wording;

/* `basis` is "isolated", "accumulated", "expected", "stored" or "estimated". */
int findings_measure(const TensorPair *pair, const char *basis);
/* For a launch that TspHost.verify has judged. The pair is from verification_pair(). */
int findings_measure_verified(const TensorPair *pair, const TspVerifyRule *rule,
                              const TspVerification *found);

uint64_t findings_mismatch(const TensorPair *pair, const char *basis, int64_t position,
                           uint64_t cause);
uint64_t findings_worded(const TensorPair *pair, int64_t position, const Wording *wording);
/* With the message as it is. */
uint64_t findings_plain(const TensorPair *pair, const char *message, const Wording *wording);
uint64_t findings_verified(const TensorPair *pair, const TspVerifyRule *rule,
                           const TspVerification *found, uint64_t cause);
/* `noise` is the relative L2 error of the tensors before it. */
uint64_t findings_shapes_differ(const TensorPair *pair, double noise);
uint64_t findings_types_differ(const TensorPair *pair);
/* For an op that is right on its own inputs. With no `cause`, the error comes from rounding. */
uint64_t findings_drift(const TensorPair *accumulated, uint64_t cause, double error_in);
