#include "plugins/common/table.h"

#include "plugins/common/format.h"

/* One very long name should not push every other row off the screen. */
enum {
    WIDEST_COLUMN = 72
};

struct Table {
    char *alignment;
    size_t columns;
    GPtrArray *cells;
    size_t *widths;
};

Table *
table_new(const char *alignment)
{
    Table *table = g_new(Table, 1);
    *table = (Table){g_strdup(alignment), strlen(alignment), g_ptr_array_new_with_free_func(g_free),
                     g_new0(size_t, strlen(alignment))};
    return table;
}

void
table_free(Table *table)
{
    g_free(table->alignment);
    g_ptr_array_unref(table->cells);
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
    char *cell = format_printable(text != NULL ? text : "");
    size_t *width = &table->widths[table->cells->len % table->columns];
    size_t needed = width_of(cell);
    *width = MAX(*width, MIN(needed, WIDEST_COLUMN));
    g_ptr_array_add(table->cells, cell);
}

char *
table_format(const Table *table, const char *indent)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < table->cells->len; i++) {
        const char *cell = table->cells->pdata[i];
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
