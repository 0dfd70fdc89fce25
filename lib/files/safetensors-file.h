/* The tensors in a .safetensors file. */
#pragma once

#include "lib/files/contents.h"

gboolean safetensors_recognize(Blob *file);
/* A ContentsReader. It sorts the contents by key, since the file's own order means nothing. */
gboolean safetensors_read(Contents *contents, Blob *file, const char *prefix, GError **error);
