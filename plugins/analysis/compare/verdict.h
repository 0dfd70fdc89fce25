/* Words the measurements and findings of `compare`. Those that report return an id, or 0. */
#pragma once

#include "plugins/analysis/compare/pair.h"

/* `basis` is "isolated", "accumulated" or "stored". */
int verdict_measure(const Pair *pair, const char *basis);

uint64_t verdict_mismatch(const Pair *pair, const char *basis, int64_t position, uint64_t cause);
uint64_t verdict_long_sum(const Pair *pair, double terms, int64_t position);
uint64_t verdict_shapes_differ(const Pair *pair);
uint64_t verdict_types_differ(const Pair *pair);
/* For an op that is right on its own inputs. With no `cause`, the error comes from rounding. */
uint64_t verdict_drift(const Pair *accumulated, uint64_t cause, double error_in);
