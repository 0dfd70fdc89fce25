/* Sizes and durations, as people write them. */
#pragma once

#include "lib/base/format.h"

/* "4096", "500K", "1.5G", "8MiB" or "2 GB". The units are powers of 1024. */
gboolean quantity_parse_bytes(const char *text, uint64_t *bytes);
/* "90s", "30m", "12h", "7d" or "2w" */
gboolean quantity_parse_seconds(const char *text, double *seconds);
/* "1.5 MiB" */
Word quantity_format_bytes(uint64_t bytes);
