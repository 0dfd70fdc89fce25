/*
 * Finds shared memory that one warp writes and another reads with no barrier between. The fixed
 * order of threads here may give the right result where a GPU's would not.
 */
#pragma once

#include "plugins/backend/cpu/device/module.h"

/* For an access within `array` by the current thread. Does not return if it is a race. */
void races_check(const SimtModule *module, const SimtArray *array, unsigned long offset,
                 unsigned long size, int writes, const char *caller);
