/* The core's one error domain. */
#pragma once

#include <glib.h>

#define CORE_ERROR (g_quark_from_static_string("tenspect"))

typedef enum {
    ERROR_FAILED,
    ERROR_UNAVAILABLE,  /* This machine lacks a runtime or a device. */
    ERROR_LOCATED,      /* The message already starts with a place in the pipeline file. */
    ERROR_UNRECOGNIZED, /* No source reads this file. */
    ERROR_CRASHED,      /* A worker died. */
    ERROR_TIMED_OUT
} ErrorCode;

/* Sets `error` and returns FALSE. */
gboolean fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Keeps a message for tsp_error(), and frees `error`. */
void error_publish(GError *error);
