/* Pairs tensors by the user's rules. */
#pragma once

#include "plugins/analysis/compare/pairing/partners.h"

/* Returns 0 or -1. */
int map_pair(Pairing *pairing, const TspValue *rules);
