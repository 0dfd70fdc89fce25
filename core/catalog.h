/* What is installed, and what can run on this machine. value_free() frees the answers. */
#pragma once

#include "core/value.h"

/*
 * A list of the plugins named `name`, or of all with NULL. Each is a map with `kind`, `name` and
 * `path`, and then `summary` and `options`, or `error` if it cannot be loaded. For an unknown name
 * it gives NULL, and tsp_error() says so.
 */
TspValue *catalog_plugins(const char *name);
/* A list with a map for each backend: `backend`, `devices`, and perhaps why it is `unavailable`. */
TspValue *catalog_devices(void);
