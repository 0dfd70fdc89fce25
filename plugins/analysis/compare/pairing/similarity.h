/* Pairs the tensors that names left over: by their values, and then by their positions. */
#pragma once

#include "plugins/analysis/compare/pairing/partners.h"

void similarity_pair(Pairing *pairing);
