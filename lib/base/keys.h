/* What the key of a saved number says about it. */
#pragma once

#include <glib.h>
#include <stdint.h>

/*
 * Whether `key` says that this NaN or infinity is meant, as a best score's is before the first
 * epoch. `count` is how many numbers it was saved with, itself included.
 */
gboolean key_means_nonfinite(const char *key, double number, uint64_t count);
