/* The arrays in a .npz archive. */
#pragma once

#include "lib/files/contents.h"

/* Whether it is a zip archive of .npy files and nothing else. */
gboolean npz_file_recognize(Blob *file);
/* A ContentsReader. */
gboolean npz_file_read(Contents *contents, Blob *file, const char *prefix, GError **error);
