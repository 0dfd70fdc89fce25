/* Words the measurements and findings of `compare`. Those that report return an id, or 0. */
#pragma once

#include "plugins/analysis/compare/pattern.h"

/* What a caller has to say about a mismatch. */
typedef struct {
    const char *basis;
    const Pattern *pattern;
    TspSeverity severity;
    uint64_t cause;
    gboolean states_rule;
    const char *remarks; /* Lines to add, each with a newline before it. */
    TspValue details;    /* To add. */
} Wording;

/* `basis` is "isolated", "accumulated", "expected", "stored" or "estimated". */
int verdict_measure(const Pair *pair, const char *basis);

uint64_t verdict_mismatch(const Pair *pair, const char *basis, int64_t position, uint64_t cause);
uint64_t verdict_worded(const Pair *pair, int64_t position, const Wording *wording);
/* With the message as it is. */
uint64_t verdict_plain(const Pair *pair, const char *message, const Wording *wording);
uint64_t verdict_long_sum(const Pair *pair, double terms, int64_t position);
/* `noise` is the relative L2 error of the tensors before it. */
uint64_t verdict_shapes_differ(const Pair *pair, double noise);
uint64_t verdict_types_differ(const Pair *pair);
/* For an op that is right on its own inputs. With no `cause`, the error comes from rounding. */
uint64_t verdict_drift(const Pair *accumulated, uint64_t cause, double error_in);
