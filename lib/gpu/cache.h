/* Where the code of hiprtc and NVRTC is kept for next time. */
#pragma once

#include <glib.h>

typedef struct {
    const char *library;       /* The compiler's path. */
    const char *file, *source; /* The second is what the compiler gets. */
    const GPtrArray *options;
    guint user_options; /* Those that follow are the vendor's. */
    const GPtrArray *header_names, *headers;
} RtcInputs;

/* A path that stands for all that the compiler would read now, or NULL where that is not known. */
char *cache_path(const RtcInputs *compilation);
