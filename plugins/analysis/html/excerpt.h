/* The lines of source around a fault. */
#pragma once

#include <glib.h>
#include <stdint.h>

/*
 * Joined by newlines, from the line `*first` on. NULL unless `path` is a regular file that has the
 * line and is named like source code: a run may come from anyone, and a page may go to anyone.
 */
char *excerpt_read(const char *path, int64_t line, int64_t *first);
