/* What the key of a saved number says about it. */
#pragma once

#include <glib.h>
#include <stdint.h>

/*
 * Whether `key` shows that this NaN or infinity is intended, like a best score before the first
 * epoch. `count` is how many numbers were saved under the key.
 */
gboolean key_means_nonfinite(const char *key, double number, uint64_t count);
