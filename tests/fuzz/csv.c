/* Fuzzes the split of CSV into fields. No letter or digit is lost, however the file is saved. */
#include "lib/base/csv.h"
#include "tests/fuzz/harness.h"

typedef enum {
    MODE_PLAIN,
    MODE_LINE_BREAKS,
    MODE_NUMBERS
} Mode;

/* The rows, written again with every field in quotes. NULL if the bytes are no text. */
static char *
read_rows(const void *data, size_t size, Mode mode)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Csv) csv = csv_of_bytes(memcpy(g_malloc0(size + 1), data, size), size, &error);
    g_assert((csv == NULL) == (error != NULL));
    if (csv == NULL)
        return NULL;
    if (mode != MODE_PLAIN)
        csv_allow_line_breaks(csv);
    if (mode == MODE_NUMBERS) {
        csv_expect_numbers(csv);
        g_assert(strchr(".,", csv_decimal_mark(csv)) != NULL);
    }
    GString *rows = g_string_new(NULL);
    guint line = 0;
    for (const GPtrArray *fields; (fields = csv_next(csv)) != NULL; line = csv_line(csv)) {
        g_assert(fields->len > 0 && csv_line(csv) > line && csv_line(csv) <= size);
        for (guint i = 0; i < fields->len; i++) {
            g_string_append_c(rows, '"');
            for (const char *at = fields->pdata[i]; *at != '\0'; at++) {
                if (*at == '"')
                    g_string_append_c(rows, '"');
                g_string_append_c(rows, *at);
            }
            g_string_append(rows, i + 1 < fields->len ? "\"," : "\"\n");
        }
    }
    return g_string_free(rows, FALSE);
}

static size_t
count_alphanumerics(const char *text)
{
    size_t count = 0;
    for (; *text != '\0'; text++)
        count += g_ascii_isalnum(*text);
    return count;
}

static void
check_reads_as(const char *rows, const char *saved, size_t size, Mode mode)
{
    g_autofree char *again = read_rows(saved, size, mode);
    g_assert_cmpstr(again, ==, rows);
}

/* As Windows saves it. */
static void
check_saved_again(const char *rows, const char *text, Mode mode)
{
    g_autoptr(GString) marked = g_string_new(text);
    if (!g_str_has_prefix(text, "\ufeff"))
        g_string_prepend(marked, "\ufeff");
    if (mode == MODE_PLAIN && strchr(text, '\r') == NULL)
        g_string_replace(marked, "\n", "\r\n", 0);
    gsize size = 0;
    g_autofree char *wide = g_convert(marked->str, -1, "UTF-16LE", "UTF-8", NULL, &size, NULL);
    check_reads_as(rows, wide, size, mode);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Mode mode = size % (MODE_NUMBERS + 1);
    g_autofree char *rows = read_rows(data, size, mode);
    g_autofree char *text = g_strndup((const char *)data, size);
    if (rows != NULL && mode == MODE_PLAIN)
        check_reads_as(rows, rows, strlen(rows), mode);
    if (!g_utf8_validate_len(text, size, NULL))
        return 0;
    /* Among numbers, there may be comments. */
    g_assert(rows != NULL &&
             (mode == MODE_NUMBERS || count_alphanumerics(rows) == count_alphanumerics(text)));
    check_saved_again(rows, text, mode);
    return 0;
}
