/* A result with `cases`, for people: a line for each, and then the first that failed in full. */
#pragma once

#include <glib.h>
#include <tenspect/tenspect.h>

/* Whether some cases could not run, and all of those for want of a runtime or a device. */
gboolean cases_only_lack_devices(const TspResult *result);
void cases_print(const TspResult *result, gboolean skips_unavailable);
