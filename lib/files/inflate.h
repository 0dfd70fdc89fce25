/* Reads anywhere in a deflate stream, without holding what it expands to. */
#pragma once

#include "lib/files/blob.h"

/* A read that takes in the last byte also checks `crc`. */
Blob *blob_inflate(Blob *compressed, uint64_t size, uint32_t crc);
/* The same for the streams of a gzip file, whose checksums gzip_open() has verified. */
Blob *blob_inflate_gzip(Blob *compressed, uint64_t size);
