/*
 * The one place where a file's bytes become text. A file is UTF-8 unless its byte-order mark says
 * UTF-16. Nothing is guessed: a byte that is not UTF-8 stays as it is, as in a file's name.
 */
#pragma once

#include <glib.h>

/* Whether a file that starts with these bytes can be read only through text_decode(). */
gboolean text_is_utf16(const void *head, gsize size);

/*
 * Replaces `*text` and `*size` with UTF-8 that has no byte-order mark. Before and after, `*text` is
 * from g_malloc() and has a zero byte after its size. A failure changes neither.
 */
gboolean text_decode(char **text, gsize *size, GError **error);

/* `size` is optional. NULL with an error that names the file. */
char *text_read_file(const char *path, gsize *size, GError **error);
