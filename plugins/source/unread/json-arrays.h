/* Tells results that were saved as JSON from configs, tokenizers and logs. */
#pragma once

#include <tenspect/plugin.h>

/* Goes through the whole file. Why it counts as unread, or NULL. */
const char *json_arrays_find(const TspRequest *request);
