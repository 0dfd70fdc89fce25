/* The arrays in a .npy file. */
#pragma once

#include "lib/files/contents.h"

/* A ContentsReader. */
gboolean npy_file_read(Contents *contents, Blob *file, const char *prefix, GError **error);
