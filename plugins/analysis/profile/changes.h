/* Finds the ops that are slower than in another run, beyond the noise of both. */
#pragma once

#include "plugins/analysis/profile/timings.h"

/* Prints, gives rows and reports, by the options `against`, `threshold` and `top`. 0 or -1. */
int changes_report(const TspHost *host, Timings *now, Timings *before);
