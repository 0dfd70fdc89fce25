/* How far a result may be from its reference and still be only rounding. */
#pragma once

#include "plugins/analysis/compare/pair.h"

/*
 * Sets the pair's tolerance from the options, or else from the dtypes and the reference's values.
 * `terms` is how many input elements may have gone into each output element, or 0 where the two
 * sides did not have the same inputs.
 */
void tolerance_choose(Pair *pair, double terms);

/* Whether every element is a little off in the same direction, though each is within bounds. */
gboolean tolerance_finds_bias(const Pair *pair);

/*
 * Where terms cancel, a small result carries the rounding error of large ones. This measures how
 * far rounding can move each element, and returns the first that is further off, or -1.
 */
int64_t tolerance_first_beyond_noise(const Pair *pair, double terms);
