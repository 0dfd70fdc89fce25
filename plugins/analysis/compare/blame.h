/* Goes through stored pairs in the order of execution, and tells where an error came in. */
#pragma once

#include "plugins/analysis/compare/pairing.h"

typedef struct {
    const TspTensor *reference, *actual;
    const TspTensor *baseline; /* Optional. */
    const TspOp *op;           /* That a finding is about. */
    Method method;
    gboolean is_alone; /* There is no other pair, so no question of which op is to blame. */
} Match;

typedef struct Blame Blame;

Blame *blame_new(const TspHost *host);
void blame_free(Blame *blame);

/* Both return 0 or -1. `error` gets the relative L2 error, or NaN. */
int blame_see(Blame *blame, const Match *match, double *error);
int blame_finish(Blame *blame, const char *reference_path);
