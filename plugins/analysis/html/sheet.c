#include "plugins/analysis/html/sheet.h"

#include <math.h>
#include <stdint.h>

enum {
    FRACTION_BITS = 52
};

struct Sheet {
    const char *name;
    GStrv names;
    guint width, length, capacity;
    uint64_t **columns; /* The bits of doubles. */
};

Sheet *
sheet_new(const char *name, const char *columns)
{
    Sheet *sheet = g_new0(Sheet, 1);
    sheet->name = name;
    sheet->names = g_strsplit(columns, " ", -1);
    sheet->width = g_strv_length(sheet->names);
    sheet->columns = g_new0(uint64_t *, sheet->width);
    return sheet;
}

void
sheet_free(Sheet *sheet)
{
    for (guint i = 0; i < sheet->width; i++)
        g_free(sheet->columns[i]);
    g_free(sheet->columns);
    g_strfreev(sheet->names);
    g_free(sheet);
}

void
sheet_add(Sheet *sheet, const double *row, size_t count)
{
    g_return_if_fail(count == sheet->width);
    if (sheet->length == sheet->capacity) {
        sheet->capacity = MAX(64, 2 * sheet->capacity);
        for (guint i = 0; i < count; i++)
            sheet->columns[i] = g_renew(uint64_t, sheet->columns[i], sheet->capacity);
    }
    for (guint i = 0; i < count; i++) {
        double number = isnan(row[i]) ? NAN : row[i];
        memcpy(&sheet->columns[i][sheet->length], &number, sizeof number);
    }
    sheet->length++;
}

guint
sheet_length(const Sheet *sheet)
{
    return sheet->length;
}

static void
pack_column(const uint64_t *column, guint length, GByteArray *bytes)
{
    uint64_t used = 0;
    for (guint row = 0; row < length; row++)
        used |= column[row];

    guint mask_at = bytes->len;
    g_byte_array_append(bytes, &(guint8){0}, 1);
    for (int plane = 0; plane < 8; plane++) {
        if ((guint8)(used >> 8 * plane) == 0)
            continue;
        bytes->data[mask_at] |= 1u << plane;
        g_byte_array_set_size(bytes, bytes->len + length);
        guint8 *out = bytes->data + bytes->len - length;
        for (guint row = 0; row < length; row++)
            out[row] = (guint8)(column[row] >> 8 * plane);
    }
}

void
sheet_pack(const Sheet *sheet, GString *layout, GByteArray *bytes)
{
    g_autofree char *names = g_strjoinv("\",\"", sheet->names);
    g_string_append_printf(layout, "\"%s\":{\"length\":%u,\"columns\":[\"%s\"]}", sheet->name,
                           sheet->length, names);
    for (guint i = 0; i < sheet->width; i++)
        pack_column(sheet->columns[i], sheet->length, bytes);
}

double
sheet_shorten(double number, int bits)
{
    if (!isnormal(number))
        return number;
    uint64_t pattern;
    memcpy(&pattern, &number, sizeof pattern);
    pattern &= UINT64_MAX << (FRACTION_BITS - bits);
    memcpy(&number, &pattern, sizeof number);
    return number;
}
