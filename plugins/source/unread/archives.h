/* Looks into archives and compressed files for tensors. Nothing is written anywhere. */
#pragma once

#include <tenspect/plugin.h>

/* What to tell the user, or NULL if the file is neither, or holds no tensors. */
const char *archives_find(const TspRequest *request);
