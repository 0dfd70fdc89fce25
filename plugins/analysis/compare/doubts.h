/* Tensors that have the sign of a fault, where earlier rounding could have left that sign too. */
#pragma once

#include "plugins/analysis/compare/examine.h"

typedef struct Doubts Doubts;

Doubts *doubts_new(const TspHost *host);
void doubts_free(Doubts *doubts);

/* Takes a tensor for healthy if it has only a few outliers, and earlier noise explains each. */
void doubts_excuse_outlier(const Doubts *doubts, Examination *examination);
/* For each tensor that passes. */
void doubts_note(Doubts *doubts, const Examination *examination);
/* One warning for them all, if there are any. */
int doubts_report(const Doubts *doubts);
