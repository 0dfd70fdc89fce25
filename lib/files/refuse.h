/* How the file readers say what is wrong with their input. */
#pragma once

#include <glib.h>

#define FILES_ERROR g_quark_from_static_string("tenspect-files")

typedef enum {
    FILES_MALFORMED,
    FILES_TRUNCATED, /* The file is valid as far as it goes. */
    FILES_OVER_LIMIT
} FilesError;

/* These evaluate to FALSE. The caller adds the file's name. */
#define refuse(error, ...) (g_set_error(error, FILES_ERROR, FILES_MALFORMED, __VA_ARGS__), FALSE)
#define refuse_truncated(error, ...)                                                               \
    (g_set_error(error, FILES_ERROR, FILES_TRUNCATED, "truncated: " __VA_ARGS__), FALSE)
#define refuse_excess(error, ...)                                                                  \
    (g_set_error(error, FILES_ERROR, FILES_OVER_LIMIT, __VA_ARGS__), FALSE)
