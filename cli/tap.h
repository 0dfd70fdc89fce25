/* `--tap`: a line for each fault, or one that passes. */
#pragma once

#include <glib.h>
#include <tenspect/tenspect.h>

/* `subject` names the test. With `skipped`, the result's error is the reason for that. */
void tap_print_result(const TspResult *result, const char *subject, gboolean skipped);
/* One line for each case. */
void tap_print_cases(const TspResult *result, gboolean skips_unavailable);
