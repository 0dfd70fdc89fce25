/* Reports a damaged file as a gap, so that the other files are still read. */
#pragma once

#include <glib.h>
#include <tenspect/host.h>

/* Reports "PATH: REASON" as unreadable. `op` and `path` are optional. Returns 0 or -1. */
int damage_report(const TspHost *host, const TspOp *op, const char *path, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
