/* A launch's arguments, as the `tensors` and `args` of a pipeline. */
#pragma once

#include "plugins/analysis/extract/case.h"

/* Writes the tensors' files, and adds to the map `tensors` and the list `args`. */
int arguments_write(Case *self, json_object *tensors, json_object *args);
/*
 * Whether a recorded buffer was all NaN, and the kernel let that through. Poison then stands for
 * it, which unlike a NaN among the inputs is no fault once the kernel is fixed.
 */
gboolean arguments_poison(const Case *self, const char *name);
/* Whether --types gave a buffer another type than its parameter has. */
gboolean arguments_are_retyped(const Case *self);
