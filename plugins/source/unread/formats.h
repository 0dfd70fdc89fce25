/* The forms of tensors that no source reads, and how each is known. */
#pragma once

#include <tenspect/plugin.h>

/* From a file's name and first bytes: what to tell the user, or NULL if it is none of them. */
const char *formats_find(const TspRequest *request);
/* The same for the one file that stands for a checkpoint in many. It looks at those beside it. */
const char *formats_find_marker(const TspRequest *request);
