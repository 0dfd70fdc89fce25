#include "plugins/analysis/ttnn-json/stream.h"

#include "lib/base/format.h"

#include <math.h>

enum {
    DRAIN_BYTES = 128 << 10
};

void
stream_drain(JsonStream *stream)
{
    GString *text = stream->text;
    if (text->len < DRAIN_BYTES)
        return;
    /* The last byte may be a comma that is yet to be taken back. */
    stream->report->failed =
        stream->report->failed || output_write(stream->output, text->str, text->len - 1) < 0;
    g_string_erase(text, 0, (gssize)text->len - 1);
}

int
stream_finish(JsonStream *stream)
{
    if (stream->report->failed)
        return -1;
    stream->text->str[stream->text->len - 1] = '\n';
    return output_write(stream->output, stream->text->str, stream->text->len)
               ?: output_commit(stream->output);
}

void
put_end(GString *text, char bracket)
{
    text->len -= text->str[text->len - 1] == ',';
    put_bytes(text, (char[]){bracket, ','}, 2);
}

void
put_integer(GString *text, int64_t number)
{
    char digits[24], *end = digits + sizeof digits, *first = end;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    *--first = ',';
    do {
        *--first = (char)('0' + rest % 10);
    } while ((rest /= 10) > 0);
    if (number < 0)
        *--first = '-';
    put_bytes(text, first, (size_t)(end - first));
}

static void
put_real(GString *text, double number)
{
    Word word = format_exactly(number);
    if (!isfinite(number)) {
        put_string(text, word.text, strlen(word.text));
        return;
    }
    put(text, word.text);
    put(text, strpbrk(word.text, ".e") != NULL ? "," : ".0,");
}

/* Returns how many of the bytes it took. */
static size_t
put_unusual(GString *text, const char *at, size_t size)
{
    guchar byte = (guchar)*at;
    if (byte == '"' || byte == '\\' || byte == '\n') {
        put_bytes(text, (char[]){'\\', byte == '\n' ? 'n' : *at}, 2);
    } else if (byte < 0x80) {
        g_string_append_printf(text, "\\u%04x", byte);
    } else if ((gint32)g_utf8_get_char_validated(at, (gssize)size) < 0) {
        put(text, "\\ufffd");
    } else {
        put_bytes(text, at, (size_t)g_utf8_skip[byte]);
        return (size_t)g_utf8_skip[byte];
    }
    return 1;
}

void
put_string(GString *text, const char *string, size_t size)
{
    const char *end = string + size;
    put(text, "\"");
    for (const char *at = string; at < end; string = at) {
        while (at < end && (guchar)(*at - ' ') <= '~' - ' ' && *at != '"' && *at != '\\')
            at++;
        put_bytes(text, string, (size_t)(at - string));
        if (at < end)
            at += put_unusual(text, at, (size_t)(end - at));
    }
    put(text, "\",");
}

void
put_cell(GString *text, const Rows *rows, int column)
{
    sqlite3_value *cell = rows_value(rows, column);
    int type = sqlite3_value_type(cell);
    if (type == SQLITE_INTEGER) {
        put_integer(text, sqlite3_value_int64(cell));
    } else if (type == SQLITE_FLOAT) {
        put_real(text, sqlite3_value_double(cell));
    } else if (type == SQLITE_NULL) {
        put(text, "null,");
    } else {
        const char *string = (const char *)sqlite3_value_text(cell);
        put_string(text, string ?: "", string != NULL ? (size_t)sqlite3_value_bytes(cell) : 0);
    }
}

void
put_columns(GString *text, const Rows *rows, int first)
{
    for (int column = first; rows_column_name(rows, column) != NULL; column++)
        put_member(text, rows_column_name(rows, column), rows, column);
}
