#include "lib/base/text.h"

#include <string.h>

#define UTF8_MARK "\xef\xbb\xbf"

gboolean
text_is_utf16(const void *head, gsize size)
{
    return size >= 2 && (memcmp(head, "\xff\xfe", 2) == 0 || memcmp(head, "\xfe\xff", 2) == 0);
}

gboolean
text_decode(char **text, gsize *size, GError **error)
{
    if (text_is_utf16(*text, *size)) {
        gsize length = 0;
        /* iconv takes the byte order from the mark, and drops the mark. */
        char *utf8 = g_convert(*text, (gssize)*size, "UTF-8", "UTF-16", NULL, &length, error);
        if (utf8 == NULL) {
            g_prefix_error(error, "it cannot be read as UTF-16: ");
            return FALSE;
        }
        g_free(*text);
        *text = utf8;
        *size = length;
    }
    /* A tool that takes the mark for text adds another when it saves. */
    gsize marks = 0;
    while (g_str_has_prefix(*text + marks, UTF8_MARK))
        marks += strlen(UTF8_MARK);
    if (marks > 0) {
        *size -= marks;
        memmove(*text, *text + marks, *size + 1);
    }
    return TRUE;
}

char *
text_read_file(const char *path, gsize *size, GError **error)
{
    g_autofree char *text = NULL;
    gsize length = 0;
    if (!g_file_get_contents(path, &text, &length, error))
        return NULL;
    if (!text_decode(&text, &length, error)) {
        g_prefix_error(error, "%s: ", path);
        return NULL;
    }
    if (size != NULL)
        *size = length;
    return g_steal_pointer(&text);
}
