/* Goes through stored pairs in the order of execution, and tells where an error came in. */
#pragma once

#include "plugins/analysis/compare/coverage.h"

typedef struct {
    const TspTensor *reference, *actual;
    const TspTensor *baseline; /* Optional. */
    const TspOp *op;           /* The op that a finding names. */
    const TspOp *maker; /* Of an input: compiled code that made it, and was not judged on it. */
    PairingMethod method;
    gboolean is_alone;     /* There is no other pair, so no question of which op is to blame. */
    gboolean is_tentative; /* The pairing is a guess, and is dropped unless the values agree. */
    gboolean is_from_compiled;
} Match;

typedef struct {
    CompareStatus status;
    double error; /* Relative L2, or NaN. */
} MatchResult;

typedef struct Blame Blame;

Blame *blame_new(const TspHost *host);
void blame_free(Blame *blame);

/* Whether the verdict cannot be clean, whatever was left out. */
gboolean blame_rules_out_clean(const Blame *blame);

/* Both return 0 or -1. */
int blame_see(Blame *blame, const Match *match, MatchResult *result);
int blame_finish(Blame *blame, const char *reference_path);
