#pragma once

#include "lib/files/blob.h"

/* The same bytes, where a read that reaches their end fails unless they have this CRC-32. */
Blob *blob_checksummed(Blob *bytes, uint32_t crc);
