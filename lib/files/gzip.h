/* What a gzip file expands to. */
#pragma once

#include "lib/files/blob.h"

#define GZIP_MAGIC "\x1f\x8b\x08"

/* Goes through it all once, for its size and its checksums. It is refused past `limit` bytes. */
Blob *gzip_open(Blob *file, uint64_t limit, GError **error);
/* Unpacks up to `size` bytes from the start of a gzip or zlib stream. Returns how many. */
size_t gzip_peek(Blob *file, unsigned char *out, size_t size);
