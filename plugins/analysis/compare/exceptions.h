/*
 * Exceptions to the noise model: tensors that look faulty, where earlier rounding could have had
 * the same effect. They pass, with one warning.
 */
#pragma once

#include "plugins/analysis/compare/examine.h"

typedef struct NoiseExceptions NoiseExceptions;

NoiseExceptions *exceptions_new(const TspHost *host);
void exceptions_free(NoiseExceptions *exceptions);

/* Takes a tensor for healthy if it has only a few outliers, and earlier noise explains each. */
void exceptions_apply(const NoiseExceptions *exceptions, Examination *examination);
/* For each tensor that passes. */
void exceptions_note(NoiseExceptions *exceptions, const Examination *examination);
/* One warning for them all, if there are any. */
int exceptions_report(const NoiseExceptions *exceptions);
