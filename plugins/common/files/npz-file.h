/* The arrays in a .npz archive. */
#pragma once

#include "plugins/common/files/contents.h"

/* A ContentsReader. */
gboolean npz_file_read(Contents *contents, Blob *file, const char *prefix, GError **error);
