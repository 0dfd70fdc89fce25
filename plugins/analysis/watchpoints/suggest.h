/* Near names, for a glob that matched nothing. */
#pragma once

#include <glib.h>

/* "; the nearest are:" and a line for each, or else some of the set `names`, or "". */
char *suggest_names(const char *glob, GHashTable *names);
