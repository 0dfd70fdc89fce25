/* Compares two tensors by their summaries and sketches, where a side has no values. */
#pragma once

#include "plugins/analysis/compare/error-stats.h"

/* Fills in the pair's comparison as far as it can. FALSE where there is too little to go by. */
gboolean estimate_measure(TensorPair *pair, ErrorStats *stats);
