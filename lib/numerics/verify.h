/* The tests that tell an op's wrong result from its rounding. docs/verify.md gives the rule. */
#pragma once

#include "lib/numerics/numerics.h"

#include <tenspect/events.h>

/* How far each element of a reference moves when the op's inputs are nudged. */
typedef struct Sensitivity Sensitivity;

/* NULL without the memory, which is 8 bytes an element. */
Sensitivity *sensitivity_new(const TspView *reference);
void sensitivity_free(Sensitivity *self);

/* These return 0 or an errno value. All values have the same count, and are real or all complex. */

int sensitivity_add(Sensitivity *self, const Values *reference, const Values *nudged,
                    const TspVerifyRule *rule);
/* The element and gain tests. `sensitivity` is optional, and only makes them more lenient. */
int values_verify_errors(const Values *reference, const Values *actual, const TspVerifyRule *rule,
                         const Sensitivity *sensitivity, TspVerification *verification);
/* The test of an in-place op that did nothing. It only adds to `verification`. */
int values_verify_change(const Values *reference, const Values *actual, const Values *before,
                         TspVerification *verification);
