/* The definitions in docs/statistics.md, written plainly in long double. */
#pragma once

#include "samples.h"

/* Skips the test and returns true where a long double is no better than a double. */
bool skip_without_oracle(void);

/* One part of an element: 0 is the real one. */
long double oracle_part(const Sample *sample, size_t position, int part);

/* `histogram` is optional. */
TspSummary oracle_summary(const Sample *sample, TspHistogram *histogram);
TspComparison oracle_compare(const Sample *reference, const Sample *actual, TspTolerance tolerance);

/* These hold the result to the accuracy that is promised. */
void assert_summary(const TspSummary *found, const TspSummary *expected);
void assert_comparison(const TspComparison *found, const TspComparison *expected);
