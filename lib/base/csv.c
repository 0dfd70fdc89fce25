#include "lib/base/csv.h"

#include "lib/base/numeral.h"
#include "lib/base/text.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum {
    LARGEST_FILE = 1 << 30,
    SAMPLED_BYTES = 4096,
    SAMPLED_FOR_MARK = 64 << 10
};

struct Csv {
    char *text, *at;
    char separator;
    GPtrArray *fields;
    guint line, next_line;
    gboolean allows_line_breaks, expects_numbers, lacks_line_end;
};

/* Spreadsheet errors such as "#NUM!" and "#N/A" start with "#" too, but are values. */
static gboolean
is_comment(const char *line)
{
    return *line == '#' && !g_str_has_prefix(line, "#N/A") && !g_str_has_prefix(line, "#NUM!") &&
           !g_str_has_prefix(line, "#DIV/0!");
}

/* How many lines at the start of a text have each character between two fields. */
typedef struct {
    guint lines, having[256];
    gboolean has_nondecimal_comma; /* A comma that is not between two digits. */
} SeparatorCounts;

static SeparatorCounts
count_separators(const char *text)
{
    SeparatorCounts counts = {0};
    size_t sampled = 0;
    for (const char *line = text, *end; sampled < SAMPLED_BYTES && *line != '\0';
         line = end + (*end != '\0')) {
        end = line + strcspn(line, "\r\n");
        const char *start = line + strspn(line, " \t"), *last = MIN(end, line + SAMPLED_BYTES);
        if (start >= last || is_comment(start))
            continue;
        gboolean quoted = FALSE, seen[256] = {0};
        counts.lines++;
        sampled += last - line;
        /* pandas starts its header with the empty heading of its index. */
        for (const char *at = counts.lines == 1 ? line : start; at < last; at++) {
            quoted = quoted != (*at == '"');
            gboolean is_padding = *at == ' ' && (at < start || at[1] == ' ' || at + 1 == end);
            counts.having[(guchar)*at] += !quoted && !is_padding && !seen[(guchar)*at];
            seen[(guchar)*at] |= !quoted && !is_padding;
            counts.has_nondecimal_comma |=
                *at == ',' && (at == line || !g_ascii_isdigit(at[-1]) || !g_ascii_isdigit(at[1]));
        }
    }
    return counts;
}

/* The separator that most lines have. A comma loses a tie, since it may be a decimal mark. */
static char
guess_separator(const SeparatorCounts *counts)
{
    char best = ',';
    for (const char *each = "|;\t"; *each != '\0'; each++) {
        guint lines = counts->having[(guchar)*each];
        best = lines > 0 && lines >= counts->having[(guchar)best] ? *each : best;
    }
    return best;
}

Csv *
csv_of_bytes(char *bytes, gsize size, GError **error)
{
    g_autofree char *text = bytes;
    if (!text_decode(&text, &size, error))
        return NULL;
    if (strlen(text) != size) {
        g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
                            "it is not text, or has to be saved as UTF-8");
        return NULL;
    }
    SeparatorCounts counts = count_separators(text);
    Csv csv = {.at = text, guess_separator(&counts), g_ptr_array_new(), .next_line = 1};
    csv.text = g_steal_pointer(&text);
    return g_memdup2(&csv, sizeof csv);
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
    Csv *csv =
        g_file_get_contents(path, &text, &size, error) ? csv_of_bytes(text, size, error) : NULL;
    if (csv == NULL)
        g_prefix_error(error, "%s: ", path);
    return csv;
}

void
csv_free(Csv *csv)
{
    g_free(csv->text);
    g_ptr_array_unref(csv->fields);
    g_free(csv);
}

const char *
csv_text(const Csv *csv)
{
    return csv->text;
}

void
csv_allow_line_breaks(Csv *csv)
{
    csv->allows_line_breaks = TRUE;
}

void
csv_expect_numbers(Csv *csv)
{
    csv->expects_numbers = TRUE;
    SeparatorCounts counts = count_separators(csv->at);
    guint separated = counts.having[(guchar)csv->separator];
    /* As in "1,5 2,5". */
    gboolean has_decimal_commas = csv->separator == ',' && !counts.has_nondecimal_comma &&
                                  counts.having[' '] == counts.lines &&
                                  counts.having['.'] + counts.having[':'] + counts.having['"'] == 0;
    /* Splitting at spaces also splits at tabs, so spaces may win a tie with tabs. */
    guint tie = csv->separator == '\t';
    if (has_decimal_commas ||
        (2 * separated < counts.lines + tie && counts.having[' '] + tie > separated))
        csv->separator = ' ';
}

gboolean
csv_is_spaced(const Csv *csv)
{
    return csv->separator == ' ';
}

char
csv_decimal_mark(const Csv *csv)
{
    g_autoptr(Csv) sample = g_memdup2(csv, sizeof *csv);
    sample->at = sample->text = g_strndup(csv->at, strnlen(csv->at, SAMPLED_FOR_MARK));
    sample->fields = g_ptr_array_new();
    guint points = 0, commas = 0;
    for (const GPtrArray *fields; (fields = csv_next(sample)) != NULL;) {
        for (guint i = 0; i < fields->len; i++) {
            Numeral numeral;
            numeral_read(fields->pdata[i], 0, &numeral);
            points += numeral.decimal_mark == '.';
            commas += numeral.decimal_mark == ',';
        }
    }
    return commas > points ? ',' : points > 0 || csv->separator == ',' ? '.' : '\0';
}

static gboolean
is_separator(const Csv *csv, char character)
{
    return character == csv->separator || (csv_is_spaced(csv) && character == '\t');
}

/* An unclosed quote must not consume the rows after it. */
static gboolean
is_closed(const Csv *csv, const char *inside)
{
    while ((inside = strchr(inside, '"')) != NULL && inside[1] == '"')
        inside += 2;
    return inside != NULL && (inside[1] == csv->separator || strchr("\r\n", inside[1]) != NULL);
}

/* Unquotes a field in place, and returns the character that ended it. */
static char
take_field(Csv *csv)
{
    char *field = csv->at + strspn(csv->at, csv_is_spaced(csv) ? " \t" : " "), *from = field,
         *to = field;
    gboolean quoted = *from == '"';
    gboolean spans_lines = quoted && csv->allows_line_breaks && is_closed(csv, from + 1);
    for (from += quoted; *from != '\0'; from++) {
        gboolean is_break = *from == '\n' || *from == '\r';
        if (is_break ? !quoted || !spans_lines : !quoted && is_separator(csv, *from))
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
        char *start = csv->at + strspn(csv->at, " \t");
        if (csv->expects_numbers && is_comment(start))
            csv->at = start + strcspn(start, "\r\n");
        gboolean is_blank = strchr("\r\n", csv->at[strspn(csv->at, " ")]) != NULL;
        while (is_separator(csv, take_field(csv)))
            continue;
        if (csv_is_spaced(csv) && *(char *)csv->fields->pdata[csv->fields->len - 1] == '\0')
            g_ptr_array_set_size(csv->fields, (int)csv->fields->len - 1);
        if (csv->expects_numbers && !is_blank && csv->fields->len > 0)
            return csv->fields;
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
csv_lacks_line_end(const Csv *csv)
{
    return csv->lacks_line_end;
}
