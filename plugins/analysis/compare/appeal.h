/* A second hearing for a launch beyond its default tolerance, on more runs of the reference. */
#pragma once

#include "plugins/analysis/compare/pair.h"

typedef enum {
    APPEAL_REFUSED,
    APPEAL_REFERENCE_ROUNDS, /* The device is about as near to the truth as the reference is. */
    APPEAL_SENSITIVE,        /* Terms cancel, so rounding alone moves the result this far. */
    APPEAL_LONG_SUM          /* A long sum may round this much, but nothing shows that it did. */
} Appeal;

/*
 * `terms` is how many input elements may have gone into each output element. On a refusal, `first`
 * is the first element that is still off.
 */
Appeal appeal_hear(const Pair *pair, double terms, int64_t *first);
