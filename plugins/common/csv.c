#include "plugins/common/csv.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum {
    LARGEST_FILE = 1 << 30,
    SAMPLED_BYTES = 4096
};

struct Csv {
    char *text, *at;
    char separator;
    GPtrArray *fields;
    guint line, next_line;
    gboolean allows_line_breaks, lacks_line_end;
};

/* Takes over `bytes`. */
static char *
decode(char *bytes, gsize size, GError **error)
{
    g_autofree char *text = bytes;
    if (size >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0))
        return g_convert(text, (gssize)size, "UTF-8", "UTF-16", NULL, NULL, error);
    if (strlen(text) == size)
        return g_steal_pointer(&text);
    g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "it is not text");
    return NULL;
}

/* The most frequent of the usual ones, outside quotes. */
static char
guess_separator(const char *text)
{
    guint counts[256] = {0};
    gboolean quoted = FALSE;
    for (size_t at = 0; at < SAMPLED_BYTES && text[at] != '\0'; at++) {
        quoted = text[at] != '\n' && quoted != (text[at] == '"');
        counts[(guchar)text[at]] += !quoted;
    }
    char best = ',';
    for (const char *each = "\t;|"; *each != '\0'; each++)
        best = counts[(guchar)*each] > counts[(guchar)best] ? *each : best;
    return best;
}

Csv *
csv_open(const char *path, GError **error)
{
    struct stat status;
    if (stat(path, &status) != 0 && (errno == ENOENT || errno == ENOTDIR))
        return NULL;
    if (stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || status.st_size > LARGEST_FILE)) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "%s: %s", path,
                    S_ISREG(status.st_mode) ? "over the limit of 1 GiB" : "not a regular file");
        return NULL;
    }
    char *text = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &text, &size, error) ||
        (text = decode(text, size, error)) == NULL) {
        g_prefix_error(error, "%s: ", path);
        return NULL;
    }
    Csv csv = {text, text + (g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0), guess_separator(text),
               g_ptr_array_new(), .next_line = 1};
    return g_memdup2(&csv, sizeof csv);
}

void
csv_free(Csv *csv)
{
    g_free(csv->text);
    g_ptr_array_unref(csv->fields);
    g_free(csv);
}

void
csv_allow_line_breaks(Csv *csv)
{
    csv->allows_line_breaks = TRUE;
}

/* A quote that is never closed must not swallow the rows after it. */
static gboolean
is_closed(const Csv *csv, const char *inside)
{
    while ((inside = strchr(inside, '"')) != NULL && inside[1] == '"')
        inside += 2;
    return inside != NULL && (inside[1] == csv->separator || strchr("\r\n", inside[1]) != NULL);
}

/* Unquotes a field where it lies, and returns the character that ended it. */
static char
take_field(Csv *csv)
{
    char *field = csv->at + strspn(csv->at, " "), *from = field, *to = field;
    gboolean quoted = *from == '"';
    gboolean spans_lines = quoted && csv->allows_line_breaks && is_closed(csv, from + 1);
    for (from += quoted; *from != '\0'; from++) {
        gboolean is_break = *from == '\n' || *from == '\r';
        if (is_break ? !quoted || !spans_lines : !quoted && *from == csv->separator)
            break;
        csv->next_line += *from == '\n';
        if (quoted && *from == '"' && from[1] != '"') {
            quoted = FALSE;
            continue;
        }
        from += quoted && *from == '"';
        *to++ = *from;
    }
    char end = *from;
    csv->lacks_line_end = end == '\0';
    csv->at = from + (end != '\0') + (end == '\r' && from[1] == '\n');
    *to = '\0';
    g_ptr_array_add(csv->fields, g_strstrip(field));
    return end;
}

const GPtrArray *
csv_next(Csv *csv)
{
    while (*csv->at != '\0') {
        g_ptr_array_set_size(csv->fields, 0);
        csv->line = csv->next_line++;
        while (take_field(csv) == csv->separator)
            continue;
        for (guint i = 0; i < csv->fields->len; i++) {
            if (*(char *)csv->fields->pdata[i] != '\0')
                return csv->fields;
        }
    }
    return NULL;
}

guint
csv_line(const Csv *csv)
{
    return csv->line;
}

gboolean
csv_may_have_decimal_commas(const Csv *csv)
{
    return csv->separator != ',';
}

gboolean
csv_lacks_line_end(const Csv *csv)
{
    return csv->lacks_line_end;
}
