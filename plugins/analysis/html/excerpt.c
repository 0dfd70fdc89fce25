#include "plugins/analysis/html/excerpt.h"

#include "lib/base/names.h"
#include "lib/base/text.h"
#include "plugins/analysis/html/redact.h"

#include <sys/stat.h>

enum {
    LINES_AROUND = 2,
    LONGEST_LINE = 200,
    LARGEST_FILE = 16 << 20
};

static const char *const extensions[] = {".py",  ".c",  ".cc", ".cpp", ".cxx", ".h",
                                         ".hpp", ".cl", ".cu", ".hip", NULL};

char *
excerpt_read(const char *path, int64_t line, gboolean is_verbatim, int64_t *first)
{
    struct stat status;
    g_autofree char *text = NULL;
    if (path == NULL || line <= 0 || !g_strv_contains(extensions, path + names_stem_length(path)) ||
        lstat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > LARGEST_FILE ||
        (text = text_read_file(path, NULL, NULL)) == NULL)
        return NULL;

    /* All of it, since the line may be within a string or a comment. */
    g_autofree char *redacted = is_verbatim ? NULL : redact_source(text, path);
    int64_t around = is_verbatim ? LINES_AROUND : 0;
    *first = MAX(line - around, 1);
    g_autoptr(GString) lines = g_string_new(NULL);
    int64_t number = 1;
    for (const char *at = redacted ?: text; *at != '\0' && number - around <= line; number++) {
        if (number >= *first)
            g_string_append_printf(lines, "%s%.*s", number > *first ? "\n" : "",
                                   (int)MIN(strcspn(at, "\r\n"), LONGEST_LINE), at);
        at += strcspn(at, "\n");
        at += *at == '\n';
    }
    return number > line ? g_strchomp(g_string_free(g_steal_pointer(&lines), FALSE)) : NULL;
}
