/* Numbers in text, as np.savetxt(), pandas, a spreadsheet or a loop of printf() writes them. */
#pragma once

#include "lib/files/contents.h"

enum {
    TEXT_LONG_HEAD = 1 << 20
};

/* From a file's name, its size and its first bytes: whether it is a table, and not prose or labels.
 */
gboolean text_file_recognize(const TspRequest *request);
/* Whether the head is all comments or one long line, so that TEXT_LONG_HEAD bytes are needed. */
gboolean text_file_needs_more(const TspRequest *request);
gboolean text_file_has_floats(const TspRequest *request);
gboolean text_file_read(Contents *contents, Blob *file, const char *prefix, GError **error);
