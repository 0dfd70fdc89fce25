/* A faulty op's own line of source, redacted; or verbatim, the lines around it too. */
#pragma once

#include <glib.h>
#include <stdint.h>

/*
 * Joined by newlines, from the line `*first` on. NULL unless `path` is a regular file that has the
 * line and is named like source code: a run may come from anyone, and a page may go to anyone.
 */
char *excerpt_read(const char *path, int64_t line, gboolean is_verbatim, int64_t *first);
