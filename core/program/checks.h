/* Finds the kernel bugs that need no reference, by running a launch under varied surroundings. */
#pragma once

#include "core/program/faults.h"

/*
 * Returns the outcome of the first run, and adds to `faults`, also where a later run fails. Without
 * `thorough`, it runs the launch again only where the outcome looks suspicious.
 */
Outcome *checks_run(const Trial *trial, gboolean thorough, GPtrArray *faults, GError **error);

/* Runs the launch until it has run `repeat` times, or has disagreed with `first`. */
gboolean checks_repeat(const Trial *trial, const Outcome *first, gint64 repeat, GPtrArray *faults,
                       GError **error);
