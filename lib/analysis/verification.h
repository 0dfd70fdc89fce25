/* Around TspHost.verify: the rule for an op, its measurement, and the pattern of a failure. */
#pragma once

#include "lib/analysis/pattern.h"

enum {
    VERIFICATION_VALUES = 8
};

/* Call it with each of an op's tensors in turn, on a rule that starts at zero. */
void verification_see(const TspHost *host, TspVerifyRule *rule, const TspTensor *tensor);

/* For a measurement or a finding's details. Returns how many it wrote. */
size_t verification_values(const TspTensor *tensor, const TspVerifyRule *rule,
                           const TspVerification *found, TspValue values[VERIFICATION_VALUES]);
/* The measurement `error`. Returns 0 or -1. */
int verification_emit(const TspHost *host, const TspTensor *tensor, const TspVerifyRule *rule,
                      const TspVerification *found);

/* Compared under one tolerance for all elements: that of the worst one stands for them. */
TensorPair verification_pair(const TspHost *host, const TspTensor *tensor,
                             const TspVerifyRule *rule, const TspVerification *found);
/* For a failure. Where no single element has failed, it sets `position` to the one most off. */
MismatchPattern verification_pattern(const TspHost *host, const TspTensor *tensor,
                                     const TspVerifyRule *rule, const TspVerification *found,
                                     int64_t *position);
