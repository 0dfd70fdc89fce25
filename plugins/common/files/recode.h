/* Blobs that undo what a writer did to a tensor's bytes. */
#pragma once

#include "plugins/common/files/blob.h"

/* The bytes whose numbers are the characters of `text`, which is UTF-8. Reads it all once. */
Blob *blob_from_latin1(Blob *text, GError **error);

/* `source` with a pattern of `period` bytes, at most 16, XORed over it from its start. */
Blob *blob_flip_bits(Blob *source, const unsigned char *pattern, size_t period);
