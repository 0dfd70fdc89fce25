#include "lib/base/table.h"

#include "lib/base/format.h"

/* One very long name should not push every other row off the screen. */
enum {
    WIDEST_COLUMN = 72
};

struct Table {
    char *alignment;
    size_t columns;
    GString *cells; /* Each ends in a zero byte. */
    size_t count;
    size_t *widths;
};

Table *
table_new(const char *alignment)
{
    Table *table = g_new(Table, 1);
    *table = (Table){g_strdup(alignment), strlen(alignment), g_string_new(NULL), 0,
                     g_new0(size_t, strlen(alignment))};
    return table;
}

void
table_free(Table *table)
{
    g_free(table->alignment);
    g_string_free(table->cells, TRUE);
    g_free(table->widths);
    g_free(table);
}

static size_t
width_of(const char *text)
{
    size_t width = 0;
    for (; *text != '\0'; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        width +=
            character < 0x80 ? 1 : g_unichar_iswide(character) + !g_unichar_iszerowidth(character);
    }
    return width;
}

void
table_add(Table *table, const char *text)
{
    g_autofree char *cell = format_printable(text != NULL ? text : "");
    size_t *width = &table->widths[table->count++ % table->columns];
    size_t needed = width_of(cell);
    *width = MAX(*width, MIN(needed, WIDEST_COLUMN));
    g_string_append_len(table->cells, cell, (gssize)strlen(cell) + 1);
}

void
table_hide(Table *table, size_t column)
{
    table->widths[column] = 0;
}

char *
table_format(const Table *table, const char *indent)
{
    GString *text = g_string_new(NULL);
    const char *cell = table->cells->str;
    for (size_t i = 0; i < table->count; i++, cell += strlen(cell) + 1) {
        size_t column = i % table->columns, width = table->widths[column], used = width_of(cell);
        int padding = (int)(width - MIN(used, width));
        gboolean right = table->alignment[column] == 'r';
        if (column == 0)
            g_string_append(text, indent);
        if (width > 0)
            g_string_append_printf(text, "%*s%s%*s", right ? padding : 0, "", cell,
                                   right ? 2 : padding + 2, "");
        if (column + 1 < table->columns)
            continue;
        while (text->len > 0 && text->str[text->len - 1] == ' ')
            g_string_truncate(text, text->len - 1);
        g_string_append_c(text, '\n');
    }
    return g_string_free(text, FALSE);
}
