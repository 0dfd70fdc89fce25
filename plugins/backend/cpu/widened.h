/* A kernel with `double` for every `float`, which shows how much the kernel itself rounds. */
#pragma once

#include "plugins/backend/cpu/function.h"

/* NULL after fail(). */
Function *widened_load(const TspHost *host, const TspLaunch *launch);
/* Converts the f32 arguments on the way in, and the results on the way out. */
int widened_call(const TspHost *host, Function *function, const TspLaunch *launch);
