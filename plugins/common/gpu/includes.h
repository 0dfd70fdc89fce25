/* hiprtc and NVRTC do not say which files they read, so the cache looks for itself. */
#pragma once

#include <glib.h>

/*
 * Adds every file that `file` might include from its own folder or from a -I among `options`.
 * The last option may name the toolkit's own headers, which are not read. FALSE where that cannot
 * be known, as with an #include of a macro.
 */
gboolean includes_digest(const char *file, const GPtrArray *options, GChecksum *checksum);
