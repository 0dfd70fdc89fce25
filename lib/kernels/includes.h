/* hiprtc, NVRTC and OpenCL's drivers do not say which files they read, so we look for ourselves. */
#pragma once

#include <glib.h>

typedef struct {
    const GPtrArray *options;          /* The user's, as words. */
    const char *const *system_folders; /* Optional: where else the compiler looks. */
    GHashTable *given;                 /* Optional: the texts of headers in memory, by name. */
} IncludeSearch;

/*
 * Adds the path and the contents of every file that `file` might include or ask about. FALSE where
 * that cannot be known: with an #include of a macro, or an option that may name other inputs.
 */
gboolean includes_digest(const char *file, const IncludeSearch *search, GChecksum *checksum);
